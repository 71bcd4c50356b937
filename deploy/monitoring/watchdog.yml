# It always fires, for an outside service that pages when it stops hearing of it. Nothing else can
# report the loss of the machine that Prometheus runs on. Load it only with such a receiver.
groups:
  - name: gpufleet-watchdog
    rules:
      - alert: GpufleetWatchdog
        expr: vector(1)
        annotations:
          summary: gpufleet's monitoring is alive
