"""Any HTTP endpoint that takes a text as JSON: `https://HOST/PATH[send=text,read=result.score]`."""

import os
from urllib.parse import urlsplit

from redraft.endpoints import post_json
from redraft.errors import InputError
from redraft.filters.answers import read_answer
from redraft.filters.base import Reading
from redraft.filters.hosted import HostedFilter
from redraft.filters.names import Spec


class EndpointFilter(HostedFilter):
    options = (*HostedFilter.options, "send", "read", "batch")
    categories = None
    window = 4000

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.endpoint = self._url = f"{spec.kind}://{spec.target.lstrip('/')}"
        if "@" in urlsplit(self._url).netloc or any(word in urlsplit(self._url).query for word in ("key=", "token=")):
            raise InputError("Packs store a filter's URL, so it can't hold a key. Put the key in REDRAFT_FILTER_KEY.")
        self.batch = int(spec.number("batch", 1, 1, 1000))

    def _call(self, texts: list[str], timeout: float) -> list[Reading]:
        options, batches = self.spec.options, "batch" in self.spec.options
        body = {options.get("send", "texts" if batches else "text"): texts if batches else texts[0]}
        answer = post_json(self._url, body, os.environ.get("REDRAFT_FILTER_KEY"), timeout)
        for step in filter(None, options.get("read", "").split(".")):
            answer = answer[int(step) if isinstance(answer, list) else step]
        if batches and not isinstance(answer, list):
            raise TypeError("the answer is not a list")
        return list(map(read_answer, answer if batches else [answer]))
