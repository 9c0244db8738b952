{{/* A service's `env` and `envFrom`. The values' own `env` overrides what the chart sets. */}}
{{- define "dyad.settings" -}}
{{- $values := .root.Values }}
{{- $own := get $values .component }}
{{- $components := include "dyad.components" . | fromYaml }}
{{- $component := get $components .component }}

{{- $plain := dict
  "DYAD_METRICS_LISTEN" "0.0.0.0:9090"
  "DYAD_SHUTDOWN_DELAY_SECONDS" (toString $values.shutdown.delaySeconds)
  "DYAD_DRAIN_SECONDS" (toString $values.shutdown.drainSeconds)
  "DYAD_BLOB_URL" $values.blobs.url
  "AWS_REGION" $values.blobs.region
  "AWS_ENDPOINT" $values.blobs.endpoint }}
{{- $secret := dict
  "DYAD_REDIS_URL" $values.secrets.redisUrl
  "DYAD_SERVICE_SECRET" $values.secrets.serviceSecret }}
{{- $wholeSecrets := list $values.blobs.credentialsSecret }}

{{- with $component.port }}
{{- $_ := set $plain "DYAD_LISTEN" (printf "0.0.0.0:%v" .) }}
{{- end }}
{{- range $callee := $component.calls }}
{{- $host := include "dyad.name" (dict "root" $.root "component" $callee) }}
{{- $_ := set $plain (printf "DYAD_%s_URL" (upper $callee)) (printf "http://%s:%v" $host (get $components $callee).port) }}
{{- end }}
{{- if $component.database }}
{{- $_ := set $secret "DYAD_DATABASE_URL" $values.secrets.databaseUrl }}
{{- end }}
{{- if $component.models }}
{{- $_ := set $plain "DYAD_DEVICE" (ternary "cuda" "cpu" $own.gpu) }}
{{- $wholeSecrets = append $wholeSecrets $values.models.tokenSecret }}
{{- end }}
{{- if eq .component "gateway" }}
{{- $_ := set $secret "DYAD_OPERATOR_KEY" $values.secrets.operatorKey }}
{{- else if eq .component "registry" }}
{{- $_ := set $plain "DYAD_MIGRATE" "false" }}
{{- else if eq .component "scoring" }}
{{- $_ := set $plain "DYAD_MODEL" $values.models.language }}
{{- $_ := set $plain "DYAD_SENTENCE_MODEL" $values.models.sentence }}
{{- $_ := set $plain "DYAD_ALIGNMENT" $values.models.alignment.file }}
{{- $_ := set $plain "DYAD_BACKBONES" (join "," $values.models.backbones) }}
{{- end -}}

env:
  {{- range $name, $value := mergeOverwrite $plain $values.env $own.env }}
  {{- if $value }}
  - { name: {{ $name }}, value: {{ quote $value }} }
  {{- end }}
  {{- end }}
  {{- range $name, $reference := $secret }}
  - { name: {{ $name }}, valueFrom: { secretKeyRef: {{ toJson $reference }} } }
  {{- end }}
{{- with compact $wholeSecrets }}
envFrom:
  {{- range . }}
  - secretRef: { name: {{ quote . }} }
  {{- end }}
{{- end }}
{{- end }}
