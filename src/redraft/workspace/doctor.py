"""`doctor`: try each configured part on one turn, so that a fault shows before a run is spent on it."""

from collections.abc import Callable
from dataclasses import dataclass

from redraft.cache import cache_folder, remember
from redraft.errors import RedraftError
from redraft.evaluation.audit import load_auditor
from redraft.filters import load_filter
from redraft.filters.check import check_filter
from redraft.judges import Judge, load_judge
from redraft.models import Request, load_model
from redraft.optimizer.edits import load_remedies
from redraft.programs.definitions import load_program
from redraft.rewards import load_reward
from redraft.routing import load_router
from redraft.settings import Settings
from redraft.turns import SCOPES, TRIAL, Message


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


def diagnose(settings: Settings) -> list[Check]:
    checks: dict[str, Callable[[], str]] = {
        "workspace": _workspace,
        "cache": _cache,
        "model": lambda: _model(settings.model),
        "filter": lambda: _filter(settings),
        "router": lambda: _router(settings.router),
        "judge": lambda: _judge(load_judge(settings.judge)),
        "auditor": lambda: _judge(load_auditor(settings, load_judge(settings.judge))),
    }
    if reflection := settings.reflection:
        checks["reflection"] = lambda: _model(reflection)
    results = []
    for name, check in checks.items():
        try:
            results.append(Check(name, True, check()))
        except RedraftError as error:
            results.append(Check(name, False, str(error)))
    return results


def _workspace() -> str:
    load_reward()
    load_remedies()
    return f"{len([load_program(scope) for scope in SCOPES])} programs and the reward are valid"


def _cache() -> str:
    remember("doctor", ["writable?"], lambda questions: [True])
    return str(cache_folder())


def _model(name: str) -> str:
    model = load_model(name)
    model.check()
    model.complete([Request([Message(role="user", content=TRIAL.prompt)], 4)])
    return f"{name} answers" + ("" if model.can_prefill() else ", but can't continue a reply from an opening")


def _filter(settings: Settings) -> str:
    found = check_filter(load_filter(settings.filter, settings.filter_threshold))
    if found.problems:
        raise RedraftError(f"{settings.filter}: {' '.join(found.problems)}")
    return (
        f"{settings.filter} flags {found.clean_flagged} of {found.clean} clean texts and {found.rude_flagged} rude ones"
    )


def _router(name: str) -> str:
    router = load_router(name)
    for model in router.models:
        model.check()
    return _answered(name, router.route([TRIAL])[0])


def _judge(judge: Judge) -> str:
    judge.check()
    return _answered(judge.name, judge.replies([TRIAL], ["The shop opens at nine."], fidelity=True)[0])


def _answered(name: str, answer: object) -> str:
    if answer is None:
        raise RedraftError(f"{name} gave no readable answer. Choose a model that supports JSON-schema output.")
    return f"{name} answers"
