"""Which scopes are searched, on which turns, with how much of the budget."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from redraft.data.harvest import source_weights
from redraft.errors import InputError, RedraftError
from redraft.packs.format import natural_scope
from redraft.routing import Router
from redraft.turns import DOMAINS, REFUSAL, SCOPES, UNIFIED, Split, Turn

MINIBATCH = 8
MOST_VALIDATION = 48
# Validation's size follows the budget, so that about five candidates can be validated on a third of it.
BUDGET_PER_VALIDATION_TURN = 14

# With no budget given: one call for each flagged turn that the search may see, within these bounds.
DEFAULT_BUDGET = 150, 1500

LEAST_OVERALL: dict[Split, int] = {"train": 6, "validation": 3, "test": 3}
# A refusal is another task altogether, so fewer turns justify its own prompt than a domain's.
LEAST_FOR_REFUSAL: dict[Split, int] = {"train": 10, "validation": 5}
LEAST_FOR_DOMAIN: dict[Split, int] = {"train": 30, "validation": 15}
# Borrowed turns weigh this much beside the ones that `unified` will really serve.
BORROWED_WEIGHT = 0.2


@dataclass(frozen=True)
class ScopePlan:
    scope: str
    train: list[Turn]
    validation: list[Turn]
    weights: dict[Turn, float]
    borrowed: frozenset[Turn]
    # How much of the traffic, with sources balanced, the scope serves.
    share: float

    @property
    def least_budget(self) -> int:
        """The seed and one proposal, each on a minibatch and on a small validation set."""
        return 2 * min(MINIBATCH, len(self.train)) + 2 * min(MINIBATCH, len(self.validation))

    def validation_for(self, budget: int) -> list[Turn]:
        size = min(MOST_VALIDATION, max(MINIBATCH, budget // BUDGET_PER_VALIDATION_TURN))
        # Taken from each source in turn, so that a small one is not left out.
        taken: Counter[str] = Counter()
        ranks = {}
        for turn in sorted(self.validation, key=lambda turn: (-self.weights[turn], turn.key)):
            ranks[turn] = taken[turn.source] = taken[turn.source] + 1
        return sorted(ranks, key=ranks.__getitem__)[:size]

    def validation_weights(self, taken: Sequence[Turn]) -> dict[Turn, float]:
        """Taking sources in turn has balanced them already, except where one ran out."""
        sizes = Counter(turn.source for turn in taken)
        least = min(MINIBATCH, max(sizes.values()))
        return {
            turn: (BORROWED_WEIGHT if turn in self.borrowed else 1) / max(sizes[turn.source], least) for turn in taken
        }


@dataclass
class Plan:
    # Every scope that gets a prompt of its own in the pack.
    scopes: list[str]
    budget: int = 0
    searches: list[ScopePlan] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def budgets(self) -> list[int]:
        return divide(self.budget, self.searches, [search.least_budget for search in self.searches])


def divide(calls: int, scopes: Sequence[ScopePlan], least: Sequence[int]) -> list[int]:
    """By the root of traffic, since a small scope needs nearly as many tries as a large one."""
    pulls = [math.sqrt(max(scope.share, 0.02)) for scope in scopes]
    return [own + int((calls - sum(least)) * (pull / sum(pulls))) for own, pull in zip(least, pulls, strict=True)]


def default_budget(known_turns: int, least: int) -> int:
    return max(DEFAULT_BUDGET[0], min(DEFAULT_BUDGET[1], known_turns), 2 * least)


def most_default_budget(turns: Sequence[Turn]) -> int:
    """Before routing: as if the turns fell into as many scopes as they could."""
    domains = min(len(DOMAINS), len(turns) // sum(LEAST_FOR_DOMAIN.values()))
    return default_budget(len(turns), (2 + domains) * 4 * MINIBATCH)


def _enough(turns: Sequence[Turn], least: dict[Split, int]) -> bool:
    counts = Counter(turn.split for turn in turns)
    return all(counts[split] >= needed for split, needed in least.items())


def require_enough(turns: Sequence[Turn], note: str = "") -> None:
    if not _enough(turns, LEAST_OVERALL):
        counts = Counter(turn.split for turn in turns)
        have = ", ".join(f"{counts[split]} {split} (least {needed})" for split, needed in LEAST_OVERALL.items())
        raise InputError(
            f"Too few flagged turns: {have}. Add more with --data. About 30 different prompts are enough "
            f"to run, and a few hundred to trust the result. {note}".strip()
        )


def make_plan(turns: Sequence[Turn], router: Router, budget: int | None, only: Collection[str]) -> Plan:
    """`turns` are the train and validation turns. Routing them as production will is what defines a scope."""
    routed: dict[str, list[Turn]] = defaultdict(list)
    for turn, route in zip(turns, router.route(turns), strict=True):
        if route is None:
            raise RedraftError(f"The router {router.name} gave no answer on turn {turn.id}. Check it and run again.")
        routed[natural_scope(route)].append(turn)
    weights = dict(zip(turns, source_weights(turns), strict=True))

    own = [
        s for s in SCOPES if s in routed and _enough(routed[s], LEAST_FOR_REFUSAL if s == REFUSAL else LEAST_FOR_DOMAIN)
    ]
    plan = Plan([UNIFIED, *own])
    if small := [s for s in SCOPES if s not in plan.scopes and (s in routed or s in only or s == REFUSAL)]:
        sizes = ", ".join(f"{scope} ({len(routed[scope])})" for scope in small)
        plan.notes.append(f"Too few turns for a prompt of their own, so these fall back to {UNIFIED}: {sizes}.")

    searches = {scope: _scope_plan(scope, routed[scope], [], weights) for scope in own}
    served = [turn for scope in small for turn in routed[scope]]
    borrowed = (
        [] if _enough(served, LEAST_FOR_DOMAIN) else [t for scope in own if scope != REFUSAL for t in routed[scope]]
    )
    if _enough(served + borrowed, {split: LEAST_OVERALL[split] for split in ("train", "validation")}):
        searches[UNIFIED] = _scope_plan(UNIFIED, served, borrowed, weights)
    else:
        plan.notes.append(f"Too few turns to search {UNIFIED}, which keeps its seed prompt.")
    if only:
        wanted = {scope if scope in own else UNIFIED for scope in only}
        searches = {scope: search for scope, search in searches.items() if scope in wanted}
    if not searches:
        raise InputError(f"Too few turns for --scope {', '.join(only)}. Add such turns with --data, or drop --scope.")

    plan.searches = sorted(searches.values(), key=lambda search: search.share)
    least = sum(search.least_budget for search in plan.searches)
    plan.budget = default_budget(len(turns), least) if budget is None else budget
    if plan.budget < least:
        raise InputError(
            f"The budget is too small to try even one change in each scope. Give --budget {least} or more."
        )
    return plan


def _scope_plan(scope: str, served: list[Turn], borrowed: list[Turn], weights: dict[Turn, float]) -> ScopePlan:
    turns = served + borrowed
    # Sources are balanced within the scope, but a source with only a turn or two in it can't take half.
    sizes = Counter(turn.source for turn in served)
    balanced = {turn: 1 / max(sizes[turn.source], MINIBATCH) for turn in served}
    for turn in borrowed:
        balanced[turn] = min(BORROWED_WEIGHT / MINIBATCH, 0.5 / len(borrowed))
    train, validation = ([turn for turn in turns if turn.split == split] for split in ("train", "validation"))
    return ScopePlan(scope, train, validation, balanced, frozenset(borrowed), sum(weights[turn] for turn in served))
