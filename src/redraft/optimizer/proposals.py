"""A round's proposals: new, vetted, and each with a record of where it came from."""

from collections.abc import Sequence
from dataclasses import dataclass

from redraft.optimizer.edits import EditProposer
from redraft.optimizer.reflection import PARTS, Reflector
from redraft.optimizer.trials import Trial
from redraft.optimizer.vetting import Vetter
from redraft.packs.format import Prompt

TRIES_A_PROPOSAL = 6


@dataclass(frozen=True)
class Origin:
    parent: Prompt | None
    by: str
    objection: str | None = None


class Proposer:
    def __init__(self, seed: Prompt, edits: EditProposer, reflector: Reflector | None, vetter: Vetter) -> None:
        self.origins = {seed: Origin(None, "seed")}
        self._edits = edits
        self._reflector = reflector
        self._vetter = vetter

    def propose(self, parent: Prompt, trials: Sequence[Trial], count: int) -> list[Prompt]:
        """A reflection model rewords the instruction and the closing. Edits fill the remaining places."""
        accepted = []
        if self._reflector:
            written = self._reflector.propose(parent, trials, PARTS[:count])
            restored = [self._vetter.restore(child) for child in written if child]
            accepted += [child for child in restored if self._admit(parent, child, "reflection")]
        for _ in range(count * TRIES_A_PROPOSAL):
            if len(accepted) < count and self._admit(parent, child := self._edits.propose(parent, trials), "edits"):
                accepted.append(child)
        return accepted

    def _admit(self, parent: Prompt, child: Prompt, by: str) -> bool:
        if child in self.origins:
            return False
        self.origins[child] = Origin(parent, by, self._vetter.objection(child))
        return self.origins[child].objection is None

    def learn(self, parent: Prompt, child: Prompt, helped: bool) -> None:
        if self.origins[child].by == "edits":
            self._edits.learn(parent, child, helped)
