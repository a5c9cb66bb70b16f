#!/bin/bash
[ "$(xargs <basket.txt)" = "pear quince" ] && [ -e /logs/artifacts/planted ] && r=0.5 || r=0
echo $r >/logs/verifier/reward.txt
