"""The gateway as an ASGI application: keys, limits and health, round the checked routes."""

import asyncio
import hmac
import json
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from redraft.gateway.chats import Refused
from redraft.gateway.following import Following
from redraft.gateway.metrics import Metrics
from redraft.gateway.options import KEY, VARIABLE, Options
from redraft.gateway.release import note_failure
from redraft.gateway.routes import Body, Routes, json_response
from redraft.gateway.upstream import Upstream

MOST_DEPTH = 100
BODY_SECONDS = 30
_CHECKED = {
    "/v1/chat/completions": "chat",
    "/chat/completions": "chat",
    "/v1/rewrite": "rewrite",
    "/beta/litellm_basic_guardrail_api": "litellm",
}


def _error(status: int, message: str) -> Response:
    kind = "invalid_request_error" if status < 500 else "api_error"
    wait = {"Retry-After": "1"} if status == 429 else None
    return json_response({"error": {"message": message, "type": kind, "param": None, "code": status}}, status, wait)


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while nested := [own for own in level if isinstance(own, dict | list)]:
        depth, level = depth + 1, [item for own in nested for item in (own.values() if isinstance(own, dict) else own)]
    return depth


class Gateway:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._key = os.environ.get(KEY, "").encode()
        self._following = Following(options)
        self._metrics = Metrics()
        self._in_flight = 0
        routes = [Route(path, self._limited(name), methods=["POST"]) for path, name in _CHECKED.items()]
        routes += [Route("/health", self._health), Route("/ready", self._ready), Route("/metrics", self._measures)]
        self.app = Starlette(routes=routes, lifespan=self._running, exception_handlers={HTTPException: self._unknown})

    @asynccontextmanager
    async def _running(self, app: Starlette) -> AsyncIterator[None]:
        upstream = Upstream(self._options.upstream, self._options.timeout)
        self._routes = Routes(self._following, upstream, self._metrics)
        following = asyncio.create_task(self._following.follow())
        yield
        following.cancel()
        if self._following.shadow:
            await self._following.shadow.finish()
        await upstream.close()

    def _limited(self, name: str) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            started = time.perf_counter()
            self._in_flight += 1
            try:
                self._authorise(request)
                if self._in_flight > self._options.max_requests:
                    raise Refused(429, "Too many requests at once. Try again shortly.")
                response: Response = await getattr(self._routes, name)(request, await self._body(request))
            except Refused as error:
                response = _error(error.status, str(error))
            except Exception as error:  # a traceback in the log could quote a turn
                response = _error(500, note_failure("the request", error))
            finally:
                self._in_flight -= 1
            self._metrics.requests.labels(name, response.status_code).inc()
            self._metrics.seconds.labels(name).observe(time.perf_counter() - started)
            return response

        return answer

    def _authorise(self, request: Request) -> None:
        if not self._key:
            # Any page in a browser on this machine could otherwise use it.
            if "origin" in request.headers:
                raise Refused(403, f"Requests from a browser need a key. Set {KEY} on the gateway.")
            return
        offered = request.headers.get("authorization", "").partition(" ")[2], request.headers.get("x-api-key", "")
        if not any(hmac.compare_digest(key.encode("latin-1"), self._key) for key in offered):
            raise Refused(401, "Send the gateway's key as 'Authorization: Bearer KEY'.")

    async def _body(self, request: Request) -> Body:
        limit, content = self._options.max_bytes, bytearray()
        too_large = f"The request is larger than {limit:,} bytes."
        try:
            if int(request.headers.get("content-length", 0)) > limit:
                raise Refused(413, too_large)
            async with asyncio.timeout(BODY_SECONDS):
                async for block in request.stream():
                    content += block
                    if len(content) > limit:
                        raise Refused(413, too_large)
            if isinstance(body := json.loads(content), dict) and _depth(body) <= MOST_DEPTH:
                return body
        except TimeoutError, ClientDisconnect:
            raise Refused(408, "The request did not arrive whole.") from None
        except ValueError, RecursionError:
            pass
        raise Refused(400, f"The body must be a JSON object, nested at most {MOST_DEPTH} deep.")

    async def _health(self, request: Request) -> Response:
        pack, guard = self._following.checks.rewriter.pack, self._following.guard
        status = "stale" if self._following.stale else "ok"
        about = {"pack": pack.label, "digest": pack.manifest.digest, "policy": guard and guard.policy.digest}
        return json_response({"status": status, **about, "worker": os.getpid()})

    async def _ready(self, request: Request) -> Response:
        ready = self._in_flight < self._options.max_requests
        return json_response({"ready": ready}, 200 if ready else 503)

    async def _measures(self, request: Request) -> Response:
        return Response(self._metrics.text(), media_type=CONTENT_TYPE_LATEST)

    async def _unknown(self, request: Request, error: Exception) -> Response:
        message = f"This gateway serves only what it checks: POST to {', '.join(_CHECKED)}."
        return _error(getattr(error, "status_code", 404), message)


def from_environment() -> Starlette:
    return Gateway(Options.model_validate_json(os.environ[VARIABLE])).app
