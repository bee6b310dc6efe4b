{{/* What every pod's spec has. Takes (list $ VALUES), where VALUES may say where it runs. */}}
{{- define "cloakroom.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- /* OpenShift assigns these itself, and refuses a pod that chooses. */}}
  {{- if not ((first .).Capabilities.APIVersions.Has "security.openshift.io/v1") }}
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  {{- end }}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $field, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "cloakroom.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* What every container of our image has. Takes (list $ VALUES). */}}
{{- define "cloakroom.container" -}}
{{- $ := first . -}}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
resources: {{ toJson (last .).resources }}
terminationMessagePolicy: FallbackToLogsOnError
{{ include "cloakroom.restricted" . }}
{{- end }}

{{/* A gRPC server's container. It goes on serving until its callers have heard that it is leaving. */}}
{{- define "cloakroom.grpcServer" -}}
ports:
  - {name: grpc, containerPort: 50051}
startupProbe:
  grpc: {port: 50051}
  periodSeconds: 1
  timeoutSeconds: 3
  failureThreshold: 120
readinessProbe:
  grpc: {port: 50051}
  periodSeconds: 2
  timeoutSeconds: 3
lifecycle:
  preStop:
    sleep: {seconds: {{ max 1 .Values.frontend.drainDelaySeconds }}}
{{- end }}

{{/* The longest call, the 2 s that an ACTION has to record its outcome, and one to spare. */}}
{{- define "cloakroom.drainTimeout" -}}
{{ add .Values.frontend.longestTimeoutSeconds 3 }}
{{- end }}

{{/* The drain, and time to write out the last audit lines and spans. */}}
{{- define "cloakroom.gracePeriod" -}}
{{ add .Values.frontend.drainDelaySeconds (include "cloakroom.drainTimeout" .) 7 }}
{{- end }}

{{- define "cloakroom.rollingUpdate" -}}
strategy:
  rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
{{- end }}

{{- define "cloakroom.tracingEnv" -}}
{{- with .Values.monitoring.otlpEndpoint }}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
- {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
- {name: OTEL_TRACES_SAMPLER_ARG, value: {{ quote $.Values.monitoring.sampleRatio }}}
{{- end }}
{{- end }}

{{/* Takes (list SECRET KEY). */}}
{{- define "cloakroom.fromSecret" -}}
valueFrom: {secretKeyRef: {name: {{ first . | quote }}, key: {{ last . | quote }}}}
{{- end }}

{{/* Takes a `storage` value. */}}
{{- define "cloakroom.claimSpec" -}}
accessModes: [ReadWriteOnce]
resources:
  requests: {storage: {{ quote .size }}}
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}
