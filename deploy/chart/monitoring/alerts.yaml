# These expect every service's metrics port to be scraped with the job `dyad`, and with a
# `component` label of gateway, registry, scoring or finetune.
groups:
  - name: dyad
    rules:
      - alert: DyadServiceMissing
        expr: |
          label_replace(absent(up{job="dyad",component="gateway"} == 1), "component", "gateway", "", "")
          or label_replace(absent(up{job="dyad",component="registry"} == 1), "component", "registry", "", "")
          or label_replace(absent(up{job="dyad",component="scoring"} == 1), "component", "scoring", "", "")
          or label_replace(absent(up{job="dyad",component="finetune"} == 1), "component", "finetune", "", "")
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No {{ $labels.component }} replica answers."

      - alert: DyadRequestsFailing
        expr: |
          sum by (namespace) (rate(dyad_request_seconds_count{job="dyad",service="gateway",route=~"/v1/.*",status=~"5.."}[5m]))
          / sum by (namespace) (rate(dyad_request_seconds_count{job="dyad",service="gateway",route=~"/v1/.*"}[5m]))
          > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of API requests fail. The gateway's log has the causes."

      - alert: DyadDependencyDown
        expr: min by (namespace, component, dependency) (dyad_dependency_up{job="dyad",dependency!="redis"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "A {{ $labels.component }} replica cannot reach {{ $labels.dependency }}. Run `dyad doctor` with its settings."

      - alert: DyadRedisDown
        expr: min by (namespace) (dyad_dependency_up{job="dyad",dependency="redis"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Redis cannot be reached. Decisions go on, but replicas no longer share tenants' rate limits.

      - alert: DyadQueueSlow
        # Jobs' work and new actions are meant to wait.
        expr: |
          histogram_quantile(0.95, sum by (namespace, lane, le) (rate(dyad_queue_seconds_bucket{job="dyad",lane!~".*spare|.*actions"}[5m])))
          > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Requests wait over a second in the {{ $labels.lane }} lane. Add scoring replicas."

      - alert: DyadTenantsRefused
        expr: sum by (namespace, limit) (rate(dyad_refusals_total{job="dyad"}[5m])) > 1
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "Requests keep being refused at the {{ $labels.limit }} limit."

      - alert: DyadJobsWaiting
        expr: max by (namespace) (dyad_jobs_waiting{job="dyad"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The queue of jobs has not been empty for an hour. Add finetune replicas.

      - alert: DyadJobsFailing
        expr: sum by (namespace) (increase(dyad_job_attempts_total{job="dyad",outcome="failed"}[1h])) > 3
        labels: { severity: warning }
        annotations:
          summary: Over three attempts at jobs failed in the last hour. Each job's `error` says why.

      - alert: DyadCacheThrashing
        expr: |
          sum by (namespace, cache) (rate(dyad_cache_lookups_total{job="dyad",result="miss"}[15m]))
          / (sum by (namespace, cache) (rate(dyad_cache_lookups_total{job="dyad"}[15m])) > 1)
          > 0.5
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Most lookups miss the {{ $labels.cache }} cache. Give scoring more memory for it."
