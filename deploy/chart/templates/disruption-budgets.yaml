{{- range $name, $_ := include "dyad.components" . | fromYaml }}
{{- $this := dict "root" $ "component" $name }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "dyad.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "dyad.selector" $this | nindent 6 }}
{{- end }}
