<testsuite><testcase name='starts'/><testcase name='sum'></testcase></testsuite>
