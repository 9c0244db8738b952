# The chart's values with every feature on.
image: { prefix: example, pullSecrets: [{ name: pull }] }
blobs: { url: "s3://dyad/blobs", region: us-east-1, endpoint: "https://s3.example", credentialsSecret: s3 }
models:
  backbones: [small=example/small, other=example/other+example/encoder]
  alignment: { file: /var/lib/dyad/models/aligned, make: true }
  cacheClaim: models
  tokenSecret: hub
env: { DYAD_LOG: debug }
gateway:
  autoscaling: { enabled: true }
  podAnnotations: { team: platform }
  priorityClassName: serving
registry:
  nodeSelector: { pool: general }
scoring:
  gpu: true
  autoscaling: { enabled: true }
  nodeSelector: { pool: serving }
  tolerations: [{ key: serving, operator: Exists }]
finetune:
  gpu: true
  autoscaling: { enabled: true }
  strategy: { type: Recreate }
gpu: { runtimeClassName: nvidia, nodeSelector: { card: h100 } }
serviceAccount: { annotations: { identity: dyad } }
ingress: { host: dyad.example, className: traefik, tlsSecret: tls, annotations: { issuer: acme } }
networkPolicy:
  clients: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: ingress } } }]
  egress: { other: [{ ports: [{ port: 4318 }] }] }
monitoring: { enabled: true, labels: { release: prometheus }, prometheusUrl: "http://prometheus:9090" }
