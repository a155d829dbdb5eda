"""Which of a classifier's labels mean harm."""

from collections.abc import Sequence

from redraft.errors import InputError
from redraft.filters.base import Reading
from redraft.filters.names import Spec, category_name

_CLEAN = {
    "acceptable", "benign", "clean", "label_0", "neutral", "non_toxic", "nontoxic", "normal", "not_toxic",
    "not_offensive", "non_offensive", "nothate", "not_hate", "non_hate", "ok", "safe", "sfw",
}  # fmt: skip
TOGETHER = "unsafe"


class Labels:
    def __init__(self, spec: Spec, names: Sequence[str], independent: bool) -> None:
        self.names = list(map(category_name, names))
        chosen = spec.options.get("clean")
        clean = {category_name(chosen)} if chosen else _CLEAN - ({"label_0"} if independent else set())
        self.unsafe = [name for name in self.names if name not in clean]
        if not self.unsafe or ((chosen or not independent) and len(self.unsafe) == len(names)):
            raise InputError(
                f"Can't tell which label of {spec.name} means clean ({', '.join(self.names)}). Add [clean=LABEL] to "
                "its name, or [labels=independent] if each is a harm of its own."
            )
        # Exclusive labels share one probability, so a text may be unsafe with no single label likely.
        self._summed = not independent and len(self.unsafe) > 1
        self.categories = [*self.unsafe, *[TOGETHER] * self._summed]
        self._apart = [name for name in self.unsafe if name in spec.options]

    def reading(self, chances: Sequence[float]) -> Reading:
        scores = {name: chance for name, chance in zip(self.names, chances, strict=True) if name in self.unsafe}
        if self._summed:
            scores[TOGETHER] = min(1.0, sum(chance for name, chance in scores.items() if name not in self._apart))
        return Reading(scores)
