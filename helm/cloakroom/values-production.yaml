# The recommended set-up. Copy it, and replace the names under example.com and of the Secrets.

publicUrl: https://write.mcp.example.com/mcp
split:
  enabled: true
  readUrl: https://read.mcp.example.com/mcp

auth:
  own_tokens: false
  issuers:
    - issuer: https://login.example.com/realms/main

existingSecret: cloakroom-keys

# A replicated Redis that never evicts.
redis:
  externalSecret: cloakroom-redis

frontend:
  resources:
    requests: {cpu: "2", memory: 128Mi}
    limits: {memory: 1Gi}
  autoscaling:
    enabled: true
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
    - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}

ingress:
  enabled: true
  tlsSecretName: cloakroom-tls

networkPolicy:
  clientsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: ingress}
  monitoringFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

monitoring:
  otlpEndpoint: http://collector.monitoring:4317
  sampleRatio: 0.05
  serviceMonitor: {enabled: true}
  alerts: {enabled: true}
  dashboard: {enabled: true}

# With own_tokens off, `helm test` needs a token of your issuer's, for both audiences.
tokenSecret: cloakroom-test-token
