{{/* Always holds "driftwatch": it becomes the job's name, by which the rules know a daemon that never came up. */}}
{{- define "driftwatch.name" -}}
{{- $release := .Release.Name | trunc 41 | trimSuffix "-" -}}
{{- contains "driftwatch" $release | ternary $release (printf "%s-driftwatch" $release) -}}
{{- end }}

{{- define "driftwatch.selector" -}}
app.kubernetes.io/name: driftwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context and a map of further labels. */}}
{{- define "driftwatch.metadata" -}}
{{- $root := first . -}}
name: {{ include "driftwatch.name" $root }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "driftwatch.selector" $root | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  {{- with last . }}
  {{- include "driftwatch.textMap" (list "labels" .) | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "driftwatch.scheme" -}}
{{- if dig "http" "tls_cert" "" (include "driftwatch.config" . | fromYaml) }}https{{ else }}http{{ end -}}
{{- end }}

{{/* Only a Kafka group divides records between replicas. Any other source would be counted by each.
Labels are read by all. */}}
{{- define "driftwatch.checkReplicas" -}}
{{- if gt (int .Values.replicas) 1 }}
{{- $sources := (include "driftwatch.config" . | fromYaml).sources }}
{{- if not $sources }}
{{- fail "replicas > 1 needs config.sources, each a kafka:// url with a group" }}
{{- end }}
{{- range $name, $source := $sources }}
{{- if not (or $source.labels (and (regexMatch "^(kafka://|\\$\\{)" (toString $source.url)) $source.group)) }}
{{- fail (printf "replicas > 1 needs config.sources.%s to be a kafka:// url with a group" $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
