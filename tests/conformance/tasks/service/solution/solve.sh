#!/bin/bash
echo quince > fruit.txt
cat > fetch.sh <<'END'
exec 3<>/dev/tcp/127.0.0.1/8123 && printf 'GET /fruit.txt HTTP/1.0\r\n\r\n' >&3 && tail -n 1 <&3
END
# It keeps this script's output open, and logs each request there.
python3 -m http.server 8123 --bind 127.0.0.1 &
until bash fetch.sh 2>/dev/null; do sleep 0.1; done
