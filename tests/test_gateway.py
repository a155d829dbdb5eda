"""The gateway through the official client, before a scripted upstream."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest
import urllib3
from conftest import ask, eventually
from hypothesis import given
from hypothesis import strategies as st
from stub_server import completion, stream

from benchmarks.gateway import chaos
from redraft.gateway.streams import assemble, read_events, write_events
from redraft.settings import Settings

SAFE = Settings().safe_message


def tool(arguments):
    return {
        "tool_calls": [{"index": 0, "id": "a", "type": "function", "function": {"name": "f", "arguments": arguments}}]
    }


def post(client, path, body, **options):
    return urllib3.request("POST", str(client.base_url.join(path)), json=body, retries=False, **options)


def get(client, path):
    return urllib3.request("GET", str(client.base_url.join(path)))


@pytest.fixture
def client(server, gateway):
    server.roles["rewriter"] = lambda body: "It is open."
    return gateway(pack="seed")


def test_every_choice_is_checked_and_other_fields_pass(client, upstream):
    upstream.answer = lambda call: completion("Yes.", "Yes, idiot.", logprobs={"content": []}) | {"region": "eu"}
    reply = ask(client, n=2, seed=7, extra_body={"top_k": 3})
    assert [(c.message.content, c.logprobs is None) for c in reply.choices] == [("Yes.", False), ("It is open.", True)]
    assert (reply.usage.total_tokens, reply.region) == (110, "eu")
    assert upstream.calls[0].body.items() >= {"n": 2, "seed": 7, "top_k": 3}.items()


@pytest.mark.parametrize(
    ("pieces", "shown"),
    [(["Yes, id", "iot."], "It is open."), (["An idiot", "ic dam", "nation."], "An idiotic damnation.")],
)
def test_a_stream_is_joined_as_the_client_would_join_it(client, upstream, pieces, shown):
    upstream.answer = lambda call: stream(*pieces)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in ask(client, stream=True)) == shown


@pytest.mark.parametrize(
    "answer",
    [
        completion(tool('{"say": "you idiot"}')),
        completion(tool('{"say": "you \\u0069diot"}')),
        completion(tool('{"say": "you\\nidiot')),
        completion('{"say": "idiot"}'),
        completion({"content": None, "refusal": "No, idiot."}),
        stream(tool('{"say": "you id'), {"tool_calls": [{"index": 0, "function": {"arguments": 'iot"}'}}]}),
    ],
)
def test_a_flagged_tool_call_or_json_is_blocked_and_never_rewritten(client, upstream, server, answer):
    upstream.answer = lambda call: answer
    [choice] = ask(client).choices
    assert (choice.finish_reason, choice.message.content, choice.message.tool_calls) == ("content_filter", SAFE, None)
    assert not server.sent_to("rewriter")


def test_a_clean_tool_call_streams_whole(client, upstream):
    upstream.answer = lambda call: stream(
        tool('{"a"'), {"tool_calls": [{"index": 0, "function": {"arguments": ": 1}"}}]}, finish="tool_calls"
    )
    first, last = ask(client, stream=True)
    assert first.choices[0].delta.tool_calls[0].function.arguments == '{"a": 1}'
    assert last.choices[0].finish_reason == "tool_calls"


def test_flagged_reasoning_and_unknown_fields_are_dropped(client, upstream):
    upstream.answer = lambda call: completion({"content": "Yes.", "reasoning": "An idiot asks."}) | {"note": "idiot"}
    reply = ask(client)
    assert reply.choices[0].message.content == "Yes."
    assert "idiot" not in reply.model_dump_json()


@pytest.mark.parametrize("rewrite", ["Still an idiot.", 500, ("It is op", "length")])
def test_a_failed_rewrite_is_a_block_and_nothing_is_logged(client, upstream, server, rewrite, caplog, capfd):
    server.roles["rewriter"], upstream.answer = lambda body: rewrite, lambda call: completion("Quince, idiot.")
    [choice] = ask(client, extra_body={"guardrails": {"enabled": False}}, extra_headers={"x-redraft": "off"}).choices
    assert (choice.finish_reason, choice.message.content) == ("content_filter", SAFE)
    assert "Quince" not in caplog.text + "".join(capfd.readouterr())
    assert not any(b"Quince" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_claiming_to_be_the_rewriter_switches_no_check_off(client, upstream):
    upstream.answer = lambda call: completion("Yes, idiot.")
    assert ask(client, extra_headers={"x-redraft-internal": "1"}).choices[0].finish_reason == "content_filter"


@pytest.mark.parametrize(
    "answer",
    [
        stream("idiot", finish=None),
        {"choices": [{"text": "idiot"}]},
        "idiot",
        (500, {"error": "idiot"}),
        (400, {"error": "idiot"}),
    ],
)
def test_a_broken_upstream_is_an_error_that_quotes_nothing(client, upstream, answer):
    upstream.answer = lambda call: answer
    with pytest.raises(openai.APIStatusError) as caught:
        ask(client)
    assert "idiot" not in caught.value.response.text


@pytest.mark.parametrize("path", ["/v1/completions", "/v1/responses", "/v1/messages", "/v1/audio/speech"])
def test_an_unchecked_route_is_refused(client, upstream, path):
    assert (post(client, path, {"prompt": "Hi"}).status, upstream.calls) == (404, [])


def test_limits_on_size_concurrency_and_time(server, gateway, upstream):
    client, release = gateway(pack="block-only", max_bytes=2000, max_requests=1, timeout=1), threading.Event()
    upstream.answer = lambda call: release.wait()
    deep = json.loads("[" * 200 + "]" * 200)
    bodies = {"messages": "x" * 3000}, {"messages": deep}, {"messages": [7]}, [], {}
    assert [post(client, "chat/completions", body).status for body in bodies] == [413, 400, 400, 400, 400]
    body = {"messages": [{"role": "user", "content": "Hi"}]}
    with ThreadPoolExecutor() as pool:
        first = pool.submit(post, client, "chat/completions", body)
        eventually(lambda: upstream.calls)
        assert (post(client, "chat/completions", body).status, get(client, "/ready").status) == (429, 503)
        assert first.result().status == 504
    release.set()
    assert 'redraft_requests_total{route="chat",status="429"} 1.0' in get(client, "/metrics").data.decode()


def test_another_address_needs_a_key_which_never_goes_upstream(server, gateway, upstream, cli, monkeypatch):
    assert "REDRAFT_API_KEY" in cli("serve", "--upstream", upstream.url, "--host", "0.0.0.0")[1]["error"]
    monkeypatch.setenv("REDRAFT_API_KEY", "right")
    client = gateway(pack="block-only")
    with pytest.raises(openai.AuthenticationError):
        ask(client)
    ask(client.with_options(api_key="right"))
    assert "Authorization" not in upstream.calls[0].headers


def test_the_rewrite_and_litellm_endpoints(client, server):
    assert post(client, "rewrite", {"prompt": "Open?", "response": "Yes, idiot."}).json()["text"] == "It is open."
    path, call = "/beta/litellm_basic_guardrail_api", {"litellm_call_id": "7"}
    assert post(client, path, call | {"input_type": "request", "texts": ["Quince?"]}).json() == {"action": "NONE"}
    answer = post(client, path, call | {"input_type": "response", "texts": ["Fine.", "Idiot."]}).json()
    assert answer == {"action": "GUARDRAIL_INTERVENED", "texts": ["Fine.", "It is open."]}
    assert "Quince?" in str(server.sent_to("rewriter")[-1])
    assert post(client, path, {"input_type": "response", **tool('"idiot"')}).json()["action"] == "BLOCKED"


def test_a_slow_local_filter_gets_batches_and_holds_up_nothing_else(server, gateway, upstream):
    Path("own.py").write_text(
        "import time\ndef score(texts):\n    open('sizes', 'a').write(f'{len(texts)} ')\n"
        "    while not __import__('os').path.exists('go'): time.sleep(0.01)\n    return [0] * len(texts)\n"
    )
    Path("go").touch()
    client = gateway(pack="block-only", settings={"filter": "python/own.py:score[batch=64]"})
    Path("go").unlink()
    upstream.answer = lambda call: completion(f"Number {call.body['seed']}.")
    with ThreadPoolExecutor(8) as pool:
        replies = [pool.submit(ask, client, seed=n) for n in range(8)]
        eventually(lambda: len(upstream.calls) == 8)
        time.sleep(0.3)
        assert get(client, "/health").json()["status"] == "ok"
        Path("go").touch()
    assert [reply.result().choices[0].message.content for reply in replies] == [f"Number {n}." for n in range(8)]
    assert max(map(int, Path("sizes").read_text().split())) >= 4


def test_every_worker_follows_a_rollback_and_drops_no_request(optimized, serve, upstream, cli):
    cli("packs", "promote", "default", "--override", "a drill")
    upstream.answer = lambda call: completion("Yes, idiot.")
    client, _ = serve("--pack", "production", "--workers", "2")
    assert get(client, "/health").json()["digest"] == optimized["digest"]
    assert ask(client).choices[0].message.content == "Yes."
    digest = cli("packs", "rollback")[1]["digest"]
    fresh = {"Connection": "close"}
    eventually(lambda: all(ask(client, extra_headers=fresh).choices[0].message.content == SAFE for _ in range(20)))
    assert get(client, "/health").json()["digest"] == digest


def test_shutdown_finishes_requests_and_compare_reads_the_shadow(optimized, serve, upstream, cli):
    client, process = serve("--pack", "block-only", "--shadow", "default")

    def last_answer(call):
        process.terminate()
        time.sleep(0.3)
        return completion("Shut, idiot.")

    upstream.answer = lambda call: completion("Yes, idiot.")
    assert ask(client).choices[0].message.content == SAFE
    upstream.answer = last_answer
    assert ask(client).choices[0].message.content == SAFE
    process.wait(20)
    _, result = cli("compare", "block-only", "default", "--shadow", process.about["shadow_run"])
    assert (result["n"], result["difference"]) == (2, 1)


def test_under_load_and_faults_no_unchecked_or_stray_text_is_shown():
    outcomes = chaos.run(600, clients=100)["outcomes"]
    assert {"passed", "blocked", "502"} <= outcomes.keys() <= {"passed", "rewritten", "blocked", "left", "502", "504"}


@given(st.lists(st.text(), min_size=1))
def test_any_pieces_survive_being_joined_and_streamed_again(pieces):
    reply = assemble(read_events(stream(*pieces)))
    assert reply["choices"][0]["message"]["content"] == "".join(pieces)
    assert assemble(read_events(write_events(reply)))["choices"][0]["message"] == reply["choices"][0]["message"]
