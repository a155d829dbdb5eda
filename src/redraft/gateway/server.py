"""`serve`: starting the gateway's workers."""

import ipaddress
import os
import socket
from collections.abc import Callable
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn

from redraft.errors import InputError, RedraftError
from redraft.gateway.app import Gateway
from redraft.gateway.metrics import FOLDER
from redraft.gateway.options import KEY, VARIABLE, Options
from redraft.gateway.upstream import chat_url
from redraft.runs import new_run
from redraft.settings import load_settings


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def serve(options: Options, host: str, port: int, workers: int, announce: Callable[[dict[str, Any]], None]) -> None:
    chat_url(options.upstream)
    if not _is_loopback(host) and not os.environ.get(KEY):
        raise InputError(f"Others can reach the address '{host}', so it needs a key. Set {KEY}, or drop --host.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        # Tried now, so that a port in use is told before the models load.
        with socket.create_server((host, port), family=family) as trial:
            port = trial.getsockname()[1]
    except OSError as error:
        raise RedraftError(f"Can't listen on {host}:{port}: {error.strerror}. Choose another --port.") from None
    if options.shadow:
        run = new_run("shadow", load_settings(**options.settings))
        options = options.model_copy(update={"shadow_run": str(run)})
    # Made here even for several workers, so that a fault is one message and not a loop of restarts.
    app: Any = Gateway(options).app
    with ExitStack() as stack:
        if workers > 1:
            os.environ[VARIABLE] = options.model_dump_json()
            os.environ[FOLDER] = stack.enter_context(TemporaryDirectory())
            app = "redraft.gateway.app:from_environment"
        announce({"url": f"http://{f'[{host}]' if ':' in host else host}:{port}/v1", "shadow_run": options.shadow_run})
        uvicorn.run(
            app,
            factory=workers > 1,
            host=host,
            port=port,
            workers=workers,
            access_log=False,
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=round(options.timeout + 2 * options.check_timeout),
            timeout_worker_healthcheck=300,
        )
