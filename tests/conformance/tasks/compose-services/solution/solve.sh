#!/bin/bash
for host in web shop; do
    exec 3<>/dev/tcp/$host/8000 && printf 'GET /fruit.txt HTTP/1.0\r\n\r\n' >&3 && tail -n 1 <&3
done > answer.txt
