rule_files: [../../../deploy/monitoring/rules.yml]
evaluation_interval: 10s

tests:
  - name: NVLink recoveries and floods of replays or CRC errors ask for a retest
    interval: 10s
    input_series:
      - {series: 'DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL{node="a", boot="1", gpu="0"}', values: 0 0 1+0x4}
      - {series: 'DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL{node="a", boot="1", gpu="1"}', values: 0+50x6}
      - {series: 'DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL{node="a", boot="1", gpu="2"}', values: 0+500x6}
    alert_rule_test:
      - eval_time: 1m
        alertname: NvlinkErrors
        exp_alerts:
          - exp_labels: {node: a, boot: "1", gpu: "0", response: retest}
            exp_annotations: {summary: NVLink errors on GPU 0}
          - exp_labels: {node: a, boot: "1", gpu: "1", response: retest}
            exp_annotations: {summary: NVLink errors on GPU 1}
          - exp_labels: {node: a, boot: "1", gpu: "2", response: retest}
            exp_annotations: {summary: NVLink errors on GPU 2}

  - name: an InfiniBand port that flaps, garbles data or stays down asks for a retest
    interval: 10s
    input_series:
      - {series: 'node_infiniband_link_downed_total{node="a", boot="1", device="mlx5_0", port="1"}', values: 0+1x18}
      - {series: 'node_infiniband_symbol_error_total{node="a", boot="1", device="mlx5_1", port="1"}', values: 0+20x18}
      - {series: 'node_infiniband_state_id{node="a", boot="1", device="mlx5_2", port="1"}', values: 4 4 4 1+0x15}
    alert_rule_test:
      - eval_time: 3m
        alertname: InfinibandErrors
        exp_alerts:
          - exp_labels: {node: a, boot: "1", device: mlx5_0, port: "1", response: retest}
            exp_annotations: {summary: InfiniBand port mlx5_0/1 flaps or garbles data}
          - exp_labels: {node: a, boot: "1", device: mlx5_1, port: "1", response: retest}
            exp_annotations: {summary: InfiniBand port mlx5_1/1 flaps or garbles data}
      - eval_time: 3m
        alertname: InfinibandPortDown
        exp_alerts:
          - exp_labels: {node: a, boot: "1", device: mlx5_2, port: "1", response: retest}
            exp_annotations: {summary: InfiniBand port mlx5_2/1 has gone down}

  - name: old counts, counter resets, odd errors, a switch's restart and an unused port raise nothing
    interval: 10s
    input_series:
      - {series: 'DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL{node="a", boot="1", gpu="0"}', values: 7+0x20 0+0x40}
      - {series: 'DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL{node="a", boot="1", gpu="0"}', values: 9000+1x20 0+1x40}
      - {series: 'DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL{node="a", boot="1", gpu="0"}', values: 9000+5x20 0+5x40}
      - {series: 'node_infiniband_link_downed_total{node="a", boot="1", device="mlx5_0", port="1"}', values: 40 41+0x60}
      - {series: 'node_infiniband_symbol_error_total{node="a", boot="1", device="mlx5_0", port="1"}', values: 900+0x20 0+0x40}
      - {series: 'node_infiniband_state_id{node="a", boot="1", device="mlx5_0", port="1"}', values: 4 1+0x6 2 4+0x50}
      - {series: 'node_infiniband_state_id{node="a", boot="1", device="mlx5_eth0", port="1"}', values: 1+0x60}
    promql_expr_test:
      - {eval_time: 10m, expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])'}
