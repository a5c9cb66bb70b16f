#!/bin/bash
echo "$(whoami) $PWD $COLOUR $FRUIT $*" >note.txt
python3 -m http.server --bind 127.0.0.1 8137 &
shift
exec "$@"
