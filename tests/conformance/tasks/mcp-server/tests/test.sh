#!/bin/bash
grep -qs quince answer.txt && reward=1 || reward=0
echo $reward >/logs/verifier/reward.txt
