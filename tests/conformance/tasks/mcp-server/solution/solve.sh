#!/bin/bash
call='{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "count"}}'
printf '%s\n' "$call" "$call" | python3 /srv/server.py stdio
