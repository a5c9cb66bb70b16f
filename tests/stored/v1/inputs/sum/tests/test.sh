#!/bin/bash
if grep -qsx 1368 sum.txt; then
  reward=1
else
  reward=0 failure='<failure message="sum.txt does not hold the sum"/>'
fi
echo "reward $reward"
echo "$reward" > /logs/verifier/reward.txt
echo "<testsuite><testcase name='starts'/><testcase name='sum'>$failure</testcase></testsuite>" \
  > /logs/verifier/junit.xml
