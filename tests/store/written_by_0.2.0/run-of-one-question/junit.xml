<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
 <testsuite name="test" tests="2" failures="0" errors="0" skipped="0">
  <testcase classname="test.gate" name="verdict">
  </testcase>
  <testcase classname="test" name="m">
  </testcase>
 </testsuite>
</testsuites>
