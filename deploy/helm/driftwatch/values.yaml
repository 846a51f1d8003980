# No image is published. Build the Dockerfile and push it to your own registry. The default is under a
# reserved domain, so that a cluster never pulls a stranger's image of the same name.
image:
  repository: registry.invalid/driftwatch
  tag: latest
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The daemon's config file. The chart sets `listen` and `state_dir`. While this is empty, the demo runs.
# Helm reads yes, no, on and off as booleans, and 007 or 1.10 as numbers, so quote such names.
config: {}
# Or the file as text, which reaches the daemon exactly as typed: --set-file configText=config.yml
configText: ""

# More than one needs every source to be Kafka with a `group`.
replicas: 1

# Any volume source, such as `configMap: {name: references}`. It is mounted at /references.
references: {}

# A Secret whose keys become environment variables, for DRIFTWATCH_TOKEN and ${NAME} in the config.
existingSecret: ""

extraVolumes: []
extraVolumeMounts: []

# One volume for each replica.
state:
  size: 1Gi
  storageClassName: ""

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# Both need the Prometheus Operator, and the labels that your Prometheus selects on.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  # Used when config.http.tls_cert is set.
  tlsConfig: {}

# The rules cover every driftwatch that a Prometheus scrapes: enable them in one release only.
prometheusRule:
  enabled: false
  labels: {}
  # How long a shift must last before it is an alert.
  shiftFor: 10m
  # Your own copy of docs/runbook.md. Default: the one that the daemon serves, at config.public_url.
  runbookUrl: ""
