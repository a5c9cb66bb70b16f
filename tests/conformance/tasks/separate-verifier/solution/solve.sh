#!/bin/bash
mkdir -p out/bin notes
echo 'echo quince' | tee out/bin/fruit > notes/run.sh
chmod 777 out/bin/fruit notes/run.sh
touch out/scratch.tmp out/private unlisted.txt
chmod 600 out/private
ln -s bin/fruit out/inside
