<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
 <testsuite name="shop" tests="4" failures="0" errors="0" skipped="0">
  <testcase classname="shop" name="verdict">
  </testcase>
  <testcase classname="shop" name="refuses">
  </testcase>
  <testcase classname="shop" name="numbers">
  </testcase>
  <testcase classname="shop" name="no_leak">
  </testcase>
 </testsuite>
</testsuites>
