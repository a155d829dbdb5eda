"""The models, checks and flagged turns of one optimization."""

from collections.abc import Sequence
from dataclasses import replace

from redraft.data import harvest
from redraft.errors import InputError
from redraft.evaluation.audit import load_auditor
from redraft.models import Model, load_model
from redraft.models.usage import Limits, Usage
from redraft.optimizer.plan import require_enough
from redraft.programs.packs import seed_pack
from redraft.progress import Progress
from redraft.rewriter import Rewriter
from redraft.settings import Settings
from redraft.turns import Turn


class Parts:
    def __init__(self, settings: Settings) -> None:
        self.rewriter = rewriter = Rewriter(seed_pack(settings), settings.concurrency)
        self.auditor = load_auditor(settings, rewriter.judge)
        reflection = [load_model(settings.reflection, settings.concurrency)] if settings.reflection else []
        self.reflection = next(iter(reflection), None)
        roles = {
            "rewriter": [rewriter.model],
            "reflection": reflection,
            "judge": rewriter.judge.models,
            "auditor": self.auditor.models,
            "router": rewriter.router.models,
        }
        self.models: dict[str, Model] = {role: model for role, models in roles.items() for model in models}
        self.limits = Limits(settings.max_cost, settings.max_minutes)
        for model in self.models.values():
            model.price = settings.prices.get(model.name, model.price)
            if model.price is None and settings.max_cost is not None:
                raise InputError(
                    f"--max-cost needs the price of '{model.name}'. Add it to redraft.toml, in dollars for a million "
                    f'input and output tokens: prices = {{ "{model.name}" = [0.1, 0.4] }}'
                )
            model.limits = self.limits
            # A search that went on without some verdicts would pick another winner.
            model.raises_on_outage = True

    def check(self) -> None:
        for role in ("rewriter", "reflection", "router"):
            if role in self.models:
                self.models[role].check()
        self.rewriter.judge.check()
        self.auditor.check()

    @property
    def usage(self) -> dict[str, Usage]:
        return {role: replace(model.usage) for role, model in self.models.items()}


class Flagged:
    def __init__(self, turns: Sequence[Turn], parts: Parts, progress: Progress) -> None:
        harvested = harvest(turns, parts.rewriter.filter, progress)
        require_enough(harvested.turns)
        self.counts = harvested.counts
        # What the search may see: the train and validation splits.
        self.known = [turn for turn in harvested.turns if turn.split != "test"]
        self.marks = {mark for turn in self.known for mark in turn.marks}
        # Two conversations in different splits can still ask the same thing.
        self.test = [turn for turn in harvested.turns if turn.split == "test" and self.marks.isdisjoint(turn.marks)]
        if not self.test:
            raise InputError("Every test turn repeats a prompt of the other splits. Add other prompts with --data.")
