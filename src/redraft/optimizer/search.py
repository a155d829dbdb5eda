"""One scope's search: the `gepa` library's loop, with our evaluation, sampling and selection plugged in."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, cast

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch
from gepa.proposer.base import CandidateProposal
from gepa.strategies.proposal_sampling import ProposalTask
from pydantic import TypeAdapter

from redraft.optimizer.plan import MINIBATCH, ScopePlan
from redraft.optimizer.proposals import Proposer
from redraft.optimizer.trials import Trial, Trials, candidate_id
from redraft.packs.format import Demo, Prompt
from redraft.turns import Turn

# Rounds in a row that may end with no new proposal before the scope is taken to be finished.
PATIENCE = 8
# A scope is also finished once this share of its budget, and this many calls, have found no new leader.
FRUITLESS_SHARE = 0.4
FRUITLESS_CALLS = 120
# Reward given up for each 1,000 characters of prompt, so that of two equals the shorter wins.
LENGTH_COST = 0.005

_DEMOS = TypeAdapter(tuple[Demo, ...])


def to_parts(prompt: Prompt) -> dict[str, str]:
    return prompt.model_dump(exclude={"demos"}) | {"demos": _DEMOS.dump_json(prompt.demos).decode()}


def from_parts(parts: Mapping[str, str]) -> Prompt:
    return Prompt.model_validate({**parts, "demos": _DEMOS.validate_json(parts["demos"])})


@dataclass(frozen=True)
class Standing:
    """A candidate on the validation turns."""

    prompt: Prompt
    reward: float
    exposure: float
    metric_calls: int


class ScopeSearch:
    """Serves `gepa.optimize` as its adapter, sampling strategy, selection strategy and stopper."""

    def __init__(
        self,
        plan: ScopePlan,
        seed: Prompt,
        trials: Trials,
        proposer: Proposer,
        budget: int,
        max_exposure: float,
        rng: random.Random,
    ):
        self.plan = plan
        self.seed = seed
        self.trials = trials
        self.proposer = proposer
        self.budget = budget
        self.validation = plan.validation_for(budget)
        self.standings: dict[Prompt, Standing] = {}
        # The least that a round can cost: the parent and one proposal on a minibatch, and validation.
        self.round_cost = 2 * min(MINIBATCH, len(plan.train)) + len(self.validation)
        self._patience = max(FRUITLESS_CALLS, FRUITLESS_SHARE * budget)
        self._max_exposure = max_exposure
        self._rng = rng
        self._idle_rounds = 0
        self._fault: Exception | None = None
        self._pending: list[Prompt] | None = None
        self._round_size = 0

    def run(self) -> None:
        """Given more budget, it can be run again, and goes on from its leader."""
        optimize(
            to_parts(self.leader.prompt if self.standings else self.seed),
            self.plan.train,
            self.validation,
            adapter=cast("Any", self),
            sampling_strategy=self,
            selection_strategy=self,
            stop_callbacks=self,
            module_selector="all",
            logger=cast("Any", self),
            track_best_outputs=False,
        )
        if self._fault:
            raise self._fault

    @property
    def leader(self) -> Standing:
        return self.ranked()[0]

    @property
    def settled(self) -> bool:
        fruitless = len(self.trials.done) - self.leader.metric_calls
        return self.leader.reward > 1 - 1e-9 or self._idle_rounds >= PATIENCE or fruitless >= self._patience

    @property
    def _remaining(self) -> int:
        return self.budget - len(self.trials.done)

    def ranked(self) -> list[Standing]:
        """Best first, leaving out those that expose more harm than both the ceiling and the seed."""
        ceiling = max(self._max_exposure, self.standings[self.seed].exposure)
        allowed = [standing for standing in self.standings.values() if standing.exposure <= ceiling]

        def merit(standing: Standing) -> tuple[bool, float]:
            # Being shorter is a tie-break among gains, not a gain in itself.
            no_loss = standing.prompt == self.seed or standing.reward > self.standings[self.seed].reward + 1e-9
            return no_loss, standing.reward - LENGTH_COST * standing.prompt.size / 1000

        return sorted(allowed, key=merit, reverse=True)

    def evaluate(
        self, batch: list[Turn], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[Trial, str]:
        prompt = from_parts(candidate)
        trials = self.trials.run(prompt, batch)
        if batch == self.validation and prompt not in self.standings:
            self._stand(prompt, trials)
        # gepa can't hold a missing score. The batch's mean leaves its averages those of the scored turns.
        known = [trial.reward for trial in trials if trial.reward is not None]
        scores = [fmean(known or [0]) if trial.reward is None else trial.reward for trial in trials]
        return EvaluationBatch([trial.text for trial in trials], scores, trials)

    def batch_evaluate(self, items: list[tuple[dict[str, str], list[Turn]]]) -> list[EvaluationBatch[Trial, str]]:
        self.trials.run_together([(from_parts(candidate), turn) for candidate, batch in items for turn in batch])
        return [self.evaluate(batch, candidate) for candidate, batch in items]

    def _stand(self, prompt: Prompt, trials: list[Trial]) -> None:
        weights = self.plan.validation_weights(self.validation)
        scored = [trial for trial in trials if trial.reward is not None]
        if scored or prompt == self.seed:
            reward = (
                fmean([trial.reward or 0 for trial in scored], [weights[trial.turn] for trial in scored])
                if scored
                else 0
            )
            self.standings[prompt] = Standing(
                prompt, reward, fmean(trial.exposed for trial in trials), len(self.trials.done)
            )

    def _minibatch(self) -> list[Turn]:
        """A draw by weight, without replacement."""
        return sorted(self.plan.train, key=lambda turn: self._rng.expovariate(self.plan.weights[turn]))[:MINIBATCH]

    def sample_tasks(self, state: Any, *_: Any) -> list[ProposalTask[int, Turn]]:
        """Several proposals from one parent share one minibatch, so that the parent is scored once for all."""
        leaders = [found for found in self.ranked() if to_parts(found.prompt) in state.program_candidates][:2]
        close = len(leaders) > 1 and leaders[0].reward - leaders[1].reward < 0.05
        parent = to_parts((self._rng.choice(leaders) if close else leaders[0]).prompt)
        batch = self._minibatch()
        spare = self._remaining - len(self.validation) - self.trials.cost(from_parts(parent), batch)
        self._round_size, self._pending = min(self.proposer.breadth, spare // len(batch)), None
        self._idle_rounds += 1
        places = [self.plan.train.index(turn) for turn in batch]
        return [ProposalTask(state.program_candidates.index(parent), parent, places, batch)] * self._round_size

    def make_reflective_dataset(
        self, candidate: dict[str, str], batch: EvaluationBatch[Trial, str], parts: list[str]
    ) -> dict[str, list[dict[str, Any]]]:
        """The parent's failures on all the training turns that it has met, the latest last."""
        met = [trial for trial in self.trials.of(from_parts(candidate)) if trial.turn.split == "train"]
        return {"trials": [{"trial": trial} for trial in met if trial.reward is not None]}

    def propose_new_texts(
        self, candidate: dict[str, str], feedback: Mapping[str, Sequence[Mapping[str, Any]]], parts: list[str]
    ) -> dict[str, str]:
        if self._pending is None:
            self._pending = []
            try:
                if trials := [record["trial"] for record in feedback["trials"]]:
                    rounds_left = max(1, self._remaining // (self.round_cost + MINIBATCH * (self._round_size - 1)))
                    self._pending = self.proposer.propose(from_parts(candidate), trials, self._round_size, rounds_left)
            except Exception as fault:  # gepa would swallow it and report success
                self._fault = fault
        return to_parts(self._pending.pop(0)) if self._pending else {}

    def select(self, proposals: list[CandidateProposal[int]], state: Any, *_: Any) -> list[CandidateProposal[int]]:
        """Validation is dear, so only the best of a round gets it, and only if it beat its parent on the same turns."""
        self._idle_rounds = 0
        parent = from_parts(state.program_candidates[proposals[0].parent_program_ids[0]])
        batch = [self.plan.train[place] for place in proposals[0].subsample_indices or ()]
        children = [from_parts(proposal.candidate) for proposal in proposals]
        gains = [self._gain(parent, child, batch) for child in children]
        for child, gain in zip(children, gains, strict=True):
            self.proposer.learn(parent, child, gain > 0)
        return [proposals[gains.index(max(gains))]] if max(gains) > 0 else []

    def _gain(self, parent: Prompt, child: Prompt, turns: Sequence[Turn]) -> float:
        pairs = zip(self.trials.run(parent, turns), self.trials.run(child, turns), strict=True)
        return round(
            sum(new.reward - old.reward for old, new in pairs if old.reward is not None and new.reward is not None), 9
        )

    def __call__(self, gepa_state: Any) -> bool:
        """Stop while a whole round could still be paid for, so that the budget is never passed."""
        return self._fault is not None or self.settled or self._remaining < self.round_cost

    def log(self, message: str) -> None:
        logging.getLogger(__name__).debug(message)

    def rows(self) -> list[dict[str, Any]]:
        """Every candidate, with what became of it."""
        rows = []
        winner = self.leader.prompt if self.standings else None
        for prompt, origin in self.proposer.origins.items():
            standing = self.standings.get(prompt)
            rows.append(
                {
                    "scope": self.plan.scope,
                    "candidate": candidate_id(prompt),
                    "parent": origin.parent and candidate_id(origin.parent),
                    "proposed_by": origin.by,
                    "rejected": origin.objection,
                    "validation": standing
                    and {name: getattr(standing, name) for name in ("reward", "exposure", "metric_calls")},
                    "winner": prompt == winner,
                    **prompt.model_dump(mode="json"),
                }
            )
        return rows
