<?xml version="1.0" encoding="UTF-8"?>
{% set failing = report.metrics.values() | selectattr("verdict", "in", ("BLOCK", "REVIEW")) | list | length + (report.verdict != "PASS") %}
{% set suite = report.suite | printable ~ (" (UNCERTIFIED)" if report.uncertified else "") %}
{% macro failure(verdict, reasons) %}
    <failure type="{{ verdict }}" message="{{ verdict }}: {{ reasons[0].message | printable }}">
  {%- for reason in reasons %}{{ reason.message | printable }} {{ placed(reason.next_step) | printable }}
  {% endfor %}</failure>
{% endmacro %}
<testsuites>
 <testsuite name="{{ suite }}" tests="{{ report.metrics | length + 1 }}" failures="{{ failing }}" errors="0" skipped="{{ report.metrics.values() | rejectattr('verdict') | list | length }}">
  <testcase classname="{{ suite }}.gate" name="verdict">
{% if report.verdict != "PASS" %}{{ failure(report.verdict, report.reasons) }}{% endif %}
  </testcase>
{% for name, metric in report.metrics.items() %}
  <testcase classname="{{ suite }}" name="{{ name | printable }}">
{% if not metric.verdict %}
    <skipped message="{{ t('Reported only') }}">{{ t("Reported only") }}</skipped>
{% elif metric.verdict != "PASS" %}{{ failure(metric.verdict, report.reasons | selectattr("metric", "eq", name) | list) }}{% endif %}
  </testcase>
{% endfor %}
 </testsuite>
</testsuites>
