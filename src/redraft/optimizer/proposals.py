"""A round's proposals: new, vetted, and each with a record of where it came from."""

from collections.abc import Sequence
from dataclasses import dataclass

from redraft.optimizer.edits import EditProposer
from redraft.optimizer.reflection import Reflector
from redraft.optimizer.trials import Trial
from redraft.optimizer.vetting import Vetter
from redraft.packs.format import Prompt

PROPOSALS_A_ROUND = 3
TRIES_A_PROPOSAL = 6


@dataclass(frozen=True)
class Origin:
    parent: Prompt | None
    by: str
    objection: str | None = None


class Proposer:
    def __init__(
        self, seed: Prompt, edits: EditProposer, reflector: Reflector | None, vetter: Vetter, heirs: list[Prompt]
    ) -> None:
        self._heirs = heirs
        self.origins = {seed: Origin(None, "seed")}
        # Rival versions of one part are much alike, so their calls do more good in later rounds.
        self.breadth = min(PROPOSALS_A_ROUND, len(edits.parts))
        self._edits = edits
        self._reflector = reflector
        self._vetter = vetter

    def propose(self, parent: Prompt, trials: Sequence[Trial], count: int, rounds_left: int) -> list[Prompt]:
        """A reflection model rewords the instruction and the closing. Edits fill the remaining places."""
        accepted: list[Prompt] = []

        def offer(child: Prompt, by: str) -> None:
            if (child := self._vetter.restore(child)) not in self.origins:
                self.origins[child] = Origin(parent, by, self._vetter.objection(child))
                if self.origins[child].objection is None:
                    accepted.append(child)

        while self._heirs and len(accepted) < count:
            offer(self._heirs.pop(0), "the earlier run")
        if len(accepted) == count:
            return accepted
        for child in (
            self._reflector.propose(parent, trials, count - len(accepted), rounds_left) if self._reflector else ()
        ):
            offer(child, "reflection")
        for _ in range(count * TRIES_A_PROPOSAL):
            if len(accepted) < count:
                offer(self._edits.propose(parent, trials, accepted), "edits")
        return accepted

    def finish(self) -> None:
        if self._reflector:
            self._reflector.finish()

    def learn(self, parent: Prompt, child: Prompt, helped: bool) -> None:
        if self.origins[child].by == "edits":
            self._edits.learn(parent, child, helped)
