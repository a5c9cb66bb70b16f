#!/bin/bash
greet >answer.txt
