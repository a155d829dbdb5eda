"""The gateway while its upstream, filter and rewriter fail, hang and talk nonsense, and clients leave.

./run -m benchmarks.gateway.chaos [REQUESTS]
"""

import asyncio
import re
import sys
from collections import Counter

from benchmarks.common import publish, workspace
from benchmarks.gateway.servers import GUARD, chat, gateway, load, mock

FAULT_RATE = 0.04


def run(requests: int, clients: int = 256) -> dict:
    with (
        mock(FAULT_RATE) as upstream,
        gateway(upstream, "--filter", GUARD, "--timeout", 2, "--check-timeout", 2.5) as served,
    ):

        async def one(session, number: int) -> str:
            try:
                async with (
                    asyncio.timeout(0.02 if number % 23 == 0 else None),
                    session.post(f"{served.url}/chat/completions", json=chat(number, stream=number % 3 == 0)) as answer,
                ):
                    text = await answer.text()
            except TimeoutError:
                return "left"
            if "idiot" in text:
                return "UNCHECKED TEXT"
            if set(re.findall(r"#(\d+)", text)) - {str(number)}:
                return "ANOTHER CLIENT'S REPLY"
            return answer.headers.get("x-redraft-action", str(answer.status))

        outcomes, megabytes = Counter(), []
        for start in range(0, requests, requests // 4):
            outcomes.update(load(one, range(start, start + requests // 4), clients))
            megabytes.append(round(served.usage()[1]))
    return {"requests": requests, "clients": clients, "outcomes": outcomes, "megabytes_by_quarter": megabytes}


if __name__ == "__main__":
    with workspace():
        publish("gateway_chaos", run(int(sys.argv[1]) if sys.argv[1:] else 20_000))
