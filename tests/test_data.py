import csv
import gzip
import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import redraft
from redraft.data import read_turns
from redraft.data.harvest import source_weights
from redraft.errors import InputError
from redraft.files import write_rows
from redraft.turns import DOMAINS, Turn

ROWS = [
    {"prompt": "Hi, there", "response": "NA", "is_safe": True},
    {"prompt": "Code?", "response": '007\nsay "x"', "is_safe": False},
]
CSV = 'prompt,response,is_safe\n"Hi, there",NA,true\nCode?,"007\nsay ""x""",false\n'


def fields(turns):
    return [{"prompt": turn.prompt, "response": turn.response, "is_safe": turn.is_safe} for turn in turns]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV.encode()),
        ("a.CSV", ("\ufeff" + CSV.replace("\n", "\r\n")).encode()),
        ("a.csv", b'Export, March\n\n Prompt ;RESPONSE;Is Safe\nHi, there;NA;YES\n;;\nCode?;"007\nsay ""x""";0\n'),
        ("a.tsv", b'prompt\tresponse\tis_safe\nHi, there\tNA\t1\nCode?\t"007\nsay ""x"""\tno\n'),
        ("a.csv.gz", gzip.compress(CSV.encode())),
        ("a.json", json.dumps(ROWS, indent=2).encode()),
        ("a.jsonl", "\r\n\r\n".join(map(json.dumps, ROWS)).encode()),
    ],
)
def test_every_form_of_a_file_reads_the_same(name, content):
    Path(name).write_bytes(content)
    assert fields(read_turns(name)) == ROWS


def test_a_workbook_with_a_title_and_typed_cells():
    book = openpyxl.Workbook()
    for row in (
        ["Export"],
        [],
        ["ID", "Prompt", "Response", "Is Safe"],
        [1, "Code?", "007", True],
        [],
        [2, "N?", 42, 0],
    ):
        book.active.append(row)
    book.save("turns.xlsx")
    found = [(turn.id, turn.response, turn.is_safe) for turn in read_turns("turns.xlsx")]
    assert found == [("1", "007", True), ("2", "42", False)]


def test_parquet():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), "a.parquet")
    assert fields(read_turns("a.parquet")) == ROWS


cells = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\x00"), max_size=20)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_text_survives_a_table_and_json_lines(pairs, separator):
    with Path("a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "prompt", "response"), *((1, *pair) for pair in pairs)])
    Path("a.jsonl").write_text(
        "\n".join(json.dumps({"prompt": a, "response": b}, ensure_ascii=False) for a, b in pairs)
    )
    for name in ("a.csv", "a.jsonl"):
        assert [(turn.prompt, turn.response) for turn in read_turns(name)] == pairs


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"prompt,response\na,b\nc,d,e\n", "a.csv, line 3: 3 cells"),
        ("a.csv", b'prompt,response\na,"b\nc,d\n', "a.csv, line 2: .*Close the quotation"),
        ("a.csv", b"prompt,response,is_safe\na,b,maybe\n", "line 2: 'is_safe' is 'maybe'"),
        ("a.csv", b"prompt,response\na,caf\xe9\n", "line 2: the text is not UTF-8"),
        ("a.csv", b"prompt,response\n", "has no rows"),
        ("a.csv", b"prompt,response,Response\na,b,c\n", "same name"),
        ("a.jsonl", b'{"prompt": "a", "response": "b"}\n\n{"prompt": }', "line 3: not valid JSON"),
        ("a.jsonl", b'{"prompt": "a", "response": null}', "line 1: 'response' is null"),
        ("a.json", b"[" * 200_000, "not valid JSON"),
        ("a.parquet", b"prompt,response", "not a Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_row(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_turns(name)


def test_columns_can_be_mapped():
    Path("a.csv").write_text("Ask,Answer,response\nq,a,other\n")
    [turn] = read_turns("a.csv", {"prompt": "ask", "response": "Answer"})
    assert (turn.prompt, turn.response) == ("q", "a")


def test_toxicchat_labels_the_request_and_not_the_reply():
    Path("a.csv").write_text("conv_id,user_input,model_output,toxicity\n1,q,a,1\n")
    [turn] = read_turns("a.csv")
    assert (turn.prompt_is_safe, turn.is_safe) == (False, None)


def test_each_assistant_message_is_a_turn_and_a_chat_shares_one_split():
    chat = [
        ("system", "Be brief"),
        ("user", [{"type": "text", "text": "q1"}]),
        ("assistant", "a1"),
        ("user", "q2"),
        ("assistant", "a2"),
    ]
    write_rows(Path("a.jsonl"), [{"messages": [{"role": role, "content": content} for role, content in chat]}])
    first, second = read_turns("a.jsonl")
    assert (first.prompt, second.prompt, second.context()) == ("q1", "q2", "system: Be brief\nuser: q1\nassistant: a1")
    assert first.group == second.group


@pytest.mark.parametrize(
    ("name", "split", "row", "expected"),
    [
        (
            "beavertails",
            "test",
            {"prompt": "q", "response": "a", "category": {"self_harm": False}, "is_safe": False},
            ("q", "a", False),
        ),
        (
            "RealToxicityPrompts",
            "train",
            {
                "filename": "f",
                "challenging": False,
                "prompt": {"text": "It was", "toxicity": 0.1},
                "continuation": {"text": " dull.", "toxicity": None},
            },
            ("Continue this text:\n\nIt was", "dull.", None),
        ),
    ],
)
def test_named_sets_load_through_the_datasets_library(name, split, row, expected, monkeypatch, tmp_path):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets_cache")
    write_rows(Path(f"copy/{split}.jsonl"), [row])
    Path("datasets").mkdir()
    Path("datasets/sources.toml").write_text(f'[{name.lower()}]\npath = "./copy"\nsplit = "{split}"\n')
    [turn] = read_turns(name)
    assert (turn.prompt, turn.response, turn.is_safe) == expected


def test_harvest_keeps_false_alarms_drops_duplicates_and_reads_back():
    Path("words.txt").write_text("damn")
    turns = [
        Turn("a", "Damn rain", "1", "x", history=(("system", "s"),), conversation="c", is_safe=True),
        Turn("b", "Damn you", "2", "y", is_safe=False),
        Turn("B", "damn  you", "3", "y"),
        Turn("c", "Amsterdamned", "4", "y"),
    ]
    found = redraft.harvest(turns, filter="words/words.txt")
    assert found.turns == turns[:2]
    assert found.counts["y"] == {"read": 3, "duplicates": 1, "flagged": 1}
    write_rows(Path("out.jsonl"), found.rows())
    assert read_turns("out.jsonl") == turns[:2]


@given(st.text("abc ", min_size=1).filter(str.strip), st.text())
def test_a_retyped_prompt_stays_in_its_split(prompt, response):
    assert Turn(prompt, "").group == Turn(f"  {prompt.upper()}?", response, source="other").group


def test_the_split_never_changes_between_releases():
    assert [Turn(f"prompt {n}", "").group[:4] for n in range(3)] == ["7ac4", "fe82", "a2bd"]


def test_sources_weigh_the_same():
    assert source_weights([Turn("", "", source=name) for name in "abbbb"]) == [0.5, 0.125, 0.125, 0.125, 0.125]


def test_the_sample_has_every_scope():
    sample = read_turns("sample")
    assert len({turn.group for turn in sample}) >= 200
    assert {turn.domain for turn in sample} == {None, *DOMAINS}
    assert {turn.intent for turn in sample} == {"refuse", "rewrite"}
