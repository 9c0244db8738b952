{{- range $name, $component := include "dyad.components" . | fromYaml }}
{{- $this := dict "root" $ "component" $name }}
{{- $own := get $.Values $name }}
{{- $placement := pick $own "nodeSelector" "tolerations" "affinity" "priorityClassName" | deepCopy }}
{{- $resources := deepCopy $own.resources }}
{{- $target := ternary "cpu" $name (hasKey $component "models") }}
{{- if $own.gpu }}
{{- $gpu := $.Values.gpu }}
{{- $target = "cuda" }}
{{- $resources = merge $resources (dict "limits" (dict $gpu.resource 1)) }}
{{- $placement = merge $placement (pick $gpu "nodeSelector" "runtimeClassName" | deepCopy) }}
{{- $_ := set $placement "tolerations" (concat $gpu.tolerations ($own.tolerations | default list)) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "dyad.metadata" $this | nindent 2 }}
spec:
  {{- if not (dig "autoscaling" "enabled" false $own) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy: {{ $own.strategy | default (dict "rollingUpdate" (dict "maxUnavailable" 0 "maxSurge" "25%")) | toJson }}
  {{- if has $name (list "registry" "scoring") }}
  # Callers find new pods through DNS, which may cache the old list for 30 s.
  minReadySeconds: 35
  {{- end }}
  {{- if $component.models }}
  progressDeadlineSeconds: {{ add $.Values.models.startupSeconds 600 }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "dyad.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "dyad.labels" $this | nindent 8 }}
      {{- with $own.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "dyad.pod" $ | nindent 6 }}
      serviceAccountName: {{ include "dyad.fullname" $ }}-services
      terminationGracePeriodSeconds: {{ add $.Values.shutdown.delaySeconds $.Values.shutdown.drainSeconds 10 }}
      {{- range $field, $value := $placement }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "dyad.selector" $this | nindent 14 }}
        {{- end }}
      {{- if and (eq $name "scoring") $.Values.models.alignment.make }}
      {{- if not (and $.Values.models.cacheClaim (hasPrefix "/var/lib/dyad/models/" $.Values.models.alignment.file)) }}
      {{- fail "models.alignment.make needs models.cacheClaim and a models.alignment.file under /var/lib/dyad/models/, so that all replicas serve one file" }}
      {{- end }}
      # Here and not in a job, which would need a card of its own.
      initContainers:
        - name: align
          {{- include "dyad.container" (dict "root" $ "target" $target) | nindent 10 }}
          command: [align.sh]
          args: {{ prepend $.Values.models.alignment.options "/usr/share/dyad/tasks" | toJson }}
          {{- include "dyad.settings" $this | nindent 10 }}
          resources: {{ toJson $resources }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: models, mountPath: /var/lib/dyad/models }
      {{- end }}
      containers:
        - name: {{ $name }}
          {{- include "dyad.container" (dict "root" $ "target" $target) | nindent 10 }}
          {{- if $component.models }}
          args: [{{ $name }}]
          {{- end }}
          {{- include "dyad.settings" $this | nindent 10 }}
          ports:
            - { name: metrics, containerPort: 9090 }
            {{- with $component.port }}
            - { name: http, containerPort: {{ . }} }
            {{- end }}
          # `/healthz` also answers while the models load, so no startup probe has to guess how long.
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson $resources }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            {{- if $component.models }}
            - { name: models, mountPath: /var/lib/dyad/models }
            {{- end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        {{- if and $component.models $.Values.models.cacheClaim }}
        - { name: models, persistentVolumeClaim: { claimName: {{ quote $.Values.models.cacheClaim }} } }
        {{- else if $component.models }}
        - { name: models, emptyDir: {} }
        {{- end }}
{{- end }}
