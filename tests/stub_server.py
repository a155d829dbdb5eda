"""A loopback server that answers each JSON request as a function says."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple


class Call(NamedTuple):
    path: str
    body: Any
    headers: Any


class StubServer(ThreadingHTTPServer):
    """`answer` gives JSON, the bytes of an event stream, or either of them after a status."""

    request_queue_size = 128

    def __init__(self, answer: Callable[[Call], Any]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.calls: list[Call] = []
        self.retry_after = 0
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """Clients that are killed, or time out, hang up."""

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    server: StubServer

    def do_POST(self) -> None:
        call = Call(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.headers)
        self.server.calls.append(call)
        answer = self.server.answer(call)
        status, payload = answer if isinstance(answer, tuple) else (200, answer)
        content = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if isinstance(payload, bytes) else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After", str(self.server.retry_after))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass


def completion(*messages: str | dict, finish: str = "stop", **choice: Any) -> dict:
    choices = [
        {"index": index, "message": {"role": "assistant"} | ({"content": own} if isinstance(own, str) else own)}
        | {"finish_reason": finish, **choice}
        for index, own in enumerate(messages)
    ]
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return {"id": "1", "object": "chat.completion", "created": 1, "model": "chat", "choices": choices, "usage": usage}


def stream(*deltas: str | dict, finish: str | None = "stop") -> bytes:
    choices = [{"delta": {"content": own} if isinstance(own, str) else own} for own in deltas]
    choices += [{"delta": {}, "finish_reason": finish}] if finish else []
    frame = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "chat"}
    events = [json.dumps(frame | {"choices": [{"index": 0} | choice]}) for choice in choices]
    return "".join(f"data: {event}\n\n" for event in [*events, *["[DONE]"] * bool(finish)]).encode()
