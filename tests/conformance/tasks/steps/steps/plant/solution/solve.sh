#!/bin/bash
echo quince >tree.txt
