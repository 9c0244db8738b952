# For Compose's `monitoring` profile.
global:
  scrape_interval: 15s
rule_files: [chart/monitoring/alerts.yaml]
scrape_configs:
  - job_name: dyad
    dns_sd_configs:
      - { type: A, port: 9090, names: [gateway, registry, scoring, finetune] }
    relabel_configs:
      - { source_labels: [__meta_dns_name], target_label: component }
