# In place of the `alerting` section of prometheus.yml: gpufleet takes the alerts itself.
alerting:
  alertmanagers:
    - path_prefix: /api/v1/prometheus
      authorization:
        credentials_file: monitoring-token
      static_configs:
        - targets: ["127.0.0.1:8000"]
