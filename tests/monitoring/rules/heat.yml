rule_files: [../../../deploy/monitoring/rules.yml]
evaluation_interval: 10s
# Otherwise the order is random, and the heat rules read what the trends record.
group_eval_order: [gpufleet-trends, gpufleet-heat]

tests:
  - name: one hot GPU is drained, while a hot node only pages
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="a", boot="1", gpu="0"}', values: 92+0x5}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="a", boot="1", gpu="1"}', values: 70+0x5}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="a", boot="1", gpu="2"}', values: 72+0x5}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="aisle", boot="2", gpu="0"}', values: 90+0x5}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="aisle", boot="2", gpu="1"}', values: 86+0x5}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="aisle", boot="2", gpu="2"}', values: 84+0x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: GpuOverheating
        exp_alerts:
          - exp_labels: {node: a, boot: "1", gpu: "0", response: drain}
            exp_annotations: {summary: "GPU 0 stays at 92 °C, far above its neighbours"}
      - eval_time: 2m
        alertname: NodeHot
        exp_alerts:
          - exp_labels: {node: aisle, boot: "2", response: page}
            exp_annotations: {summary: "The GPUs of aisle reach 90 °C: check fans and cooling"}

  - name: a busy GPU beside idle ones and a short peak raise nothing
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="a", boot="1", gpu="0"}', values: 83 83 90 83+0x6}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="a", boot="1", gpu="1"}', values: 30+0x9}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="a", boot="1", gpu="2"}', values: 30+0x9}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="b", boot="2", gpu="0"}', values: 83 83 90 83+0x6}
    promql_expr_test:
      - {eval_time: 9m, expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])'}

  - name: a peak that froze on the page drains nothing
    interval: 10s
    input_series:
      - {series: 'gpufleet_gpu_sample_age_seconds{node="agent", boot="1"}', values: 0+10x30}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="agent", boot="1", gpu="0"}', values: 92+0x30}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="agent", boot="1", gpu="1"}', values: 30+0x30}
      - {series: 'DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{node="stock", boot="2", gpu="0"}', values: 1 2 3+0x28}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="stock", boot="2", gpu="0"}', values: 92+0x30}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{node="stock", boot="2", gpu="1"}', values: 30+0x30}
    promql_expr_test:
      - {eval_time: 5m, expr: 'count_over_time(ALERTS{alertstate="firing", response!="unknown"}[1h])'}
