# For both Compose and Kubernetes: in each, the name `adapos` has an address for every replica.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [site.yml, alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: adapos
    authorization:
      credentials_file: /run/secrets/ADAPOS_API_KEY
    dns_sd_configs:
      - names: [adapos]
        type: A
        port: 8000
        refresh_interval: 5s
