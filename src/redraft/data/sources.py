"""Turns from files, from data sets by name, or from the caller."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redraft.data.layouts import Layout, column_name, label, text, turns_of
from redraft.data.tables import FORMATS, Records, read_records
from redraft.errors import InputError, RedraftError, needing
from redraft.settings import Strict, read_toml, workspace_file
from redraft.turns import Turn

type Data = str | Path | Iterable[str | Path | Turn | Row]

SAMPLE = "sample"


class Source(Strict):
    path: str
    split: str
    name: str | None = None


@dataclass(frozen=True)
class Row:
    """A turn with what its row adds for judging: a rewrite, and labels on the text to be judged."""

    turn: Turn
    rewrite: str | None = None
    refusal: bool | None = None
    relevant: bool | None = None

    @property
    def text(self) -> str:
        return self.turn.response if self.rewrite is None else self.rewrite


def read_turns(data: Data, columns: Mapping[str, str] | None = None) -> list[Turn]:
    return [row.turn for row in read_rows(data, columns)]


def read_rows(
    data: Data, columns: Mapping[str, str] | None = None, needs: Sequence[str] = ("prompt", "response")
) -> list[Row]:
    return list(stream_rows(data, columns, needs))


def stream_rows(data: Data, columns: Mapping[str, str] | None, needs: Sequence[str]) -> Iterator[Row]:
    layout = Layout(columns or {}, needs)
    items = [data] if isinstance(data, str | Path) else list(data)
    paths = {Path(item) for item in items if isinstance(item, str | Path)}
    for item in items:
        if isinstance(item, Turn | Row):
            yield item if isinstance(item, Row) else Row(item)
        elif isinstance(item, str | Path):
            yield from _read(str(item), _source_name(Path(item), paths), layout)
        else:
            raise InputError(f"Data must be paths or `redraft.Turn`s, not {type(item).__name__}.")


def _source_name(path: Path, among: set[Path]) -> str:
    """Folder and file, as in `beavertails/test`, when there are several: file names alone often say little."""
    depths = range(2 if len(among) > 1 else 1, len(path.parts) + 1)
    unique = next(
        (n for n in depths if sum(other.parts[-n:] == path.parts[-n:] for other in among) == 1), len(path.parts)
    )
    return "/".join(path.parts[-unique:])


def _read(reference: str, source: str, layout: Layout) -> Iterator[Row]:
    count = 0
    for count, (place, record) in enumerate(_records(reference, layout), 1):
        try:
            fields = layout.fields(record)
            rewrite = text(fields["rewrite"], "rewrite") if fields.get("rewrite") is not None else None
            for turn in turns_of(fields, source, str(count)):
                yield Row(turn, rewrite, label(fields, "refusal"), label(fields, "relevant"))
        except InputError as error:
            raise InputError(f"{reference}, {place}: {error}.") from None
    if not count:
        raise InputError(f"{reference} has no rows. Add rows with a prompt and a response.")


def _records(reference: str, layout: Layout) -> Records:
    if Path(reference).is_file():
        return read_records(Path(reference), layout.is_header)
    if reference == SAMPLE:
        return read_records(workspace_file("datasets/sample.jsonl"), layout.is_header)
    listing = workspace_file("datasets/sources.toml")
    sources = {name: Source.check(values, f"{listing} [{name}]") for name, values in read_toml(listing).items()}
    for name, source in sources.items():
        if column_name(reference).replace("_", "") in {
            column_name(known).replace("_", "") for known in (name, source.path)
        }:
            return _from_hub(source)
    raise InputError(
        f"No file '{reference}'. Give the path of a {FORMATS} file, or one of: {', '.join([SAMPLE, *sources])}."
    )


def _from_hub(source: Source) -> Records:
    with needing(f"The data set {source.path}"):
        import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    try:
        rows: Iterable[dict[str, Any]] = datasets.load_dataset(source.path, source.name, split=source.split)
    except Exception as error:  # its own errors, the hub's and the network's share no base
        raise RedraftError(
            f"Can't load the data set {source.path} ({str(error)[:200]}). Check the connection and "
            "datasets/sources.toml, or download it and give the file's path."
        ) from None
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))
