apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "dyad.metadata" (dict "root" $ "component" "services") | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
