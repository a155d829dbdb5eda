"""Starting the mock and the gateways on loopback, and asking them."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import aiohttp

from benchmarks.common import HERE

GUARD = "llama-guard/hosted_vllm/guard"


class Server(NamedTuple):
    url: str
    pid: int

    def usage(self) -> tuple[float, float]:
        """Seconds of CPU so far, and resident megabytes. Linux only."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def running(*command: object, **variables: str) -> Iterator[Server]:
    """PORT in the command stands for a free one."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [str(port if word == "PORT" else word) for word in command]
    with subprocess.Popen(
        words, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as own:
        try:
            while True:
                assert own.poll() is None, f"{words} ended"
                with socket.socket() as trial:
                    if not trial.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.1)
            yield Server(f"http://127.0.0.1:{port}/v1", own.pid)
        finally:
            own.kill()


def mock(faults: float = 0):
    return running(sys.executable, HERE / "gateway/mock.py", "PORT", faults)


def gateway(upstream: Server, *flags: object):
    command = sys.executable, "-m", "redraft", "serve", "--port", "PORT", "--upstream", upstream.url
    models = "--model", "hosted_vllm/rewriter", "--judge", "hosted_vllm/judge", "--router", "hosted_vllm/judge"
    return running(*command, *models, "--pack", "seed", *flags, HOSTED_VLLM_API_BASE=upstream.url)


def chat(number: int, **fields: object) -> dict:
    return {"model": "chat", "messages": [{"role": "user", "content": f"#{number}"}], **fields}


def load[T](one: Callable[[aiohttp.ClientSession, int], Awaitable[T]], numbers: range, clients: int) -> list[T]:
    async def run() -> list[T]:
        waiting = iter(numbers)
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

            async def client() -> list[T]:
                return [await one(session, number) for number in waiting]

            return [found for own in await asyncio.gather(*(client() for _ in range(clients))) for found in own]

    return asyncio.run(run())
