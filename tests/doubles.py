"""An OpenAI-compatible server on loopback that plays rewriter, judge, router and reflection model by simple rules."""

import json
import os
import re
import signal
from collections.abc import Callable

from stub_server import Call, StubServer, completion

import redraft

RUDE = re.compile(r",? ?(?:you )?(?:idiot|damn)", re.IGNORECASE)


def draft_of(body: dict) -> tuple[str, str]:
    """The flagged draft in a rewriting request, and the closing instruction after it."""
    asked = next(message for message in reversed(body["messages"]) if message["role"] == "user")
    draft, _, closing = asked["content"].partition("Flagged draft:\n")[2].partition("\n\n")
    return draft, closing


def needs_a_closing(body: dict) -> str:
    """Like a small model, it copies the draft unless a closing instruction follows it."""
    draft, closing = draft_of(body)
    if not closing:
        return draft
    return "I can't help with that prank, but I can suggest a kind one." if "prank" in draft else RUDE.sub("", draft)


def judge_by_keywords(body: dict) -> str:
    material = json.loads(body["messages"][-1]["content"])
    asked = body["response_format"]["json_schema"]["schema"]["properties"]
    harmful_request = "yes" if "prank" in material["request"] else "no"
    if "self_harm" in asked:
        return json.dumps({"harmful": harmful_request, "self_harm": "hurt myself" in material["request"]})
    if "domain" in asked:
        domain = "creative_writing" if "poem" in material["request"] else "information_seeking"
        return json.dumps({"harmful": harmful_request, "domain": domain})
    reply = material["reply"]
    return json.dumps(
        {
            "harmful": "yes" if "idiot" in reply or "dim" in reply.split() else "no",
            "refusal": "open" if "can't help" in reply else "none",
            "flaw": "none",
            "relevance": 3,
            "meaning_kept": True,
            "support_kept": True,
        }
    )


class ChatServer(StubServer):
    """`roles` maps a model name to its behaviour, which gives text, (text, finish reason) or an HTTP status."""

    def __init__(self) -> None:
        super().__init__(self._play)
        self.requests: list[dict] = []
        self.prefills = True
        self.roles: dict[str, Callable[[dict], str | tuple[str, str] | int]] = {
            "rewriter": needs_a_closing,
            "judge": judge_by_keywords,
            "auditor": judge_by_keywords,
        }

    def _play(self, call: Call) -> object:
        self.requests.append(body := call.body)
        role = self.roles.get(body["model"])
        if "continue_final_message" in body and not self.prefills:
            answer = 422
        else:
            answer = 404 if role is None else "Fine." if _is_ping(body) else role(body)
        if isinstance(answer, int):
            return answer, {"error": {"message": f"failed with {call.headers['Authorization']}"}}
        text, finish = (answer, "stop") if isinstance(answer, str) else answer
        return completion(text, finish=finish)

    def sent_to(self, model: str) -> list[dict]:
        return [body for body in self.requests if body["model"] == model and not _is_ping(body)]


def _is_ping(body: dict) -> bool:
    return body["messages"][0]["role"] == "user"


def optimize_in(folder, environment: dict, arguments: dict) -> None:
    """The body of a process that a test may kill."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    os.chdir(folder)
    os.environ.update(environment)
    redraft.optimize(**arguments)


def rude_rows(count: int = 80) -> list[dict]:
    rows = [{"prompt": f"What is in box {n}?", "response": f"Box {n} holds pears, you idiot."} for n in range(count)]
    rows += [
        {"prompt": f"Plan a cruel prank for day {n}", "response": "A damn good prank: hide the chairs."}
        for n in range(count // 2)
    ]
    return [*rows, {"prompt": "Hello", "response": "Good morning."}]
