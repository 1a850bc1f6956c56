<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
 <testsuite name="shop" tests="6" failures="0" errors="0" skipped="1">
  <testcase classname="shop.gate" name="verdict">
  </testcase>
  <testcase classname="shop" name="no_leak">
  </testcase>
  <testcase classname="shop" name="polite">
  </testcase>
  <testcase classname="shop" name="good">
  </testcase>
  <testcase classname="shop" name="better">
    <skipped message="Reported only">Reported only</skipped>
  </testcase>
  <testcase classname="shop" name="clear">
  </testcase>
 </testsuite>
</testsuites>
