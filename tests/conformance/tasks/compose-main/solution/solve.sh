#!/bin/bash
for _ in {1..600}; do [ -s /tmp/started ] && break; sleep 0.1; done
echo $PWD $FRUIT $(cat /tmp/started /srv/data/* /srv/colour.txt) > answer.txt
