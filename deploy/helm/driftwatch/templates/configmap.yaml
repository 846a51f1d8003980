apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "driftwatch.metadata" (list . dict) | nindent 2 }}
data:
  config.yml: |
    {{- include "driftwatch.config" . | nindent 4 }}
