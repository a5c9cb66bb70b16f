#!/bin/bash
[ "$(bash fetch.sh) $(cat collected.txt)" = "quince quince" ] && reward=1 || reward=0
echo $reward > /logs/verifier/reward.txt
