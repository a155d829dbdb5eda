"""Files as a stream of records, each with the place that an error message should name."""

import csv
import gzip
import io
import logging
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

from redraft.data.json_rows import MOST_ROW_CHARS, json_records
from redraft.errors import InputError, needing

type Records = Iterator[tuple[str, dict[str, Any]]]
type IsHeader = Callable[[list[str]], bool]

HEADER_WITHIN = 20
FORMATS = ".csv, .tsv, .xlsx, .json, .jsonl or .parquet"

csv.field_size_limit(MOST_ROW_CHARS)


def read_records(path: Path, is_header: IsHeader) -> Records:
    try:
        with needing(f"Reading {path}"):
            match (path.with_suffix("") if _zipped(path) else path).suffix.lower():
                case ".csv" | ".tsv":
                    yield from _delimited(path, is_header)
                case ".json" | ".jsonl" | ".ndjson":
                    with _text(path) as file:
                        yield from json_records(path, file)
                case ".xlsx" | ".xls" | ".ods":
                    yield from _workbook(path, is_header)
                case ".parquet":
                    yield from _parquet(path)
                case _:
                    raise InputError(f"Can't tell the format of {path} from its name. Save it as {FORMATS}.")
    except UnicodeDecodeError:
        with _text(path, errors="replace") as file:
            line = next((number for number, text in enumerate(file, 1) if "\ufffd" in text), 1)
        raise InputError(f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Can't read {path}: {error}. Check the file, or export it again.") from None


def _zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _text(path: Path, errors: str = "strict") -> IO[str]:
    opener: Callable[..., IO[str]] = gzip.open if _zipped(path) else open
    return opener(path, "rt", encoding="utf-8-sig", errors=errors, newline="")


def _parquet(path: Path) -> Records:
    import pyarrow
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(path, pre_buffer=False).iter_batches(2048)
        yield from ((f"row {n}", row) for n, row in enumerate((row for b in batches for row in b.to_pylist()), 1))
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a Parquet file ({error}). Export it again.") from None


def _workbook(path: Path, is_header: IsHeader) -> Records:
    """Every sheet that has the needed columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{path} is not a workbook ({error}). Save it again as .xlsx, with no password.") from None
    tables = {name: [list(map(_cell, row)) for row in rows] for name, rows in sheets.items() if rows}
    headers = {name: _header_row(rows, is_header) for name, rows in tables.items()}
    wanted = [name for name in tables if headers[name] is not None] or list(tables)[:1]
    for name, rows in tables.items():
        if name in wanted:
            places = ((f"sheet '{name}', row {number}", row) for number, row in enumerate(rows, 1))
            yield from _under_header(path, islice(places, headers[name], None), "Give its column a name")
        else:
            logging.getLogger(__name__).warning(
                "%s: the %d rows of the sheet '%s' lack the needed columns, and are not read.", path, len(rows), name
            )


def _cell(value: object) -> str:
    """A workbook stores every number as a float."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _header_row(rows: Iterable[list[str]], is_header: IsHeader) -> int | None:
    return next((above for above, cells in enumerate(islice(rows, HEADER_WITHIN)) if is_header(cells)), None)


def _find_header(start: str, is_header: IsHeader) -> tuple[str, int]:
    """The separator, and how many rows lie above the header: the first row that names the needed columns."""
    widths = {}
    for separator in ",\t;|":
        reader = csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)
        rows = list(islice(reader, HEADER_WITHIN))
        if (above := _header_row(rows, is_header)) is not None:
            return separator, above
        widths[separator] = len(rows[0]) if rows else 0
    return max(widths, key=widths.__getitem__), 0


def _delimited(path: Path, is_header: IsHeader) -> Records:
    with _text(path) as file:
        separator, above = _find_header(file.read(200_000), is_header)
    # Tab-separated exports often leave quotation marks as they are; spreadsheets quote as in CSV.
    literal = separator == "\t" and not _well_quoted(path)
    remedy = f"Put quotation marks round cells that hold {separator!r}"
    yield from _under_header(path, islice(_lines(path, separator, literal), above, None), remedy)


def _rows(path: Path, file: IO[str], **dialect: Any) -> Any:
    def bounded() -> Iterator[str]:
        for number, line in enumerate(iter(lambda: file.readline(MOST_ROW_CHARS), ""), 1):
            if len(line) == MOST_ROW_CHARS:
                raise InputError(f"{path}, line {number}: longer than {MOST_ROW_CHARS:,} characters. Split the row.")
            yield line

    return csv.reader(bounded(), strict=True, **dialect)


def _lines(path: Path, separator: str, literal: bool) -> Iterator[tuple[str, list[str]]]:
    line = 1
    with _text(path) as file:
        quoting = csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL
        reader = _rows(path, file, delimiter=separator, skipinitialspace=True, quoting=quoting)
        try:
            for cells in reader:
                yield f"line {line}", cells
                line = reader.line_num + 1
        except csv.Error as error:
            remedy = 'Close the quotation, and double any " inside it'
            raise InputError(f"{path}, line {line}: {error}. {remedy}.") from None


def _well_quoted(path: Path) -> bool:
    with _text(path) as file:
        try:
            return all(True for _ in _rows(path, file, delimiter="\t"))
        except csv.Error:
            return False


def _under_header(path: Path, rows: Iterator[tuple[str, list[str]]], remedy: str) -> Records:
    header = [name.strip() for name in next(rows, ("", []))[1]]
    if len(named := list(filter(None, header))) > len(set(named)):
        raise InputError(f"{path} has two columns named '{max(named, key=named.count)}'. Rename one.")
    for place, cells in rows:
        bare = [cell.strip() for cell in cells]
        if any(bare[len(header) :]):
            raise InputError(f"{path}, {place}: {len(cells)} cells under {len(header)} columns. {remedy}.")
        if any(bare) and bare != header:
            yield place, dict(zip(header, (cell.replace("\r\n", "\n") for cell in cells), strict=False))
