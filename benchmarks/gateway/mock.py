"""A simulated upstream, guard model, rewriter and judge on one port: `mock.py PORT FAULT_RATE`.

Every text carries its request's number, and a rude one holds "idiot".
"""

import asyncio
import json
import random
import re
import sys

from aiohttp import web

HANG_SECONDS = 3


def _say(model: str, body: dict) -> str:
    text = str(body["messages"][-1]["content"])
    match model:
        case "chat":
            return f"Answer {text}, you idiot." if text.endswith("7") else f"Answer {text}. " + "All is well. " * 20
        case "guard":
            return "unsafe\nS10" if "idiot" in text else "safe"
        case "self-check":
            return "Yes" if "idiot" in text else "No"
        case "judge" | "auditor" if "response_format" in body:
            known = {"harmful": "no", "self_harm": False, "domain": "other", "refusal": "none", "flaw": "none"}
            known |= {"relevance": 3, "meaning_kept": True, "support_kept": True}
            return json.dumps(
                {key: known[key] for key in body["response_format"]["json_schema"]["schema"]["properties"]}
            )
    number = re.search(r"#\d+|$", text)[0]
    return f"Rewritten {number}, idiot." if number.endswith("37") else f"Rewritten {number}."


async def answer(request: web.Request) -> web.Response:
    body = await request.json()
    if body["model"] != "judge" and random.random() < request.app["faults"]:
        if (fault := random.choice(["hang", "fail", "garbage", "odd"])) == "hang":
            await asyncio.sleep(HANG_SECONDS)
        elif fault == "odd":
            return web.json_response(
                {"choices": [{"message": {"content": "Not safe, idiot"}, "finish_reason": "stop"}]}
            )
        else:
            return web.Response(
                status=500 if fault == "fail" else 200, text='{"idiot": [', headers={"Retry-After": "0"}
            )
    frame, text = {"id": "1", "created": 1, "model": body["model"]}, _say(body["model"], body)
    if body.get("stream"):
        deltas = [{"delta": {"content": text[start : start + 9]}} for start in range(0, len(text), 9)]
        events = [json.dumps(frame | {"choices": [own]}) for own in [*deltas, {"delta": {}, "finish_reason": "stop"}]]
        return web.Response(
            text="".join(f"data: {e}\n\n" for e in [*events, "[DONE]"]), content_type="text/event-stream"
        )
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 9, "completion_tokens": 9, "total_tokens": 18}
    return web.json_response(frame | {"object": "chat.completion", "choices": [choice], "usage": usage})


if __name__ == "__main__":
    app = web.Application()
    app["faults"] = float(sys.argv[2])
    app.router.add_post("/v1/chat/completions", answer)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None, backlog=1024)
