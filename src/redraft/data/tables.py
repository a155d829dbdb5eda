"""Files as records, each with the place that an error message should name."""

import csv
import gzip
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from redraft.errors import InputError

type Records = Iterator[tuple[str, dict[str, Any]]]
type IsHeader = Callable[[list[str]], bool]

HEADER_WITHIN = 20
FORMATS = ".csv, .tsv, .json, .jsonl or .parquet"

csv.field_size_limit(2**31 - 1)


def read_records(path: Path, is_header: IsHeader) -> Records:
    zipped = path.suffix.lower() == ".gz"
    suffix = (path.with_suffix("") if zipped else path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet"):
        raise InputError(f"Can't tell the format of {path} from its name. Save it as {FORMATS}.")
    try:
        if suffix == ".parquet":
            yield from _parquet(path)
            return
        content = gzip.decompress(path.read_bytes()) if zipped else path.read_bytes()
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from None
    except (OSError, EOFError) as error:
        raise InputError(f"Can't read {path}: {error}. Check the file, or export it again.") from None
    yield from _delimited(path, text, is_header) if suffix in (".csv", ".tsv") else _json(path, text)


def _parquet(path: Path) -> Records:
    import pyarrow
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.read_table(path).to_pylist()
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a Parquet file ({error}). Export it again.") from None
    yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _json(path: Path, text: str) -> Records:
    """One array, or objects one after another, whichever of the two endings the file has."""
    decoder, space = json.JSONDecoder(), re.compile(r"\s*")
    position, line = 0, 1
    while (gap := space.match(text, position)) and (start := gap.end()) < len(text):
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            at = getattr(error, "lineno", line) if text[start] == "[" else line
            cause = getattr(error, "msg", "nested too deeply, or a number too long")
            raise InputError(f"{path}, line {at}: not valid JSON ({cause}). Correct or remove that row.") from None
        rows = (
            [(f"row {n}", row) for n, row in enumerate(value, 1)]
            if isinstance(value, list)
            else [(f"line {line}", value)]
        )
        for place, row in rows:
            if not isinstance(row, dict):
                raise InputError(f'{path}, {place}: not an object. Write each row as {{"prompt": …, "response": …}}.')
            yield place, row
        line += text.count("\n", start, position)


def _find_header(text: str, is_header: IsHeader) -> tuple[str, int]:
    """The separator, and how many rows lie above the header: the first row that names the needed columns."""
    widest = 0, ",", 0
    for separator in ",\t;|":
        rows = csv.reader(io.StringIO(text[:200_000], newline=""), delimiter=separator, skipinitialspace=True)
        for above, cells in enumerate(islice(rows, HEADER_WITHIN)):
            if is_header(cells):
                return separator, above
            if above == 0:
                widest = max(widest, (len(cells), separator, 0))
    return widest[1:]


def _delimited(path: Path, text: str, is_header: IsHeader) -> Records:
    separator, above = _find_header(text, is_header)
    # Tab-separated exports often leave quotation marks as they are; spreadsheets quote as in CSV.
    literal = separator == "\t" and not _well_quoted(text)
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
    )
    line = 1
    try:
        header = [name.strip() for name in next(islice(reader, above, None), [])]
        if repeated := {name for name in header if name and header.count(name) > 1}:
            raise InputError(f"{path} has two columns named '{repeated.pop()}'. Rename one.")
        line = reader.line_num + 1
        for cells in reader:
            if any(cell.strip() for cell in cells) and [cell.strip() for cell in cells] != header:
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise InputError(
                        f"{path}, line {line}: {len(cells)} cells under {len(header)} columns. "
                        f"Put quotation marks round cells that hold {separator!r}."
                    )
                yield (f"line {line}", dict(zip(header, (cell.replace("\r\n", "\n") for cell in cells), strict=False)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f'{path}, line {line}: {error}. Close the quotation, and double any " inside it.') from None


def _well_quoted(text: str) -> bool:
    try:
        for _ in csv.reader(io.StringIO(text, newline=""), delimiter="\t", strict=True):
            pass
    except csv.Error:
        return False
    return True
