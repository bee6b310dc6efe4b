{{- if not .Values.existingSecret }}
{{- /* Each value is made once. An upgrade finds it in the cluster and keeps it. */}}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "cloakroom.secretName" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "cloakroom.metadata" (list . "keys") | nindent 2 }}
  annotations:
    # Redis's volume outlives an uninstall, and what is on it is of no use without these.
    helm.sh/resource-policy: keep
data:
  {{- range list "pepper" "redis-password" "read-redis-password" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
  {{- range .Values.keys.names }}
  {{- $key := get $kept (printf "key-%s.pem" .) | b64dec | default (genPrivateKey "ed25519") }}
  key-{{ . }}.pem: {{ b64enc $key | quote }}
  key-{{ . }}.pub: {{ include "cloakroom.publicKey" $key | b64enc | quote }}
  read-key-{{ . }}.pem: {{ get $kept (printf "read-key-%s.pem" .) | default (genPrivateKey "ed25519" | b64enc) | quote }}
  {{- end }}
{{- end }}

{{- /*
The public half of an Ed25519 key. Helm has no function for it, but can make a certificate, in which
the key is the 32 bytes after a fixed header (RFC 8410). Header and key are a public key's PEM body.
*/}}
{{- define "cloakroom.publicKey" -}}
{{- $header := "MCowBQYDK2VwAyEA" -}}
{{- $pem := (genSelfSignedCertWithKey "key" nil nil 1 .).Cert -}}
{{- $certificate := regexReplaceAll "-----[A-Z ]+-----|\\s" $pem "" | b64dec -}}
-----BEGIN PUBLIC KEY-----
{{ $header }}{{ index (splitList (b64dec $header) $certificate) 1 | trunc 32 | b64enc }}
-----END PUBLIC KEY-----
{{ end }}
