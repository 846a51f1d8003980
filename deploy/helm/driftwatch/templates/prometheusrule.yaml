{{- $settings := .Values.prometheusRule }}
{{- if $settings.enabled }}
{{- /* `rules` is a link to deploy/prometheus/rules. */}}
{{- $groups := list }}
{{- range $path, $_ := .Files.Glob "rules/*.yml" }}
{{- $groups = concat $groups ($.Files.Get $path | fromYaml).groups }}
{{- end }}
{{- if not $groups }}
{{- fail "the chart's `rules` link is broken: copy deploy/prometheus/rules in its place" }}
{{- end }}
{{- range $groups }}
{{- range .rules }}
{{- if hasSuffix "ShareShifted" (.alert | default "") }}
{{- $_ := set . "for" $settings.shiftFor }}
{{- end }}
{{- if and .alert $settings.runbookUrl }}
{{- $_ := set .annotations "runbook_url" (print $settings.runbookUrl (regexFind "#[a-z-]+$" .annotations.runbook_url)) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "driftwatch.metadata" (list . $settings.labels) | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
