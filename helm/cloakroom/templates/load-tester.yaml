{{- /* The spec of a pod that runs cloakroom-loadtest against one server. Takes (list $ SERVER ARGS). */}}
{{- define "cloakroom.loadTester" -}}
{{- $ := first . }}{{ $server := index . 1 -}}
{{ include "cloakroom.pod" (list $ $.Values.loadtest) }}
automountServiceAccountToken: false
restartPolicy: Never
containers:
  - name: loadtest
    {{- include "cloakroom.container" (list $ $.Values.loadtest) | nindent 4 }}
    args: {{ last . | toStrings | toJson }}
    {{- if $.Values.tokenSecret }}
    command: [cloakroom-loadtest, {{ quote $server.clusterUrl }}]
    env:
      - name: CLOAKROOM_TOKEN
        {{ include "cloakroom.fromSecret" (list $.Values.tokenSecret "token") }}
    {{- else }}
    command: [cloakroom-loadtest, {{ quote $server.clusterUrl }}, --config, /etc/cloakroom/config.yaml]
    volumeMounts:
      - {name: config, mountPath: /etc/cloakroom, readOnly: true}
volumes:
  - name: config
    {{- include "cloakroom.configVolume" (list $ $server) | nindent 4 }}
    {{- end }}
{{- end }}

{{- $servers := include "cloakroom.servers" . | fromYamlArray }}
{{- range $server := $servers }}
{{- $args := list "--scenario" "list" }}
{{- if $.Values.shop.enabled }}
  {{- $args = get (dict
    "all" (list "--scenario" "shop")
    "write" (list "--tool" "create_basket")
    "read" (list "--tool" "search_products" "--args" `{"query": "ABC"}`)) $server.role }}
{{- end }}
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "cloakroom.metadata" (list $ "test") | fromYaml | merge (dict "name" (print $server.name "-test")) | toYaml | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- $args = concat ($.Values.test.args | default $args) (list "--calls" "20" "--connections" "1" "--warmup" "0s" "--rate" "20") }}
  {{- include "cloakroom.loadTester" (list $ $server $args) | nindent 2 }}
{{- end }}

{{- if .Values.loadtest.enabled }}
{{- $component := list . "loadtest" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job cannot be changed, so each revision has its own. */}}
  {{- $name := printf "%s-%d" (include "cloakroom.name" $component) .Release.Revision }}
  {{- include "cloakroom.metadata" $component | fromYaml | merge (dict "name" $name) | toYaml | nindent 2 }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        {{- include "cloakroom.selector" $component | nindent 8 }}
    spec:
      {{- include "cloakroom.loadTester" (list . (first $servers) .Values.loadtest.args) | nindent 6 }}
{{- end }}
