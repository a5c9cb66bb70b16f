#!/bin/bash
cat answer.txt
[ "$(cat answer.txt)" = "/srv/work quince-fruit autumn ripe yellow" ] && reward=1 || reward=0
echo $reward > /logs/verifier/reward.txt
