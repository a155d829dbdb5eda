"""Prometheus metrics, summed over the workers. No label holds anything from a request."""

import os
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

from redraft.rewriter import Outcome

FOLDER = "PROMETHEUS_MULTIPROC_DIR"


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        self.requests = Counter("redraft_requests", "Requests answered", ["route", "status"], registry=own)
        self.seconds = Histogram("redraft_request_seconds", "Time to answer", ["route"], registry=own)
        self._replies = Counter("redraft_replies", "Replies by what became of them", ["action"], registry=own)
        self._failures = Counter("redraft_check_failures", "Replies blocked because a check failed", registry=own)

    def count(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._replies.labels(outcome.action).inc()
            if outcome.unknown:
                self._failures.inc()

    def text(self) -> bytes:
        if FOLDER not in os.environ:
            return generate_latest(self._registry)
        multiprocess.MultiProcessCollector(summed := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(summed)
