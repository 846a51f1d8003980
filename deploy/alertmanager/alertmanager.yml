templates: [driftwatch.tmpl]

route:
  receiver: ticket
  # Segments of one model that shift together arrive as one notification.
  group_by: [alertname, namespace, job, model]
  routes:
    - matchers: [severity="critical"]
      receiver: page

# A page names the segments that carry it, so their own tickets add nothing.
inhibit_rules:
  - source_matchers: [alertname="DriftwatchShareShifted"]
    target_matchers: [alertname="DriftwatchSegmentShareShifted"]
    equal: [namespace, job, model]

# Both are empty, so alerts show only in Alertmanager's own page. To send them on, add for example:
#   webhook_configs:
#     - url: https://example.com/hook
# Slack and PagerDuty get their texts from driftwatch.tmpl. Give any other '{{ template "driftwatch.text" . }}'.
receivers:
  - name: page
  - name: ticket
