rule_files: [../../../deploy/monitoring/own-health.yml, ../../../deploy/monitoring/watchdog.yml]
evaluation_interval: 15s

tests:
  - name: a restart, one dead copy of two, and a short backlog raise nothing but the watchdog
    interval: 15s
    input_series:
      - {series: 'up{job="gpufleet", instance="a"}', values: 1 1 0 0 1+0x200}
      - {series: 'up{job="gpufleet", instance="b"}', values: 0+0x204}
      - {series: 'gpufleet_heartbeat_age_seconds{part="beat"}', values: 2 2 _ _ 45 2+0x199}
      - {series: 'gpufleet_heartbeat_age_seconds{part="worker-control"}', values: 2 2 _ _ 45 60 2+0x198}
      - {series: 'gpufleet_heartbeat_age_seconds{part="backup"}', values: 86400+15x204}
      - {series: gpufleet_overdue_nodes, values: 0 40+0x10 0+0x192}
      - {series: 'gpufleet_outbox_late_seconds{kind="page"}', values: 0 4+0x203}
      - {series: gpufleet_undelivered_pages, values: 0 1+0x20 0+0x182}
    promql_expr_test:
      - eval_time: 50m
        expr: count_over_time(ALERTS{alertstate="firing", alertname!="GpufleetWatchdog"}[1h])
    alert_rule_test:
      - eval_time: 50m
        alertname: GpufleetWatchdog
        exp_alerts:
          - exp_annotations: {summary: gpufleet's monitoring is alive}

  - name: no web server answers
    interval: 15s
    input_series:
      - {series: 'up{job="gpufleet"}', values: 1 0+0x10}
      - {series: 'up{job="gpufleet-nodes", node="a"}', values: 1+0x11}
    alert_rule_test:
      - {eval_time: 1m, alertname: GpufleetDown}
      - eval_time: 1m15s
        alertname: GpufleetDown
        exp_alerts:
          - exp_labels: {about: gpufleet, response: page}
            exp_annotations: {summary: "No web server of gpufleet answers, or its Postgres does not"}

  - name: without beat, the workers are not blamed
    interval: 15s
    input_series:
      - {series: 'gpufleet_heartbeat_age_seconds{part="beat"}', values: 1+15x20}
      - {series: 'gpufleet_heartbeat_age_seconds{part="worker-control"}', values: 4+15x20}
    alert_rule_test:
      - {eval_time: 3m, alertname: GpufleetNoWorker}
      - eval_time: 3m
        alertname: GpufleetNoBeat
        exp_alerts:
          - exp_labels: {about: gpufleet, response: page}
            exp_annotations: {summary: "No tick is being sent, so beat or Redis is down"}

  - name: a queue that never had a worker is named once, and its backlog follows
    interval: 1m
    input_series:
      - {series: 'gpufleet_heartbeat_age_seconds{part="beat", instance="a"}', values: 2+0x20}
      - {series: 'gpufleet_heartbeat_age_seconds{part="worker-control", instance="a"}', values: 2+0x20}
      - {series: 'gpufleet_heartbeat_age_seconds{part="worker-hardware", instance="a"}', values: Inf Inf Inf}
      - {series: 'gpufleet_heartbeat_age_seconds{part="worker-hardware", instance="b"}', values: Inf Inf Inf}
      - {series: gpufleet_overdue_nodes, values: 0 3+0x20}
      - {series: 'gpufleet_outbox_late_seconds{kind="webhook"}', values: 0+60x20}
      - {series: gpufleet_undelivered_pages, values: 1+0x20}
    alert_rule_test:
      - eval_time: 2m
        alertname: GpufleetNoWorker
        exp_alerts:
          - exp_labels: {about: gpufleet, response: page, part: worker-hardware}
            exp_annotations: {summary: No worker-hardware takes ticks from its queue}
      - eval_time: 7m
        alertname: GpufleetNodesOverdue
        exp_alerts:
          - exp_labels: {about: gpufleet, response: page}
            exp_annotations: {summary: "Nodes that have waited over a minute for a worker: 3"}
      - eval_time: 12m
        alertname: GpufleetOutboxStuck
        exp_alerts:
          - exp_labels: {about: gpufleet, response: page, kind: webhook}
            exp_annotations: {summary: A webhook has waited ten minutes to be tried}
      - eval_time: 16m
        alertname: GpufleetPagesUndelivered
        exp_alerts:
          - exp_labels: {about: gpufleet, response: page}
            exp_annotations: {summary: A pager has not taken gpufleet's pages for 15 minutes}

  - name: backups have stopped, and a restore was never finished
    interval: 1m
    input_series:
      - {series: 'gpufleet_heartbeat_age_seconds{part="backup"}', values: 172000+60x70}
      - {series: gpufleet_unconfirmed_nodes, values: 2+0x70}
    alert_rule_test:
      - {eval_time: 20m, alertname: GpufleetBackupOld}
      - eval_time: 30m
        alertname: GpufleetBackupOld
        exp_alerts:
          - exp_labels: {about: gpufleet, response: page}
            exp_annotations: {summary: The last backup is over two days old}
      - eval_time: 61m
        alertname: GpufleetNodesUnconfirmed
        exp_alerts:
          - exp_labels: {about: gpufleet, response: page}
            exp_annotations: {summary: "Nodes left alone since a restore: 2. Run gpufleet confirm_nodes"}
