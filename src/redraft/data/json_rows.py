"""JSON rows as a stream: one array, or objects one after another, whichever of the two endings a file has."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from redraft.errors import InputError

MOST_ROW_CHARS = 16_000_000
BLOCK_CHARS = 65_536
_SPACE = re.compile(r"\s*")


class _Reader:
    def __init__(self, path: Path, file: IO[str]) -> None:
        self._path, self._file = path, file
        self._decode = json.JSONDecoder().raw_decode
        self._text, self._at = "", 0
        self.line = 1

    def _more(self) -> bool:
        """Doubling keeps the time linear in a long row."""
        rest = self._text[self._at :]
        block = self._file.read(max(BLOCK_CHARS, len(rest)))
        self._text, self._at = rest + block, 0
        return bool(block)

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def peek(self) -> str:
        """The next mark after any space, or nothing at the end."""
        while True:
            self._move(gap.end() if (gap := _SPACE.match(self._text, self._at)) else self._at)
            if self._at < len(self._text) or not self._more():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self._path}, line {self.line}: not valid JSON ({cause}). Correct or remove that row.")

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # A fault far from the end of what was read is not for want of the rest.
                cut_short = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if cut_short and len(self._text) - self._at > MOST_ROW_CHARS:
                    raise self.fault(f"the row passes the limit of {MOST_ROW_CHARS:,} characters") from None
                if not (cut_short and self._more()):
                    raise self.fault(error.msg) from None
            except ValueError, RecursionError:
                raise self.fault("nested too deeply, or a number too long") from None
            else:
                self._move(end)
                return value


def json_records(path: Path, file: IO[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, row in _values(_Reader(path, file)):
        if not isinstance(row, dict):
            raise InputError(f'{path}, {place}: not an object. Write each row as {{"prompt": …, "response": …}}.')
        yield place, row


def _values(reader: _Reader) -> Iterator[tuple[str, Any]]:
    while reader.peek():
        if not reader.take("["):
            yield f"line {reader.line}", reader.value()
            continue
        count = 0
        while not reader.take("]"):
            if count and not reader.take(","):
                raise reader.fault("a ',' or the closing ']' is missing")
            count += 1
            yield f"row {count}", reader.value()
