{{- $this := dict "root" $ "component" "migration" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "dyad.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "dyad.labels" $this | nindent 8 }}
    spec:
      {{- include "dyad.pod" $ | nindent 6 }}
      restartPolicy: Never
      {{- with pick .Values.registry "nodeSelector" "tolerations" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
        - name: migration
          {{- include "dyad.container" (dict "root" $ "target" "registry") | nindent 10 }}
          args: [--migrate-only]
          env:
            - name: DYAD_DATABASE_URL
              valueFrom: { secretKeyRef: {{ toJson .Values.secrets.ownerDatabaseUrl }} }
          resources: {{ toJson .Values.registry.resources }}
{{- with .Values.networkPolicy }}
{{- if .enabled }}
---
# A hook too, because the job runs before the release's own policies exist.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "dyad.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
spec:
  podSelector:
    matchLabels:
      {{- include "dyad.selector" $this | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: {{ concat .egress.dns .egress.postgres | toJson }}
{{- end }}
{{- end }}
