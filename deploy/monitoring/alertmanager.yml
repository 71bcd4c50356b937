# `gpufleet demo` and `gpufleet up` run this file, with their own address in it.
route:
  receiver: gpufleet
  # A group's first alert leaves at once, so no node waits behind another.
  group_by: [alertname, node, boot]
  group_wait: 0s
  group_interval: 2s
  repeat_interval: 5m
  routes:
    - matchers: [alertname="GpufleetWatchdog"]
      receiver: watchdog
      group_interval: 30s
      repeat_interval: 1m
    # gpufleet cannot page anyone about its own death.
    - matchers: [about="gpufleet"]
      receiver: people
      repeat_interval: 4h
      continue: true
    - matchers: [about="gpufleet"]
      receiver: gpufleet

receivers:
  - name: gpufleet
    webhook_configs:
      - url: "http://127.0.0.1:8000/api/v1/alerts/"
        send_resolved: true
        http_config:
          authorization:
            credentials_file: monitoring-token
  # Fill these in. `demo` and `up` do so from monitoring/receivers.yml in the state directory.
  - name: people
  - name: watchdog
