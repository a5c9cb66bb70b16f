#!/bin/bash
echo $PWD $FRUIT $(cat /tmp/started /srv/data/* /srv/colour.txt) > answer.txt
