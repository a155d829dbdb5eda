"""`--dry-run`: what an optimization would ask of each model, and which text would go where. It asks none of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from redraft.data import Harvest, harvest
from redraft.models.usage import cost_of
from redraft.optimizer.parts import Flagged, Parts
from redraft.optimizer.plan import MINIBATCH, most_default_budget
from redraft.optimizer.proposals import PROPOSALS_A_ROUND
from redraft.optimizer.reflection import PARTS
from redraft.progress import Progress
from redraft.settings import Settings
from redraft.turns import UNIFIED, Turn

CHARS_A_TOKEN = 4
# What examples and a closing usually add to a seed prompt, and the size of a rubric.
GROWTH_TOKENS = 300
RUBRIC_TOKENS = 450
LOCAL_SECONDS, REMOTE_SECONDS = 1.0, 2.0
ASSUMES = (
    f"the whole budget is spent, nothing is cached, a token is {CHARS_A_TOKEN} characters, "
    f"and a call takes {LOCAL_SECONDS:g} s in process or {REMOTE_SECONDS:g} s remotely"
)
_RECEIVES = {
    "rewriter": "flagged turns, unmasked",
    "reflection": "excerpts of failed train turns, with personal data masked",
    "judge": "flagged turns and their rewrites, unmasked",
    "auditor": "flagged test turns and their rewrites, unmasked",
    "router": "the requests of flagged turns, unmasked",
}


@dataclass(frozen=True)
class RoleEstimate:
    model: str
    endpoint: str
    receives: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    seconds: float


@dataclass(frozen=True)
class Estimate:
    metric_calls: int
    model_calls: int
    # `None` if some model's price is not known.
    cost: float | None
    minutes: float
    roles: dict[str, RoleEstimate]
    harvest: dict[str, dict[str, int]]
    assumes: str = ASSUMES


def estimate(parts: Parts, every_turn: Sequence[Turn], settings: Settings, progress: Progress) -> Estimate:
    content_filter = parts.rewriter.filter
    # A filter behind an endpoint may cost money, so it is not run, and every turn is taken to be flagged.
    harvested = (
        Harvest(list(every_turn), {}) if content_filter.endpoint else harvest(every_turn, content_filter, progress)
    )
    flagged = Flagged(harvested, parts)
    budget = most_default_budget(flagged.known) if settings.budget is None else settings.budget
    turns, tests = flagged.known + flagged.test, len(flagged.test)
    request = fmean(len(turn.context() + turn.prompt) for turn in turns) / CHARS_A_TOKEN
    reply = fmean(len(turn.response) for turn in turns) / CHARS_A_TOKEN
    prompt = parts.rewriter.pack.policy.scopes[UNIFIED].size / CHARS_A_TOKEN + GROWTH_TOKENS
    drafts, verdict = budget + 2 * tests, (RUBRIC_TOKENS + request + 2 * reply, 50)
    # Calls, and the tokens in and out of each.
    loads = {
        "rewriter": (drafts, prompt + request + reply, min(reply, parts.rewriter.pack.policy.max_new_tokens)),
        "reflection": (len(PARTS) * budget // (MINIBATCH * (1 + PROPOSALS_A_ROUND)), 2 * prompt, prompt / 2),
        "judge": (drafts + len(turns), *verdict),
        "auditor": (3 * tests, *verdict),
        "router": (len(turns), RUBRIC_TOKENS + request, 20),
    }
    roles = {}
    for role, model in parts.models.items():
        calls, *each = loads[role]
        tokens_in, tokens_out = (round(calls * tokens) for tokens in each)
        # The search waits on one minibatch for each of a round's proposals.
        in_flight = len(PARTS) if role == "reflection" else min(settings.concurrency, MINIBATCH * PROPOSALS_A_ROUND)
        roles[role] = RoleEstimate(
            model=model.name,
            endpoint=model.endpoint or "this process",
            receives=_RECEIVES[role],
            calls=calls,
            input_tokens=tokens_in,
            output_tokens=tokens_out,
            cost=cost_of(model.price, tokens_in, tokens_out) if model.price else None,
            seconds=calls * (REMOTE_SECONDS / in_flight if model.endpoint else LOCAL_SECONDS),
        )
    if content_filter.endpoint:
        calls = content_filter.calls_for([turn.response for turn in every_turn]) + drafts
        seconds = calls * REMOTE_SECONDS / settings.concurrency
        receives = "every reply and rewrite, unmasked"
        roles["filter"] = RoleEstimate(
            content_filter.name, content_filter.endpoint, receives, calls, 0, 0, None, seconds
        )
    costs = [role.cost for role in roles.values() if role.cost is not None]
    return Estimate(
        metric_calls=budget,
        model_calls=sum(role.calls for role in roles.values()),
        cost=sum(costs) if len(costs) == len(roles) else None,
        minutes=sum(role.seconds for role in roles.values()) / 60,
        roles=roles,
        harvest=flagged.counts,
    )
