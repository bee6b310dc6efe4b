{{- if not .Values.redis.externalSecret }}
{{- $component := list . "redis" }}
{{- $selector := include "cloakroom.selector" $component | fromYaml | toJson }}
apiVersion: v1
kind: Service
metadata:
  {{- include "cloakroom.metadata" $component | nindent 2 }}
spec:
  selector: {{ $selector }}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "cloakroom.metadata" $component | nindent 2 }}
spec:
  serviceName: {{ include "cloakroom.name" $component }}
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels: {{ $selector }}
      annotations: {{ toJson .Values.redis.podAnnotations }}
    spec:
      {{- include "cloakroom.pod" (list . .Values.redis) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- include "cloakroom.restricted" . | nindent 10 }}
          resources: {{ toJson .Values.redis.resources }}
          env:
            - name: WRITE_PASSWORD
              {{ include "cloakroom.fromSecret" (list (include "cloakroom.secretName" .) "redis-password") }}
            - {name: REDISCLI_AUTH, value: $(WRITE_PASSWORD)}
            {{- if .Values.split.enabled }}
            - name: READ_PASSWORD
              {{ include "cloakroom.fromSecret" (list (include "cloakroom.secretName" .) "read-redis-password") }}
            {{- end }}
          # A write is on disk before it is acknowledged, and no key is ever evicted.
          # Nobody can log in as the default user, but it keeps every right: Redis 7.0 replays its
          # log as that user, and drops the transactions that it may not run.
          command: [redis-server, --dir, /data, --save, "", --appendonly, "yes", --appendfsync, always,
            --maxmemory, {{ .Values.redis.maxMemory }}, --maxmemory-policy, noeviction,
            --protected-mode, "no", --user, default, "off", "~*", "&*", +@all]
          {{- $args := list }}
          {{- range $user := .Values.split.enabled | ternary (list "write" "read") (list "write") }}
            {{- $rules := $.Files.Get "files/redis.acl" | regexFind (printf "user cloakroom-%s .*" $user) }}
            {{- $rules = replace "PASSWORD" (printf "$(%s_PASSWORD)" (upper $user)) $rules }}
            {{- $args = concat $args (print "--" $rules | splitList " ") }}
          {{- end }}
          args: {{ toJson $args }}
          ports:
            - {name: redis, containerPort: 6379}
          # No liveness probe: a restart would only replay the log again.
          readinessProbe:
            exec:
              command: [redis-cli, -e, --user, cloakroom-write, ping]
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 10
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        {{- include "cloakroom.claimSpec" .Values.redis.storage | nindent 8 }}
{{- end }}
