{{- $policy := .Values.networkPolicy }}
{{- $components := include "dyad.components" . | fromYaml }}
{{- if $policy.enabled }}
{{- range $name, $component := $components }}
{{- $this := dict "root" $ "component" $name }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "dyad.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "dyad.selector" $this | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with $policy.monitoring }}
    - { ports: [{ port: 9090 }], from: {{ toJson . }} }
    {{- end }}
    {{- if eq $name "gateway" }}
    - { ports: [{ port: {{ $component.port }} }], from: {{ toJson $policy.clients }} }
    {{- end }}
    {{- range $caller, $its := $components }}
    {{- if has $name $its.calls }}
    - ports: [{ port: {{ $component.port }} }]
      from:
        - podSelector:
            matchLabels:
              {{- include "dyad.selector" (dict "root" $ "component" $caller) | nindent 14 }}
    {{- end }}
    {{- end }}
  egress:
    {{- range $callee := $component.calls }}
    - ports: [{ port: {{ (get $components $callee).port }} }]
      to:
        - podSelector:
            matchLabels:
              {{- include "dyad.selector" (dict "root" $ "component" $callee) | nindent 14 }}
    {{- end }}
    {{- range $peer, $rules := $policy.egress }}
    {{- if or (ne $peer "postgres") $component.database }}
    {{- range $rules }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
