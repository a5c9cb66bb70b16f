<testsuite><testcase name='starts'/><testcase name='sum'><failure message="sum.txt does not hold the sum"/></testcase></testsuite>
