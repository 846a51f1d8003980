{{/* Helm has parsed the values before any template sees them, so that `yes` is true and 20270104 a float.
A whole number is written back as typed. What cannot be is refused. Takes the value's name and the value. */}}
{{- define "driftwatch.text" -}}
{{- $value := last . -}}
{{- if kindIs "string" $value -}}
{{- $value -}}
{{- else if and (not (kindIs "bool" $value)) (eq (float64 $value) (float64 (int64 $value))) (lt (float64 $value) 1e15) -}}
{{- int64 $value -}}
{{- else -}}
{{- fail (printf "%s: Helm reads this as %v, which may not be what you typed. Put it in quotes" (first .) $value) -}}
{{- end -}}
{{- end }}

{{/* The same for each value of a map. */}}
{{- define "driftwatch.textMap" -}}
{{- $name := first . -}}
{{- $texts := dict -}}
{{- range $key, $value := last . -}}
{{- $_ := set $texts $key (include "driftwatch.text" (list (printf "%s.%s" $name $key) $value)) -}}
{{- end -}}
{{- toYaml $texts -}}
{{- end }}

{{/* Refuses a boolean anywhere under a value that holds names. */}}
{{- define "driftwatch.checkNames" -}}
{{- $name := first . -}}
{{- $value := last . -}}
{{- if kindIs "bool" $value -}}
{{- include "driftwatch.text" . -}}
{{- else if or (kindIs "map" $value) (kindIs "slice" $value) -}}
{{- range $key, $each := $value -}}
{{- include "driftwatch.checkNames" (list (printf "%s.%v" $name $key) $each) -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* The daemon's config file. */}}
{{- define "driftwatch.config" -}}
{{- if and .Values.config .Values.configText -}}
{{- fail "give config or configText, not both" -}}
{{- end -}}
{{- range $name, $model := .Values.config.models -}}
{{- include "driftwatch.checkNames" (list (print "config.models." $name) (omit $model "quantifier_options")) -}}
{{- end -}}
{{- range $name, $source := .Values.config.sources -}}
{{- include "driftwatch.checkNames" (list (print "config.sources." $name) (pick $source "model" "group" "password")) -}}
{{- end -}}
{{- .Values.configText | default (toYaml .Values.config) -}}
{{- end }}
