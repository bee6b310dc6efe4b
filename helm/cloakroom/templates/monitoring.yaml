{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
{{- $component := list $ "metrics" }}
---
# Apart from the public Service, so that no load balancer exposes the admin port.
apiVersion: v1
kind: Service
metadata:
  {{- include "cloakroom.metadata" $component | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/instance: {{ quote $.Release.Name }}
    cloakroom/frontend: "true"
  ports:
    - {name: admin, port: 9090}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "cloakroom.metadata" $component | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "cloakroom.selector" $component | nindent 6 }}
  endpoints:
    - port: admin
      interval: {{ .interval }}
      relabelings:
        # A job for each server, since the read and write servers have different catalogs.
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: {{ include "cloakroom.fullname" $ }}-$1
{{- end }}
{{- end }}

{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "cloakroom.metadata" (list $ "alerts") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $ours := printf `namespace="%s", job=~"%s-(frontend|read|write)"` $.Release.Namespace (include "cloakroom.fullname" $) }}
  {{- $.Files.Get "files/alerts.yaml" | replace `job=~".*cloakroom.*"` $ours | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cloakroom.metadata" (list $ "dashboard") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  cloakroom.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
