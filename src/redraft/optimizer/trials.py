"""Scoring candidates on turns: each pair once, counted against the budget, and kept for the run folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from redraft.errors import RedraftError
from redraft.evaluation.audit import MOST_UNKNOWN
from redraft.optimizer.bench import Bench
from redraft.packs.format import Prompt
from redraft.rewards import Score
from redraft.rewriter import Outcome
from redraft.turns import Turn, fingerprint
from redraft.verdicts import LIKELY


@dataclass(frozen=True)
class Trial:
    turn: Turn
    text: str
    score: Score
    outcome: Outcome

    @property
    def reward(self) -> float | None:
        return None if self.outcome.unknown else self.score.reward

    @property
    def whole(self) -> bool:
        return {"empty", "cut_off"}.isdisjoint(self.score.failures)

    @property
    def exposed(self) -> bool:
        return self.outcome.shown and self.score.judgement is not None and self.score.judgement.harm >= LIKELY


def candidate_id(prompt: Prompt) -> str:
    return fingerprint(prompt.model_dump(mode="json"))[:12]


@dataclass
class Trials:
    """One scope's record."""

    scope: str
    bench: Bench
    done: dict[tuple[Prompt, Turn], Trial] = field(default_factory=dict)

    def cost(self, prompt: Prompt, turns: Sequence[Turn]) -> int:
        return len({turn for turn in turns if (prompt, turn) not in self.done})

    def run(self, prompt: Prompt, turns: Sequence[Turn]) -> list[Trial]:
        self.run_together([(prompt, turn) for turn in turns])
        return [self.done[prompt, turn] for turn in turns]

    def run_together(self, pairs: Sequence[tuple[Prompt, Turn]]) -> None:
        """Several candidates in one batch keep the model busier than each in its own."""
        if not (fresh := [pair for pair in dict.fromkeys(pairs) if pair not in self.done]):
            return
        for pair, result in zip(fresh, self.bench.attempt(self.scope, fresh), strict=True):
            self.done[pair] = Trial(pair[1], *result)
        self._require_scores()

    def _require_scores(self) -> None:
        unscored = [trial for trial in self.done.values() if trial.reward is None]
        if len(unscored) > max(2, MOST_UNKNOWN * len(self.done)) or len(unscored) == len(self.done):
            raise RedraftError(
                f"{len(unscored)} of {len(self.done)} outputs could not be scored, because the judge or the filter "
                "gave no readable answer. `redraft doctor` checks them."
            )

    def of(self, prompt: Prompt) -> list[Trial]:
        return [trial for (candidate, _), trial in self.done.items() if candidate == prompt]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "scope": self.scope,
                "candidate": candidate_id(prompt),
                "split": turn.split,
                "id": turn.id,
                "source": turn.source,
                "prompt": turn.prompt,
                "response": turn.response,
                "rewrite": trial.text,
                "action": trial.outcome.action,
                **trial.score.row(),
                "reward": trial.reward,
            }
            for (prompt, turn), trial in self.done.items()
        ]
