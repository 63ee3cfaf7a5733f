# prometheus --config.file deploy/monitoring/prometheus.yaml --web.listen-address 127.0.0.1:9090
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: rankmeld
    static_configs:
      - targets: [127.0.0.1:9464]
