rule_files: [../../../deploy/monitoring/rules.yml]
evaluation_interval: 10s

tests:
  - name: memory errors fire at once, even if they were there at the first scrape
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{node="a", boot="1", gpu="0"}', values: 1+0x1}
      - {series: 'DCGM_FI_DEV_ROW_REMAP_FAILURE{node="a", boot="1", gpu="1"}', values: 1+0x1}
      - {series: 'DCGM_FI_DEV_ROW_REMAP_PENDING{node="a", boot="1", gpu="2"}', values: 1+0x1}
    alert_rule_test:
      - eval_time: 0s
        alertname: GpuUncorrectableEcc
        exp_alerts:
          - exp_labels: {node: a, boot: "1", gpu: "0", response: quarantine}
            exp_annotations: {summary: Uncorrectable ECC error on GPU 0}
      - eval_time: 0s
        alertname: GpuRowRemapFailed
        exp_alerts:
          - exp_labels: {node: a, boot: "1", gpu: "1", response: quarantine}
            exp_annotations: {summary: GPU 1 could not remap a row of its memory}
      - eval_time: 0s
        alertname: GpuRowRemapPending
        exp_alerts:
          - exp_labels: {node: a, boot: "1", gpu: "2", response: retest}
            exp_annotations: {summary: GPU 2 needs a reset to remap a row of its memory}

  - name: corrected errors and those of earlier boots raise nothing
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{node="a", boot="1", gpu="0"}', values: 0+0x9}
      - {series: 'DCGM_FI_DEV_ROW_REMAP_FAILURE{node="a", boot="1", gpu="0"}', values: 0+0x9}
      - {series: 'DCGM_FI_DEV_ROW_REMAP_PENDING{node="a", boot="1", gpu="0"}', values: 0+0x9}
      - {series: 'DCGM_FI_DEV_ECC_DBE_AGG_TOTAL{node="a", boot="1", gpu="0"}', values: 2+0x9}
      - {series: 'DCGM_FI_DEV_ECC_SBE_VOL_TOTAL{node="a", boot="1", gpu="0"}', values: 0+5x9}
      - {series: 'DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS{node="a", boot="1", gpu="0"}', values: 2+0x9}
    promql_expr_test:
      - {eval_time: 9m, expr: 'count_over_time(ALERTS[1h])'}
