{{- $gateway := dict "root" $ "component" "gateway" }}
{{- with .Values.gateway.autoscaling }}
{{- if .enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "dyad.metadata" $gateway | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "dyad.name" $gateway }} }
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: {{ .target }} } }
{{- end }}
{{- end }}

{{- /* The spare lanes hold jobs' work, which can wait. Every worker reports the same jobs. */}}
{{- $queries := dict
  "scoring" `sum(avg_over_time(dyad_queue_tokens{namespace="%s",lane!~".*spare"}[1m]))`
  "finetune" `max(dyad_jobs_waiting{namespace="%s"})` }}
{{- range $name, $query := $queries }}
{{- $this := dict "root" $ "component" $name }}
{{- with (get $.Values $name).autoscaling }}
{{- if .enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "dyad.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ include "dyad.name" $this }} }
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Pods that keep up have empty queues however busy they are, so take away one at a time.
        scaleDown:
          stabilizationWindowSeconds: 900
          policies: [{ type: Pods, value: 1, periodSeconds: 300 }]
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "autoscaling on queue depth needs monitoring.prometheusUrl" $.Values.monitoring.prometheusUrl | quote }}
        query: {{ printf $query $.Release.Namespace | quote }}
        threshold: {{ int .target | quote }}
        # Missing metrics are an error, not an empty queue.
        ignoreNullValues: "false"
{{- end }}
{{- end }}
{{- end }}
