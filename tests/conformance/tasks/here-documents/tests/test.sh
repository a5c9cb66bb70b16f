#!/bin/bash
[ "$(cat answer.txt)" = "hello world" ] && reward=1
echo "${reward:-0}" >/logs/verifier/reward.txt
