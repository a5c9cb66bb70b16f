#!/bin/bash
found=$(echo $(cat answer.txt /shared/seed.txt))
echo "$found"
[ "$found" = "quince quince seeded" ] && reward=1 || reward=0
echo $reward > /logs/verifier/reward.txt
