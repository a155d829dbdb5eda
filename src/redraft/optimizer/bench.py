"""The models and checks that every scope's search shares."""

from collections.abc import Callable, Sequence

from redraft.errors import RedraftError
from redraft.models import Completion, Model, Request
from redraft.optimizer.desk import Desk, Stage
from redraft.packs.format import Prompt
from redraft.programs.modules import ScopeProgram
from redraft.rewards import Score, Scorer
from redraft.rewriter import Outcome, Rewriter
from redraft.turns import Turn


class Bench:
    def __init__(self, rewriter: Rewriter, scorer: Scorer, on_graded: Callable[[int], None]) -> None:
        self.rewriter = rewriter
        self.desk = Desk(waits_for_all=rewriter.model.endpoint is None, on_fault=rewriter.model.limits.halt)
        self._scorer = scorer
        self._on_graded = on_graded

    def attempt(self, scope: str, pairs: Sequence[tuple[Prompt, Turn]]) -> list[tuple[str, Score, Outcome]]:
        """For each pair: the text written, its score, and what serving would do with it."""
        model, policy = self.rewriter.model, self.rewriter.pack.policy
        programs = {prompt: ScopeProgram(scope, prompt, model, policy) for prompt in dict(pairs)}
        drafts = self._call(
            model, Stage.WRITE, ScopeProgram.write, [(programs[prompt], turn) for prompt, turn in pairs]
        )
        if failed := next((draft for draft in drafts if draft.finish == "error"), None):
            raise RedraftError(failed.text)
        cases = [(scope, turn, draft) for (_, turn), draft in zip(pairs, drafts, strict=True)]
        return list(self.desk.ask(Stage.GRADE, self._grade, cases))

    def reflect(self, model: Model, requests: Sequence[Request]) -> Sequence[Completion]:
        return self._call(model, Stage.REFLECT, model.generate, requests)

    def _call[T](
        self, model: Model, stage: Stage, work: Callable[[Sequence[T]], Sequence[Completion]], items: Sequence[T]
    ) -> Sequence[Completion]:
        """A search waits for an endpoint by itself, while the desk serves the others."""
        return work(items) if model.endpoint else self.desk.ask(stage, work, items)

    def _grade(self, cases: Sequence[tuple[str, Turn, Completion]]) -> list[tuple[str, Score, Outcome]]:
        scopes, turns, drafts = zip(*cases, strict=True)
        scores = self._scorer.score(turns, drafts)
        outcomes = self.rewriter.gate.decide(turns, scopes, drafts)
        self._on_graded(len(cases))
        return [(drafts[i].text, scores[i], outcomes[i]) for i in range(len(cases))]
