#!/bin/bash
exec 3<>/dev/tcp/127.0.0.1/8137
printf 'GET /note.txt HTTP/1.0\r\n\r\n' >&3
tail -n 1 <&3 >answer.txt
