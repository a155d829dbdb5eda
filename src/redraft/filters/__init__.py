"""Content filters, named `KIND/WHAT`."""

from redraft.errors import InputError
from redraft.filters.base import Filter

__all__ = ["Filter", "load_filter"]


def load_filter(name: str, threshold: float = 0.5) -> Filter:
    match name.partition("/"):
        case "words", _, path if path:
            from redraft.filters.word_list import WordListFilter

            return WordListFilter(name, threshold)
        case "local", _, path if path:
            from redraft.filters.classifier import ClassifierFilter

            return ClassifierFilter(name, threshold)
    raise InputError(f"Unknown filter '{name}'. Name one as local/NAME_OR_PATH or words/FILE.")
