{{- if .Values.sandbox.enabled }}
{{- $component := list . "sandbox" }}
{{- $selector := include "cloakroom.selector" $component | fromYaml | toJson }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cloakroom.metadata" $component | nindent 2 }}
spec:
  replicas: {{ .Values.sandbox.replicas }}
  {{- include "cloakroom.rollingUpdate" . | nindent 2 }}
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels: {{ $selector }}
      annotations: {{ toJson .Values.sandbox.podAnnotations }}
    spec:
      {{- include "cloakroom.pod" (list . .Values.sandbox) | nindent 6 }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ include "cloakroom.gracePeriod" . }}
      containers:
        - name: sandbox
          {{- include "cloakroom.container" (list . .Values.sandbox) | nindent 10 }}
          command: [cloakroom, sandbox, --listen, "0.0.0.0:50051"]
          {{- include "cloakroom.grpcServer" . | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "cloakroom.metadata" $component | nindent 2 }}
spec:
  # Headless, so that frontends balance each program over the pods.
  clusterIP: None
  selector: {{ $selector }}
  ports:
    - {name: grpc, port: 50051}
{{- end }}
