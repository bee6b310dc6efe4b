{{- $metadata := include "cloakroom.metadata" (list . "frontend") }}
{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- dict "name" (include "cloakroom.serviceAccountName" .) "annotations" .Values.serviceAccount.annotations | mergeOverwrite (fromYaml $metadata) | toYaml | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
{{- if and .Values.rbac.create .Values.discovery.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "cloakroom.fullname" . }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "cloakroom.serviceAccountName" . }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}
