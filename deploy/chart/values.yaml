# Only `image.prefix` and `blobs.url` have no default. Postgres, Redis and S3 are yours to provide.

image:
  # The images are PREFIX/dyad-gateway, dyad-registry, dyad-cpu and dyad-cuda.
  prefix: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Keys in Secrets that exist already. The chart holds and makes none.
secrets:
  # A user that has the role `dyad_service` and nothing else.
  databaseUrl: { name: dyad, key: database-url }
  # The schema's owner. Only the migration job gets it.
  ownerDatabaseUrl: { name: dyad, key: owner-database-url }
  redisUrl: { name: dyad, key: redis-url }
  serviceSecret: { name: dyad, key: service-secret }
  operatorKey: { name: dyad, key: operator-key }

blobs:
  # s3://bucket/prefix
  url: ""
  region: ""
  # For a store other than AWS's.
  endpoint: ""
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it empty for a workload identity.
  credentialsSecret: ""

models:
  # Hugging Face repositories, or folders under /var/lib/dyad/models. Dyad's defaults if empty.
  language: ""
  sentence: ""
  # More for environments to choose from, each as NAME=MODEL[+SENTENCE_MODEL[+ALIGNMENT_FILE]].
  backbones: []
  alignment:
    # A file from `dyad align`, under /var/lib/dyad/models. If empty, the one that ships, where it fits.
    file: ""
    # If the file is missing, make it before scoring starts, with these options. Needs `cacheClaim`.
    make: false
    options: []
  # A claim that all nodes can mount. Without it, each pod downloads the models when it starts.
  cacheClaim: ""
  # A Secret with HF_TOKEN.
  tokenSecret: ""
  # How long a download and the load may take.
  startupSeconds: 1800

# More variables for every service, such as OTEL_EXPORTER_OTLP_ENDPOINT. Each has its own `env` too.
env: {}

shutdown:
  # A stopping pod answers for this long, while its callers find out, and then drains.
  delaySeconds: 15
  drainSeconds: 20

gateway:
  replicas: 2
  # For example DYAD_OIDC_ISSUER and DYAD_OIDC_AUDIENCE. `dyad gateway --help` has all.
  env: {}
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 2Gi }
  # The target is the per cent of the requested CPU.
  autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 10, target: 70 }

registry:
  replicas: 2
  env: {}
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }

scoring:
  replicas: 2
  gpu: false
  # For example DYAD_PREFIX_CACHE_MIB, DYAD_EPISODE_CACHE_MIB and DYAD_EPISODE_IDLE_SECONDS.
  env: {}
  # It starts a thread for each core of its limit. The memory is for one backbone and the three caches.
  resources:
    requests: { cpu: "4", memory: 10Gi }
    limits: { cpu: "4", memory: 10Gi }
  # Needs KEDA. The target is the tokens that wait in each pod's queues.
  autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 10, target: 1000 }

finetune:
  replicas: 1
  gpu: false
  env: {}
  resources:
    requests: { cpu: "2", memory: 4Gi }
    limits: { cpu: "2", memory: 4Gi }
  # Needs KEDA. The target is the jobs that wait for each pod.
  autoscaling: { enabled: false, minReplicas: 1, maxReplicas: 4, target: 2 }

# Each service also takes `nodeSelector`, `tolerations`, `affinity`, `priorityClassName`,
# `podAnnotations` and `strategy`. These are added for one with `gpu: true`, which gets one card a pod.
gpu:
  resource: nvidia.com/gpu
  runtimeClassName: ""
  nodeSelector: {}
  tolerations:
    - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }

serviceAccount:
  annotations: {}

ingress:
  # Empty for no Ingress.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Peers that may reach the gateway's API. Empty is everyone.
  clients: []
  # Peers that may read metrics. Empty is nobody.
  monitoring:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  # Egress rules. Narrow them with `to`.
  egress:
    dns: [{ ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }] }]
    postgres: [{ ports: [{ port: 5432 }] }]
    redis: [{ ports: [{ port: 6379 }] }]
    # S3, the model hub and the OIDC provider.
    https: [{ ports: [{ port: 443 }] }]
    # For example a trace collector, or the agent of a workload identity.
    other: []

monitoring:
  # A PodMonitor and a PrometheusRule for the Prometheus Operator, and the dashboard for Grafana's sidecar.
  enabled: false
  # By which your Prometheus selects the first two.
  labels: {}
  # Where KEDA reads the queues' depths.
  prometheusUrl: ""
