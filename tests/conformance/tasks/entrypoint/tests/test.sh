#!/bin/bash
wanted="nobody /srv yellow quince ripe sh -c sleep infinity"
[ "$(cat answer.txt)" = "$wanted" ] && : </dev/tcp/127.0.0.1/8137 && reward=1
echo "${reward:-0}" >/logs/verifier/reward.txt
