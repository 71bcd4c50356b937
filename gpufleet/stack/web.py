"""`python -m gpufleet.stack.web DESCRIPTOR` serves on a socket that the launcher listens on.

Copies share it, so one that is dead or frozen takes no connections. uvicorn's own --fd would
mistake it for a Unix socket.
"""

import socket
import sys

import uvicorn

if __name__ == "__main__":
    configuration = uvicorn.Config(
        "gpufleet.asgi:application",
        lifespan="off",
        access_log=False,
        server_header=False,
        ws_max_size=1024,
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(configuration).run(sockets=[socket.socket(fileno=int(sys.argv[1]))])
