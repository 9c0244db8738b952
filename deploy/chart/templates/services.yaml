{{- range $name, $component := include "dyad.components" . | fromYaml }}
{{- $this := dict "root" $ "component" $name }}
{{- if $component.port }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "dyad.metadata" $this | nindent 2 }}
spec:
  {{- if ne $name "gateway" }}
  # Callers keep their connections open, so they must see each pod to spread their calls.
  clusterIP: None
  {{- end }}
  selector:
    {{- include "dyad.selector" $this | nindent 4 }}
  ports:
    - { name: http, port: {{ $component.port }}, targetPort: http }
{{- end }}
{{- end }}
