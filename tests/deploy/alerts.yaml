# For `promtool test rules`. A sample is a minute. A check without `exp_alerts` expects silence.
rule_files: [../../deploy/chart/monitoring/alerts.yaml]
tests:
  - name: one replica of two may be down, but not both
    interval: 1m
    input_series:
      - { series: 'up{job="dyad",component="gateway"}', values: 1x30 }
      - { series: 'up{job="dyad",component="registry"}', values: 1x30 }
      - { series: 'up{job="dyad",component="finetune"}', values: 1x30 }
      - { series: 'up{job="dyad",component="scoring",pod="a"}', values: 0x30 }
      - { series: 'up{job="dyad",component="scoring",pod="b"}', values: 1x10 0x20 }
    alert_rule_test:
      - { alertname: DyadServiceMissing, eval_time: 14m }
      - alertname: DyadServiceMissing
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: critical, component: scoring }
            exp_annotations: { summary: "No scoring replica answers." }

  - name: refusals and probes are not failures
    interval: 1m
    input_series:
      - { series: 'dyad_request_seconds_count{job="dyad",service="gateway",route="/v1/a",status="200"}', values: 0+600x40 }
      - { series: 'dyad_request_seconds_count{job="dyad",service="gateway",route="/v1/a",status="429"}', values: 0+300x40 }
      - { series: 'dyad_request_seconds_count{job="dyad",service="gateway",route="/readyz",status="503"}', values: 0+60x40 }
      - { series: 'dyad_request_seconds_count{job="dyad",service="gateway",route="/v1/a",status="503"}', values: 0+1x20 120+100x19 }
    alert_rule_test:
      - { alertname: DyadRequestsFailing, eval_time: 20m }
      - alertname: DyadRequestsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "10% of API requests fail. The gateway's log has the causes." }

  - name: Redis is only a warning
    interval: 1m
    input_series:
      - { series: 'dyad_dependency_up{job="dyad",component="gateway",dependency="redis"}', values: 0x20 }
      - { series: 'dyad_dependency_up{job="dyad",component="gateway",dependency="postgres"}', values: 1x10 0x10 }
    alert_rule_test:
      - { alertname: DyadRedisDown, eval_time: 4m }
      - { alertname: DyadDependencyDown, eval_time: 12m }
      - alertname: DyadRedisDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Redis cannot be reached. Decisions go on, but replicas no longer share tenants' rate limits.
      - alertname: DyadDependencyDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: critical, component: gateway, dependency: postgres }
            exp_annotations:
              summary: A gateway replica cannot reach postgres. Run `dyad doctor` with its settings.

  - name: only lanes that requests wait for count as slow
    interval: 1m
    input_series:
      - { series: 'dyad_queue_seconds_bucket{job="dyad",lane="language",le="0.512"}', values: 0+60x20 1200x20 }
      - { series: 'dyad_queue_seconds_bucket{job="dyad",lane="language",le="4.096"}', values: 0+60x41 }
      - { series: 'dyad_queue_seconds_bucket{job="dyad",lane="language",le="+Inf"}', values: 0+60x41 }
      - { series: 'dyad_queue_seconds_bucket{job="dyad",lane="language_spare",le="4.096"}', values: 0x41 }
      - { series: 'dyad_queue_seconds_bucket{job="dyad",lane="language_spare",le="+Inf"}', values: 0+60x41 }
    alert_rule_test:
      - { alertname: DyadQueueSlow, eval_time: 25m }
      - alertname: DyadQueueSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, lane: language }
            exp_annotations:
              summary: Requests wait over a second in the language lane. Add scoring replicas.

  - name: a burst of refusals passes
    interval: 1m
    input_series:
      - { series: 'dyad_refusals_total{job="dyad",limit="tokens"}', values: 0+600x10 6000x40 }
      - { series: 'dyad_refusals_total{job="dyad",limit="requests"}', values: 0+600x50 }
    alert_rule_test:
      - { alertname: DyadTenantsRefused, eval_time: 20m }
      - alertname: DyadTenantsRefused
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: info, limit: requests }
            exp_annotations: { summary: Requests keep being refused at the requests limit. }

  - name: jobs that wait, and that fail
    interval: 1m
    input_series:
      - { series: 'dyad_jobs_waiting{job="dyad"}', values: 2x30 0 2x70 }
      - { series: 'dyad_job_attempts_total{job="dyad",outcome="succeeded"}', values: 0+1x100 }
      - { series: 'dyad_job_attempts_total{job="dyad",outcome="failed"}', values: 0x10 1x60 2+1x28 }
    alert_rule_test:
      - { alertname: DyadJobsWaiting, eval_time: 70m }
      - { alertname: DyadJobsFailing, eval_time: 70m }
      - alertname: DyadJobsWaiting
        eval_time: 95m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The queue of jobs has not been empty for an hour. Add finetune replicas.
      - alertname: DyadJobsFailing
        eval_time: 95m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Over three attempts at jobs failed in the last hour. Each job's `error` says why.

  - name: a cache that is hardly used may miss
    interval: 1m
    input_series:
      - { series: 'dyad_cache_lookups_total{job="dyad",cache="actions",result="miss"}', values: 0+5x60 }
      - { series: 'dyad_cache_lookups_total{job="dyad",cache="prefix",result="miss"}', values: 0+200x60 }
      - { series: 'dyad_cache_lookups_total{job="dyad",cache="prefix",result="hit"}', values: 0+100x60 }
    alert_rule_test:
      - { alertname: DyadCacheThrashing, eval_time: 20m }
      - alertname: DyadCacheThrashing
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: warning, cache: prefix }
            exp_annotations:
              summary: Most lookups miss the prefix cache. Give scoring more memory for it.
