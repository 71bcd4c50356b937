rule_files: [../../../deploy/monitoring/rules.yml]
evaluation_interval: 10s

tests:
  - name: a GPU whose series vanish is lost after a minute
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="a", boot="1", gpu="0"}', values: 40+0x9}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="a", boot="1", gpu="1"}', values: 40 40 stale}
    alert_rule_test:
      - {eval_time: 2m50s, alertname: GpuLost}
      - eval_time: 3m
        alertname: GpuLost
        exp_alerts:
          - exp_labels: {node: a, boot: "1", response: quarantine}
            exp_annotations: {summary: Only 1 of the GPUs seen earlier in this boot still answer}

  - name: a reset, the end of MIG, a slow first sample and a missed scrape raise nothing
    interval: 10s
    input_series:
      - {series: 'up{job="gpufleet-nodes", node="a", boot="1", gpus="2"}', values: 0 1+0x30 0 1+0x30}
      - {series: 'gpufleet_gpu_sample_age_seconds{node="a", boot="1"}', values: _ 10 0+0x29 stale 0+0x30}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="a", boot="1", gpu="0"}', values: _ _ 40+0x29 stale 40+0x30}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="a", boot="1", gpu="0", GPU_I_ID="1"}', values: _ _ 40+0x9 stale}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="a", boot="1", gpu="1"}', values: _ _ 40+0x9 stale _ 40+0x17 stale 40+0x30}
      - {series: 'DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{node="a", boot="1", gpu="0"}', values: _ _ 7+0x5 9+700x50}
    promql_expr_test:
      - {eval_time: 10m, expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])'}

  - name: silence, a hung driver, frozen values and missing GPUs are unknown, and never more
    interval: 1m
    input_series:
      - {series: 'up{job="gpufleet-nodes", node="silent", boot="1", gpus="1"}', values: 1 0+0x9}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="silent", boot="1", gpu="0"}', values: 40 stale}
      - {series: 'gpufleet_gpu_sample_age_seconds{node="hung", boot="2"}', values: 0+60x10}
      - {series: 'DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{node="frozen", boot="3", gpu="0"}', values: 1 2+0x9}
      - {series: 'up{job="gpufleet-nodes", node="no-driver", boot="4", gpus="1"}', values: 1+0x10}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="no-driver", boot="4", gpu="0"}', values: 40 stale}
      - {series: 'up{job="gpufleet-nodes", node="short", boot="5", gpus="8"}', values: 1+0x10}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="short", boot="5", gpu="0"}', values: 40+0x10}
      - {series: 'up{job="another", node="not-ours"}', values: 0+0x10}
    promql_expr_test:
      - {eval_time: 10m, expr: 'count_over_time(ALERTS{response!="unknown"}[1h])'}
    alert_rule_test:
      - eval_time: 4m
        alertname: GpuHealthUnknown
        exp_alerts:
          - exp_labels: {node: silent, boot: "1", response: unknown}
            exp_annotations: {summary: The node serves no metrics}
          - exp_labels: {node: hung, boot: "2", response: unknown}
            exp_annotations: {summary: The GPUs have stopped answering the agent}
          - exp_labels: {node: frozen, boot: "3", response: unknown}
            exp_annotations: {summary: A GPU's readings are frozen}
          - exp_labels: {node: no-driver, boot: "4", response: unknown}
            exp_annotations: {summary: The node does not report as many GPUs as it should have}
          - exp_labels: {node: short, boot: "5", response: unknown}
            exp_annotations: {summary: The node does not report as many GPUs as it should have}

  - name: health stays unknown from one cause to the next, and is known once both have passed
    interval: 1m
    input_series:
      - {series: 'up{job="gpufleet-nodes", node="a", boot="1"}', values: 0 0 1 1 1}
      - {series: 'gpufleet_gpu_sample_age_seconds{node="a", boot="1"}', values: _ _ 120 180 0}
    alert_rule_test:
      - eval_time: 2m
        alertname: GpuHealthUnknown
        exp_alerts:
          - exp_labels: {node: a, boot: "1", response: unknown}
            exp_annotations: {summary: The GPUs have stopped answering the agent}
      - {eval_time: 4m, alertname: GpuHealthUnknown}
