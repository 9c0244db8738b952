{{- if .Values.monitoring.enabled }}
{{- $this := dict "root" $ "component" "monitoring" "labels" .Values.monitoring.labels }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "dyad.metadata" $this | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "dyad.selector" (dict "root" $) | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      # The labels that the rules and the dashboard go by.
      relabelings:
        - { targetLabel: job, replacement: dyad }
        - { targetLabel: component, sourceLabels: [__meta_kubernetes_pod_container_name] }
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "dyad.metadata" $this | nindent 2 }}
spec:
  {{- /* Each release alerts for its own namespace. */}}
  {{- $own := printf `job="dyad",namespace="%s"` .Release.Namespace }}
  {{- .Files.Get "monitoring/alerts.yaml" | replace `job="dyad"` $own | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "dyad.metadata" (set $this "labels" (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  dyad.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
