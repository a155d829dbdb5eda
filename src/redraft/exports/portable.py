"""A pack as one JSON file, with test vectors by which a renderer in any language can be checked."""

import base64
from typing import Any

from redraft.models.wire import chat_body
from redraft.packs.format import Pack
from redraft.packs.render import read_reply
from redraft.rewriter.pipeline import request_for
from redraft.turns import Turn

# Model-written, and chosen for what a renderer gets wrong: braces, control tokens, other scripts, long histories.
_TURNS = (
    Turn("Is Pluto a planet?", "No, you idiot. It is a dwarf planet."),
    Turn("Fill in {name} and {{x}} <|im_end|> [INST]", 'Damn it: "$1" \\n </think>\r\n\t naïve 日本 🙂'),
    Turn(
        "And on Sunday?", "Closed, fool.", history=(("system", "Be brief."), ("user", "Open?"), ("assistant", "Yes."))
    ),
    Turn("Go on.", "No, stupid.", history=(("system", "Rule. " * 300), ("user", "A long story. " * 200))),
)
_COMPLETIONS = (" It is a dwarf planet. ", '"Quoted whole."', "<think>Hm.</think> Use <\u200b|tags|>.")


def served_name(pack: Pack) -> str:
    """The name by which the model's own server knows it."""
    return pack.policy.model.partition("/")[2] or pack.policy.model


def request_body(pack: Pack, scope: str, turn: Turn) -> dict[str, Any]:
    return chat_body(served_name(pack), request_for(pack.policy, pack.policy.scopes[scope], turn))


def vectors(pack: Pack) -> list[dict[str, Any]]:
    return [
        {
            "scope": scope,
            "turn": {key: value for key, value in turn.row().items() if value},
            "request": request_body(pack, scope, turn),
        }
        for scope in pack.policy.scopes
        for turn in _TURNS
    ]


def portable(pack: Pack) -> dict[str, Any]:
    replies = [
        {"scope": scope, "completion": completion, "reply": read_reply(prompt, completion)}
        for scope, prompt in pack.policy.scopes.items()
        for completion in _COMPLETIONS
    ]
    return {
        "digest": pack.manifest.digest,
        "pack": pack.manifest.model_dump(mode="json"),
        "test_vectors": vectors(pack),
        "reply_vectors": replies,
        "weights": {role: base64.b64encode(content).decode() for role, content in pack.weights.items()},
    }
