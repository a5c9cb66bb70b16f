#!/bin/bash
echo 0 >/logs/verifier/reward.txt
if [ "$(cat note.txt)" = "$WANTED" ] && [ -e /tmp/healthy ]; then
  echo '{"reward": 0.75, "style": 0}' >/logs/verifier/reward.json # This file wins.
fi
exit 1
