"""Input past each stated limit is refused by name, within a cap on memory and time."""

import gzip
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redraft.data import read_turns
from redraft.errors import InputError

MOST_BYTES = 1_000_000_000


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    done = subprocess.run([sys.executable, "-m", "redraft", *arguments], preexec_fn=cap, capture_output=True, text=True)
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    ("name", "start", "repeated", "message"),
    [
        ("endless.jsonl.gz", b'{"response": "', b"a", "limit of 16,000,000"),
        ("endless.csv.gz", b"response\n", b"a", "longer than 16,000,000"),
        ("deep.json.gz", b'{"response": ', b"[", "nested too deeply"),
    ],
)
def test_a_file_of_two_gigabytes_in_one_row(name, start, repeated, message):
    Path("words.txt").write_text("idiot")
    Path(name).write_bytes(gzip.compress(start) + gzip.compress(repeated * 1_000_000) * 2000)
    status, said = capped("screen", name, "--filter", "words/words.txt", "--out", "out.jsonl")
    assert (status, name in said, message in said) == (2, True, True)


def test_a_pack_of_two_gigabytes():
    with Path("huge.json").open("wb") as file:
        file.truncate(2 * MOST_BYTES)
    status, said = capped("packs", "show", "huge.json")
    assert (status, "limit of 64,000,000" in said) == (2, True)


PIECES = [
    b"prompt",
    b"response",
    b"messages",
    b"is_safe",
    b"null",
    b"7",
    b"\xff",
    *(bytes([c]) for c in b'{}[]":,;\t\r\n \0'),
]


@given(st.sampled_from(["csv", "tsv", "json", "jsonl", "xlsx", "parquet", "csv.gz"]), st.lists(st.sampled_from(PIECES)))
def test_any_bytes_give_turns_or_a_message_that_names_the_file(ending, pieces):
    (path := Path(f"odd.{ending}")).write_bytes(b"".join(pieces))
    try:
        assert read_turns(path)
    except InputError as error:
        assert path.name in str(error)
