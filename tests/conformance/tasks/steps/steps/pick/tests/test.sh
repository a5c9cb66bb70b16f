#!/bin/bash
[ "$(xargs <basket.txt)" = "pear quince" ] && r=0.5 || r=0
echo $r >/logs/verifier/reward.txt
