"""`review`: a page on loopback where a person labels outputs."""

import secrets
import socket
from collections.abc import Callable
from typing import get_args

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from redraft.errors import InputError
from redraft.evaluation.labels import Label, corrected_rates, read_labels, sample, save_label
from redraft.evaluation.records import RunRecord
from redraft.report.html import render_page


def review_app(record: RunRecord, size: int, path: str) -> Starlette:
    rows = sample(record, size)
    if not rows:
        raise InputError(f"The run {record.folder} showed no output, so there is nothing to label.")

    def page(request: Request) -> Response:
        labels = read_labels(record)
        # Blind: the page is told neither the pack nor the auditor's verdict.
        items = [
            {
                "key": key,
                "label": labels.get(key, {}).get("label"),
                **{n: row[n] for n in ("prompt", "response", "text")},
            }
            for key, row in rows.items()
        ]
        return HTMLResponse(render_page("review", data=items), headers={"Cache-Control": "no-store"})

    def label(request: Request) -> Response:
        key, given = request.path_params["key"], request.path_params["label"]
        if key not in rows or given not in get_args(Label.__value__):
            return Response(status_code=404)
        save_label(record, rows[key], given)
        # Held back until the end, since a rate that moved would give the auditor's verdict away.
        return JSONResponse(corrected_rates(record) if rows.keys() <= read_labels(record).keys() else [])

    return Starlette(routes=[Route(path, page), Route(path + "{key}/{label}", label, methods=["POST"])])


def serve_review(record: RunRecord, size: int, port: int, announce: Callable[[str], None]) -> None:
    # A secret in the path keeps out other users of this machine, and other sites in the same browser.
    path = f"/{secrets.token_urlsafe(12)}/"
    app = review_app(record, size, path)
    with socket.create_server(("127.0.0.1", port)) as listener:
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}{path}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])
