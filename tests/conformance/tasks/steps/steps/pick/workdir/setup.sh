#!/bin/bash
echo pear >basket.txt
