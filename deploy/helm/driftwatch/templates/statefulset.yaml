{{- include "driftwatch.checkReplicas" . }}
{{- $scheme := include "driftwatch.scheme" . | upper }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "driftwatch.metadata" (list . dict) | nindent 2 }}
spec:
  serviceName: {{ include "driftwatch.name" . }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "driftwatch.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "driftwatch.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "driftwatch.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- include "driftwatch.textMap" (list "podAnnotations" .) | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # They would fill the environment with DRIFTWATCH_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ include "driftwatch.textMap" (list "nodeSelector" .) | nindent 8 }}
      {{- end }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: driftwatch
          image: {{ printf "%s:%s" .Values.image.repository (include "driftwatch.text" (list "image.tag" .Values.image.tag)) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- if or .Values.config .Values.configText }}
            - run
            - --config=/etc/driftwatch/config.yml
            - --state-dir=/var/lib/driftwatch
            {{- else }}
            - demo
            {{- end }}
            - --listen=0.0.0.0:9788
          {{- with .Values.existingSecret }}
          envFrom:
            - secretRef: {name: {{ include "driftwatch.text" (list "existingSecret" .) | quote }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 9788}
          # Fitting large references can take minutes.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/driftwatch, readOnly: true}
            - {name: state, mountPath: /var/lib/driftwatch}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.references }}
            - {name: references, mountPath: /references, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "driftwatch.name" . }}}
        - name: tmp
          emptyDir: {}
        {{- with .Values.references }}
        - name: references
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.state.storageClassName }}
        storageClassName: {{ include "driftwatch.text" (list "state.storageClassName" .) | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ include "driftwatch.text" (list "state.size" .Values.state.size) | quote }}
