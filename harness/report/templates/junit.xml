<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="nightbench {{ night.suite }} {{ night.id }}" tests="{{ length(rows) }}" errors="{{ tally.failed }}" failures="{{ tally.lost }}" skipped="{{ tally.skipped }}">
  {% for row in rows %}
    <testcase classname="{{ row.model }}" name="{{ row.key }}" time="{{ row.seconds }}">
    {% if row.failed %}
      <error type="{{ row.outcome }}" message="{{ row.outcome }}">{{ join(row.notes, "; ") }}</error>
    {% else if row.skipped %}
      <skipped message="{{ row.outcome }}: {{ join(row.notes, "; ") }}"/>
    {% else if row.losses %}
      <failure type="regression" message="{{ join(row.losses, "; ") }}"/>
    {% endif %}
    {% if row.latency != "" %}
      <system-out>{{ row.latency }} ms, {{ row.outcome }} {{ row.change }} {{ row.interval }}</system-out>
    {% endif %}
    </testcase>
  {% endfor %}
  </testsuite>
</testsuites>
