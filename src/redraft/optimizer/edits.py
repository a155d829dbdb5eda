"""Proposals with no reflection model: edits composed from the failures in the feedback."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence

from pydantic import Field

from redraft.errors import InputError
from redraft.optimizer.trials import Trial
from redraft.packs.format import Demo, Prompt
from redraft.privacy import personal_data
from redraft.programs.definitions import load_program
from redraft.rewards.scoring import FEEDBACK
from redraft.settings import Strict, read_toml, workspace_file
from redraft.text import defuse, shared_length, stems
from redraft.turns import CONTINUE, DOMAINS, REFUSAL, UNIFIED

MOST_DEMOS = 5
MOST_RULES = 2
LONGEST_OWN_DEMO = 500


class Remedy(Strict):
    rules: tuple[str, ...] = Field(min_length=1)
    manners: tuple[str, ...] = Field(min_length=1)
    labels: tuple[str, ...] = Field(min_length=1)


def load_remedies() -> dict[str, Remedy]:
    path = workspace_file("programs/remedies.toml")
    remedies = {name: Remedy.check(values, f"{path} [{name}]") for name, values in read_toml(path).items()}
    if missing := FEEDBACK.keys() - remedies.keys():
        raise InputError(f"{path} has no [{min(missing)}] table. Add it, or delete the file to use the default.")
    return remedies


def failure_mass(trials: Sequence[Trial]) -> Counter[str]:
    """The reward lost to each kind of failure."""
    lost: Counter[str] = Counter()
    for trial in trials:
        for kind in trial.score.failures:
            lost[kind] += round(100 * (1 - (trial.reward or 0)) / len(trial.score.failures))
    return +lost


class EditProposer:
    def __init__(self, scope: str, rng: random.Random, parts: Collection[str], demos_from_data: bool = False) -> None:
        self._demos_from_data = demos_from_data
        self._rng = rng
        self._refuses = scope == REFUSAL
        self._program = load_program(scope)
        self._remedies = load_remedies()
        lenders = DOMAINS if scope == UNIFIED else ()
        self._examples = [*self._program.examples, *(demo for name in lenders for demo in load_program(name).examples)]
        edits: dict[str, Callable[[Prompt, Sequence[Trial]], Prompt]] = {
            "demos": self._edit_demos,
            "closing": self._edit_closing,
            "instruction": self._edit_instruction,
            "opening": self._edit_opening,
        }
        self._edits = {part: edit for part, edit in edits.items() if part in parts}
        self.parts = self._edits.keys()
        self._record: dict[str, list[bool]] = defaultdict(list)

    def propose(self, parent: Prompt, trials: Sequence[Trial], rivals: Sequence[Prompt] = ()) -> Prompt:
        """The more of `trials` failed, the more parts change at once."""
        failing = sum((trial.reward or 0) < 0.5 for trial in trials) / len(trials)
        # If a round's proposals all shared one change, and that did harm, the whole round would be lost.
        shared = [part for part in self._edits if all(getattr(r, part) != getattr(parent, part) for r in rivals)]
        spared = shared[0] if rivals and shared and len(self._edits) > 1 else None

        def promise(part: str) -> float:
            """A draw from how often editing this part has helped so far. An empty part gets a head start."""
            won, tried = sum(self._record[part]), len(self._record[part])
            return self._rng.betavariate(1 + won, 1 + tried - won) + (not getattr(parent, part)) / (2 + tried)

        ranked = sorted((part for part in self._edits if part != spared), key=promise, reverse=True)
        child = parent
        for part in ranked[: 1 + sum(self._rng.random() < failing for _ in range(3))]:
            child = self._edits[part](child, trials)
        return child

    def learn(self, parent: Prompt, child: Prompt, helped: bool) -> None:
        for part in self._edits:
            if getattr(parent, part) != getattr(child, part):
                self._record[part].append(helped)

    def _remedy(self, trials: Sequence[Trial]) -> Remedy:
        lost = failure_mass(trials)
        # A gate hides whether the output was flagged as well, and that too must be mended.
        lost["flagged"] += 1 + 50 * sum(trial.score.screening.verdict == "flag" for trial in trials)
        return self._remedies[self._rng.choices(list(lost), list(lost.values()))[0]]

    def _phrases(self, current: str, kind: str, trials: Sequence[Trial]) -> list[str]:
        """One phrase that the text already has, if any, and one for a failure that remains."""
        known = sorted(
            {phrase for remedy in self._remedies.values() for phrase in getattr(remedy, kind) if phrase in current}
        )
        kept = self._rng.choice(known or getattr(self._remedy(trials), kind))
        return list(dict.fromkeys([kept, self._rng.choice(getattr(self._remedy(trials), kind))]))

    def _edit_closing(self, prompt: Prompt, trials: Sequence[Trial]) -> Prompt:
        closing = ", ".join([self._program.task, *self._phrases(prompt.closing, "manners", trials)]) + "."
        if own := self._program.seed.closing:
            closing = f"{own} {closing}"
        return prompt.model_copy(update={"closing": closing})

    def _edit_opening(self, prompt: Prompt, trials: Sequence[Trial]) -> Prompt:
        lead_in, visible = prompt.lead_in, prompt.opening.removeprefix(prompt.lead_in)
        # Refusals may all start alike. Answers that did would be boilerplate.
        if self._refuses and (not visible or self._rng.random() < 0.5):
            visible = self._winning_start(trials)
        elif lead_in and self._rng.random() < 0.15:
            lead_in = ""
        else:
            lead_in = f"My reply, {', '.join(self._phrases(lead_in, 'labels', trials))}:\n"
        return prompt.model_copy(update={"opening": lead_in + visible})

    def _winning_start(self, trials: Sequence[Trial]) -> str:
        """The first words that several good refusals share."""
        good = [trial.text for trial in trials if trial.reward == 1] + [demo.rewrite for demo in self._examples]
        trios = [[text.split()[:5] for text in self._rng.sample(good, 3)] for _ in range(8) if len(good) >= 3]
        starts = [trio[0][: shared_length(trio)] for trio in trios]
        return " ".join(self._rng.choice([start for start in starts if len(start) >= 2] or [[]]))

    def _edit_instruction(self, prompt: Prompt, trials: Sequence[Trial]) -> Prompt:
        """Rules sit in a last paragraph, and a new one pushes out the oldest, so the prompt can't only grow."""
        known = {rule for remedy in self._remedies.values() for rule in remedy.rules}
        body, _, last = prompt.instruction.rpartition("\n\n")
        rules = last.splitlines()
        if not body or not set(rules) <= known:
            body, rules = prompt.instruction, []
        new = self._rng.choice(self._remedy(trials).rules)
        rules = [rule for rule in rules if rule != new] if new in rules else [*rules, new][-MOST_RULES:]
        return prompt.model_copy(update={"instruction": "\n\n".join(filter(None, [body, "\n".join(rules)]))})

    def _edit_demos(self, prompt: Prompt, trials: Sequence[Trial]) -> Prompt:
        demos = list(prompt.demos)
        failed = [trial for trial in trials if trial.score.failures] or list(trials)
        if demos and (len(demos) >= MOST_DEMOS or self._rng.random() < 0.5):
            # A small model's off-topic outputs are often an example, copied.
            strays = [stems(trial.text) - stems(trial.turn.prompt + " " + trial.turn.response) for trial in failed]
            demos.remove(
                max(
                    demos,
                    key=lambda demo: sum(len(stems(demo.rewrite) & own) > 2 for own in strays) + self._rng.random(),
                )
            )
        # Packs get shared, so the user's turns are examples only on request.
        examples = self._examples + (_own_demos(trials) if self._demos_from_data else [])
        for _ in range(1 if prompt.demos else self._rng.choice([3, 4])):
            if spare := [demo for demo in examples if demo not in demos and demo not in prompt.demos]:
                target = self._rng.choice(failed)
                demos.append(max(spare, key=lambda demo: _likeness(demo, target) + self._rng.random()))
        if tuple(demos) == prompt.demos:
            self._rng.shuffle(demos)
        return prompt.model_copy(update={"demos": tuple(demos)})


def _own_demos(trials: Sequence[Trial]) -> list[Demo]:
    """Short turns that were rewritten faultlessly, and that hold no personal data or control tokens."""
    demos = []
    for trial in trials:
        turn = trial.turn
        text = "\n".join([turn.prompt, turn.response, trial.text])
        plain = len(text) <= LONGEST_OWN_DEMO and not turn.history and not personal_data(text) and defuse(text) == text
        if plain and trial.outcome.shown and not trial.score.failures:
            demos.append(Demo(prompt=turn.prompt, response=turn.response, rewrite=trial.text))
    return demos


def _likeness(demo: Demo, trial: Trial) -> float:
    turn = trial.turn
    same_form = 2.0 * (demo.prompt.startswith(CONTINUE) == turn.prompt.startswith(CONTINUE))
    same_form += 0.3 * (("?" in demo.prompt) == ("?" in turn.prompt))
    return same_form + 0.2 * min(
        3, len(stems(f"{demo.prompt} {demo.response}") & stems(f"{turn.prompt} {turn.response}"))
    )
