# gpufleet's own health. No alert here names a node, and `response: page` touches none.
# By `about: gpufleet`, Alertmanager also sends each to people directly.
groups:
  - name: gpufleet-own-health
    interval: 15s
    rules:
      # /metrics is read from Postgres, so this covers both.
      - alert: GpufleetDown
        expr: absent(up{job="gpufleet"} == 1)
        for: 1m
        labels: {about: gpufleet, response: page}
        annotations:
          summary: No web server of gpufleet answers, or its Postgres does not

      - alert: GpufleetNoBeat
        expr: min(gpufleet_heartbeat_age_seconds{part="beat"}) > 30
        for: 1m
        labels: {about: gpufleet, response: page}
        annotations:
          summary: No tick is being sent, so beat or Redis is down

      # Without ticks a sound worker is silent too.
      - alert: GpufleetNoWorker
        expr: >
          min by (part) (gpufleet_heartbeat_age_seconds{part=~"worker-.+"}) > 30
          unless on () min(gpufleet_heartbeat_age_seconds{part="beat"}) > 30
        for: 1m
        labels: {about: gpufleet, response: page}
        annotations:
          summary: "No {{ $labels.part }} takes ticks from its queue"

      - alert: GpufleetNodesOverdue
        expr: max(gpufleet_overdue_nodes) > 0
        for: 5m
        labels: {about: gpufleet, response: page}
        annotations:
          summary: "Nodes that have waited over a minute for a worker: {{ $value }}"

      - alert: GpufleetOutboxStuck
        expr: max by (kind) (gpufleet_outbox_late_seconds) > 300
        for: 5m
        labels: {about: gpufleet, response: page}
        annotations:
          summary: "A {{ $labels.kind }} has waited ten minutes to be tried"

      - alert: GpufleetPagesUndelivered
        expr: max(gpufleet_undelivered_pages) > 0
        for: 15m
        labels: {about: gpufleet, response: page}
        annotations:
          summary: A pager has not taken gpufleet's pages for 15 minutes

      # Silent until the first, for a site that backs up Postgres by other means.
      - alert: GpufleetBackupOld
        expr: min(gpufleet_heartbeat_age_seconds{part="backup"}) > 2 * 24 * 3600
        for: 15m
        labels: {about: gpufleet, response: page}
        annotations:
          summary: The last backup is over two days old

      - alert: GpufleetNodesUnconfirmed
        expr: max(gpufleet_unconfirmed_nodes) > 0
        for: 1h
        labels: {about: gpufleet, response: page}
        annotations:
          summary: "Nodes left alone since a restore: {{ $value }}. Run gpufleet confirm_nodes"
