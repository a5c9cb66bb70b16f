#!/bin/bash
echo quince >tree.txt
touch /logs/artifacts/planted
