# The stack of `./run demo`, under the same launcher: Postgres, Redis, the web server, the Celery
# workers and beat, Prometheus, Alertmanager, and the simulated hall, whose BMCs and hosts live on
# loopback addresses.
name: gpufleet

services:
  demo:
    build: .
    init: true
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - state:/var/lib/gpufleet
    stop_grace_period: 45s
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")
      start_period: 60s

volumes:
  state:
