"""The chat model behind the gateway."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from redraft.errors import InputError
from redraft.gateway.chats import Refused, text_of
from redraft.gateway.replies import require_completion
from redraft.gateway.streams import assemble, read_events

MOST_REPLY_BYTES = 32_000_000
INLINE_BYTES = 200_000
_PATH = "/chat/completions"


class UpstreamError(Exception):
    """The upstream's own refusal. Its body is unchecked."""

    def __init__(self, status: int, body: bytes, retry_after: str | None) -> None:
        self.status, self.body, self.retry_after = status, body, retry_after


def chat_url(base: str) -> str:
    parts = urlsplit(base)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError(f"--upstream {base} is not a URL. Give one such as http://127.0.0.1:8000/v1.")
    return parts._replace(path=(parts.path.rstrip("/").removesuffix(_PATH) or "/v1") + _PATH).geturl()


class Upstream:
    def __init__(self, base: str, seconds: float) -> None:
        self._url = chat_url(base)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
            timeout=aiohttp.ClientTimeout(total=seconds),
            # One client's cookies must not go out with another's request.
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._session.close()

    async def complete(self, body: dict[str, Any], headers: dict[str, str]) -> dict[str, Any]:
        """A whole reply of a form that can be checked, even if it came as a stream."""
        try:
            async with self._session.post(self._url, json=body, headers=headers, allow_redirects=False) as response:
                content = bytearray()
                async for block in response.content.iter_any():
                    content += block
                    if len(content) > MOST_REPLY_BYTES:
                        raise Refused(502, "The upstream's reply is too large to check.")
            if response.status != 200:
                raise UpstreamError(response.status, bytes(content), response.headers.get("Retry-After"))
            streamed = response.content_type == "text/event-stream"
            if len(content) > INLINE_BYTES:
                return await asyncio.to_thread(_read, content, streamed)
            return _read(content, streamed)
        except TimeoutError:
            raise Refused(504, "The upstream did not answer in time.") from None
        except aiohttp.ClientError:
            raise Refused(502, "The upstream could not be reached.") from None

    async def samples(
        self, body: dict[str, Any], headers: dict[str, str], messages: Sequence[Any], n: int
    ) -> list[str]:
        plain = {key: value for key, value in body.items() if key not in ("stream", "stream_options", "n", "top_p")}
        asking = (self.complete(plain | {"messages": messages, "temperature": 1, "seed": i}, headers) for i in range(n))
        return [text_of(reply["choices"][0]["message"].get("content")) for reply in await asyncio.gather(*asking)]


def _read(content: bytearray, streamed: bool) -> dict[str, Any]:
    try:
        reply: dict[str, Any] = assemble(read_events(bytes(content))) if streamed else json.loads(content)
        require_completion(reply)
    except ValueError, TypeError, AttributeError, RecursionError:
        raise Refused(502, "The upstream's reply is not a whole chat completion.") from None
    return reply
