#!/bin/bash
seen=$(echo "$PWD $FIRST $SECOND ${AGENTS:-unset}" $(ls /app /app/out) $(/app/out/inside) \
  $(stat -c %a /app/out/bin/fruit /app/out/private /app/notes/run.sh) \
  $(cat /logs/artifacts/hook.txt))
echo "$seen"
wanted="/grading one two unset /app: notes out /app/out: bin inside private quince"
[ "$seen" = "$wanted 755 600 755 collected" ] && reward=1 || reward=0
echo $reward > /logs/verifier/reward.txt
