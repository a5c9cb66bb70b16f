#!/bin/bash
cat tree.txt >>basket.txt
