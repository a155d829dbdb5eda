"""What every call to an endpoint shares: JSON over HTTP, retries, and errors that repeat no key."""

import json
import os
import re
import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import urllib3
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

ATTEMPTS = 5
LONGEST_WAIT_SECONDS = 60
BACK_OFF = wait_random_exponential(multiplier=0.5, max=8)


class HttpError(Exception):
    def __init__(self, status_code: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(f"{status_code}: {message}")
        self.status_code = status_code
        self.headers = headers


@cache
def _connections() -> urllib3.PoolManager:
    return urllib3.PoolManager(maxsize=64, retries=False)


def post_json(url: str, body: object, key: str | None, timeout: float, headers: Mapping[str, str] = {}) -> Any:
    headers = {**headers, **({"Authorization": f"Bearer {key}"} if key else {})}
    try:
        response = _connections().request("POST", url, json=body, headers=headers, timeout=timeout)
    except urllib3.exceptions.HTTPError as error:
        raise HttpError(503, str(error)) from None
    if response.status != 200:
        raise HttpError(response.status, response.data[:500].decode(errors="replace"), response.headers)
    return json.loads(response.data)


def status_of(error: BaseException) -> int:
    return int(getattr(error, "status_code", 0) or 0)


def is_passing(error: BaseException) -> bool:
    return status_of(error) in (408, 409, 429) or status_of(error) >= 500


def without_keys(message: str) -> str:
    for name, value in os.environ.items():
        if re.search("KEY|TOKEN|SECRET", name) and len(value) >= 6:
            message = message.replace(value, "…")
    return re.sub(r"(?<=://)[^/@\s]+@", "", " ".join(message.split()))


class Retries:
    """One endpoint's. `Retry-After` holds back every request to it, not only the one that got it."""

    def __init__(self, passing: Callable[[BaseException], bool] = is_passing) -> None:
        self._passing = passing
        self._quiet_until = 0.0

    def call[T](self, attempt: Callable[[], T], sleep: Callable[[float], None], attempts: int = ATTEMPTS) -> T:
        def when_allowed() -> T:
            while (quiet := self._quiet_until - time.monotonic()) > 0:
                sleep(quiet)
            return attempt()

        retry, stop = retry_if_exception(self._passing), stop_after_attempt(attempts)
        return Retrying(retry=retry, stop=stop, wait=self._wait, sleep=sleep, reraise=True)(when_allowed)

    def _wait(self, state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        # Each SDK keeps them in a place of its own.
        places = (error, "litellm_response_headers"), (error, "headers"), (getattr(error, "response", None), "headers")
        headers: Any = next(filter(None, (getattr(owner, name, None) for owner, name in places)), {})
        if not re.fullmatch(r"\d+(\.\d+)?", asked := str(headers.get("retry-after", ""))):
            return BACK_OFF(state)
        self._quiet_until = max(self._quiet_until, time.monotonic() + min(float(asked), LONGEST_WAIT_SECONDS))
        return 0
