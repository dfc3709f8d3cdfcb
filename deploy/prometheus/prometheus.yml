global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yaml]

scrape_configs:
  - job_name: streamreject
    # Compose answers a service's name with the address of every replica.
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464}
