#!/bin/bash
grep -q quince tree.txt && r=1 || r=0
echo $r >/logs/verifier/reward.txt
