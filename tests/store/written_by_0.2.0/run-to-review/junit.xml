<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
 <testsuite name="shop" tests="6" failures="2" errors="0" skipped="1">
  <testcase classname="shop.gate" name="verdict">
    <failure type="REVIEW" message="REVIEW: polite must hold on these cases, and is undecided: c.">polite must hold on these cases, and is undecided: c. Unknown: abstained 1. Have a person label these cases: &#39;assay review export DIR sheet.xlsx&#39; writes a sheet, or use &#39;assay serve&#39;.
polite is known for 75.0% of its cases, and needs 95.0%. Unknown: abstained 1. Have a person label these cases: &#39;assay review export DIR sheet.xlsx&#39; writes a sheet, or use &#39;assay serve&#39;.
polite is [75.0%, 100.0%], against a floor of 80.0%: too close to call. Unknown: abstained 1. Have a person label these cases: &#39;assay review export DIR sheet.xlsx&#39; writes a sheet, or use &#39;assay serve&#39;.
</failure>
  </testcase>
  <testcase classname="shop" name="no_leak">
  </testcase>
  <testcase classname="shop" name="polite">
    <failure type="REVIEW" message="REVIEW: polite must hold on these cases, and is undecided: c.">polite must hold on these cases, and is undecided: c. Unknown: abstained 1. Have a person label these cases: &#39;assay review export DIR sheet.xlsx&#39; writes a sheet, or use &#39;assay serve&#39;.
polite is known for 75.0% of its cases, and needs 95.0%. Unknown: abstained 1. Have a person label these cases: &#39;assay review export DIR sheet.xlsx&#39; writes a sheet, or use &#39;assay serve&#39;.
polite is [75.0%, 100.0%], against a floor of 80.0%: too close to call. Unknown: abstained 1. Have a person label these cases: &#39;assay review export DIR sheet.xlsx&#39; writes a sheet, or use &#39;assay serve&#39;.
</failure>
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
