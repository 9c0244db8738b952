{{/* Most helpers take a dict of `root` and `component`. */}}

{{- define "dyad.fullname" -}}
{{ ternary .Release.Name (printf "%s-dyad" .Release.Name) (contains "dyad" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "dyad.name" -}}
{{ include "dyad.fullname" .root }}-{{ .component }}
{{- end }}

{{- define "dyad.selector" -}}
app.kubernetes.io/name: dyad
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "dyad.labels" -}}
{{ include "dyad.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* Also takes more `labels`. */}}
{{- define "dyad.metadata" -}}
name: {{ include "dyad.name" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "dyad.labels" . | nindent 2 }}
  {{- with .labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* Who listens where, and who calls whom. Settings, Services and network policies all follow it. */}}
{{- define "dyad.components" -}}
gateway: { port: 8080, calls: [registry, scoring], database: true }
registry: { port: 8081, calls: [scoring], database: true }
scoring: { port: 8082, calls: [], models: true }
finetune: { calls: [scoring], database: true, models: true }
{{- end }}

{{/* Takes `root` and the image's `target`. */}}
{{- define "dyad.container" -}}
{{- $image := .root.Values.image -}}
image: {{ printf "%s/dyad-%s:%s" $image.prefix .target ($image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{- define "dyad.pod" -}}
# The variables for a Service named `dyad-...` would look like settings.
enableServiceLinks: false
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}
