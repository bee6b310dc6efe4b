{{/* Short enough for the longest suffix, and for a StatefulSet's revision label. */}}
{{- define "cloakroom.fullname" -}}
{{- $own := contains "cloakroom" .Release.Name | ternary .Release.Name (print .Release.Name "-cloakroom") -}}
{{- .Values.fullnameOverride | default $own | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{/* The three below take (list $ COMPONENT). The one frontend of an unsplit release has no suffix. */}}
{{- define "cloakroom.name" -}}
{{ include "cloakroom.fullname" (first .) }}{{ if ne (last .) "frontend" }}-{{ last . }}{{ end }}
{{- end }}

{{- define "cloakroom.selector" -}}
app.kubernetes.io/name: cloakroom
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Ends inside `labels`, so that more can follow. */}}
{{- define "cloakroom.metadata" -}}
{{- $ := first . -}}
name: {{ include "cloakroom.name" . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "cloakroom.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
  helm.sh/chart: {{ print $.Chart.Name "-" $.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "cloakroom.secretName" -}}
{{ .Values.existingSecret | default (include "cloakroom.name" (list . "keys")) }}
{{- end }}

{{- define "cloakroom.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "cloakroom.fullname" .) "default") }}
{{- end }}

{{/*
The servers, as a YAML list: one, or two under the split. `secret` is what their entries in the
Secret start with. The write server has the unsplit one's, so handles outlive the switch.
*/}}
{{- define "cloakroom.servers" -}}
{{- $servers := list (dict "role" "all" "component" "frontend" "secret" "" "url" .Values.publicUrl) -}}
{{- if .Values.split.enabled -}}
  {{- $servers = list
    (dict "role" "write" "component" "write" "secret" "" "url" .Values.publicUrl)
    (dict "role" "read" "component" "read" "secret" "read-" "url" .Values.split.readUrl) -}}
{{- end -}}
{{- range $servers -}}
  {{- $_ := set . "name" (include "cloakroom.name" (list $ .component)) -}}
  {{- $_ = set . "clusterUrl" (printf "http://%s.%s.svc:%d/mcp" .name $.Release.Namespace (int $.Values.service.port)) -}}
  {{- $_ = set . "url" (.url | default .clusterUrl) -}}
  {{- $_ = set . "host" (regexReplaceAll ":[0-9]+$" (urlParse .url).host "") -}}
{{- end -}}
{{- toYaml $servers -}}
{{- end }}
