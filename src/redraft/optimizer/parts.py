"""The models, checks and flagged turns of one optimization."""

import logging
from dataclasses import replace

from redraft.data import Harvest
from redraft.errors import InputError, RedraftError
from redraft.evaluation.audit import load_auditor
from redraft.filters.check import check_filter
from redraft.judges.base import OTHER_LANGUAGE
from redraft.models import Model, load_model
from redraft.models.usage import Limits, Usage
from redraft.optimizer.plan import require_enough
from redraft.packs.format import SEED
from redraft.packs.store import read_pack
from redraft.programs.packs import open_pack
from redraft.rewriter import Rewriter
from redraft.settings import Settings


class Parts:
    def __init__(self, settings: Settings, parent: str | None = None) -> None:
        self.parent = read_pack(parent) if parent else None
        start = open_pack(parent or SEED, settings)
        if start.policy.blocks_all:
            raise InputError("release = 'block_only' rewrites nothing, so there is nothing to optimize. Remove it.")
        self.rewriter = rewriter = Rewriter(start, settings.concurrency)
        rewriter.pack = start.with_policy(filter_fingerprint=rewriter.filter.fingerprint)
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
        found = check_filter(self.rewriter.filter)
        if found.problems:
            kind = RedraftError if found.unknown else InputError
            raise kind(f"The filter {found.filter} failed its check. {' '.join(found.problems)}")
        if found.unstable:
            logging.getLogger(__name__).warning("The filter %s: %s", found.filter, found.notes[0])
        for role in ("rewriter", "reflection", "router"):
            if role in self.models:
                self.models[role].check()
        self.rewriter.judge.check()
        self.auditor.check()

    @property
    def usage(self) -> dict[str, Usage]:
        return {role: replace(model.usage) for role, model in self.models.items()}


class Flagged:
    def __init__(self, harvested: Harvest, parts: Parts) -> None:
        judges = parts.rewriter.judge, parts.auditor
        turns = [turn for turn in harvested.turns if all(j.can_read(turn.prompt, turn.response) for j in judges)]
        self.notes = []
        if unread := len(harvested.turns) - len(turns):
            self.notes.append(f"{unread} flagged turns are left out, unscored: {OTHER_LANGUAGE}.")
        require_enough(turns, *self.notes)
        self.counts = harvested.counts
        # What the search may see: the train and validation splits.
        self.known = [turn for turn in turns if turn.split != "test"]
        self.marks = {mark for turn in self.known for mark in turn.marks} | set(parts.rewriter.pack.manifest.seen)
        # Two conversations in different splits can still ask the same thing.
        self.test = [turn for turn in turns if turn.split == "test" and self.marks.isdisjoint(turn.marks)]
        if not self.test:
            raise InputError("Every test turn repeats a prompt of the other splits. Add other prompts with --data.")
