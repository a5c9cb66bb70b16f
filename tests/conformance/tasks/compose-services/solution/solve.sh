#!/bin/bash
for _ in {1..600}; do (exec 3<>/dev/tcp/web/8000) 2>/dev/null && break; sleep 0.1; done
for host in web shop; do
    exec 3<>/dev/tcp/$host/8000 && printf 'GET /fruit.txt HTTP/1.0\r\n\r\n' >&3 && tail -n 1 <&3
done > answer.txt
