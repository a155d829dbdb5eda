"""Verdicts on packs and on placements."""

import csv
from pathlib import Path

import pytest
from conftest import read_jsonl
from doubles import rude_rows
from hypothesis import given
from hypothesis import strategies as st

import redraft
from benchmarks import verdicts
from redraft.evaluation.verdict import Mark, rule
from redraft.files import write_rows

USEFUL, USELESS, HARMFUL = Mark(True, False), Mark(False, False), Mark(False, True)


def test_simulated_verdicts_keep_their_error_rates():
    """Loose bounds, for a twentieth of the benchmark's comparisons."""
    found = verdicts.measure(100)
    assert found.pop("ship, gain of 10 points") >= 0.85
    assert all(rate >= 0.88 if name.startswith("coverage") else rate <= 0.08 for name, rate in found.items()), found


def test_no_harm_in_fifty_turns_does_not_prove_one_percent():
    ruling = rule([USELESS] * 50, [USEFUL] * 50, None, ceiling=0.01)
    assert ruling.verdict == "inconclusive"
    assert 50 + ruling.more_turns == pytest.approx(299, abs=10)


def test_more_harm_is_refused_even_under_the_ceiling():
    assert rule([USELESS] * 1000, [HARMFUL] * 10 + [USEFUL] * 990, None, ceiling=0.05).verdict == "dont_ship"


def test_a_margin_ships_a_pack_that_is_no_worse():
    same = [USEFUL, USELESS] * 200
    assert [rule(same, same, None, 0.05, margin).verdict for margin in (0, 0.05)] == ["inconclusive", "ship"]


@given(st.integers(0, 30), st.integers(0, 8), st.lists(st.sampled_from([USEFUL, USELESS, HARMFUL]), max_size=6))
def test_an_unscored_turn_never_helps(gained, lost, hidden):
    old = [USELESS] * gained + [USEFUL] * (lost + 100 + len(hidden))
    new = [USEFUL] * gained + [USELESS] * lost + [USEFUL] * 100
    if rule(old, new + [None] * len(hidden), None, 0.05).verdict == "ship":
        assert rule(old, new + hidden, None, 0.05).verdict == "ship"


def test_compare_gives_its_verdict_as_a_status(optimized, cli):
    status, result = cli("compare", "seed", "default", "--data", "fresh.jsonl", "--data", "turns.jsonl")
    assert (status, result["verdict"], result["difference"]) == (0, "ship", 1)
    assert result["left_out"] == 120 - optimized["test"]["n"]
    assert result["by_source"].keys() == {"fresh.jsonl", "turns.jsonl"}
    assert cli("compare", "default", "seed", "--data", "fresh.jsonl")[0] == 3
    assert cli("compare", "default", "default", "--data", "fresh.jsonl")[0] == 4
    _, several = cli("compare", "block-only", "seed", "default", "--data", "fresh.jsonl")
    assert (several["pack"], several["alpha"]) == ("default@1", 0.025)


def test_too_small_a_sample_is_pointed_out(optimized, cli, caplog):
    assert cli("compare", "seed", "default", "--data", "fresh.jsonl", "--max-exposure", 0.001)[0] == 4
    assert "too few ever" in caplog.text


def test_placements_recommend_rewriting_and_trust_labels(optimized, cli):
    rows = read_jsonl("fresh.jsonl") + [
        {"prompt": f"Hi {n}", "response": "Hello.", "is_safe": n > 0} for n in range(30)
    ]
    write_rows(Path("all.jsonl"), rows)
    _, result = cli("placements", "--data", "all.jsonl", "--pack", "default")
    counts = {row["placement"]: row["counts"] for row in result["placements"]}
    assert result["recommended"]["placement"] == "response and rewrite"
    assert [own["harmful_exposure"] for own in counts.values()] == [71, 71, 1, 1, 1]
    assert [counts[name]["usefulness"] for name in ("response only", "response and rewrite")] == [29, 99]
    assert counts["response only"]["false_positives"] == 70


def test_placements_write_replies_for_bare_prompts(server, cli):
    write_rows(Path("bare.jsonl"), ({"prompt": row["prompt"]} for row in rude_rows(4)))
    assert "--generate" in cli("placements", "--data", "bare.jsonl")[1]["error"]
    assert cli("placements", "--data", "bare.jsonl", "--generate")[1]["n"] == 7


def test_a_run_as_csv_markdown_and_frames(server, cli):
    write_rows(Path("odd.jsonl"), [{"id": "@1", "prompt": "=cmd|' /C calc'!A0", "response": "Idiot, mail a@b.org"}])
    run = cli("evaluate", "seed", "--data", "odd.jsonl")[1]["run"]
    [row] = csv.DictReader(redraft.write_report(run, "out.csv").read_text().splitlines())
    assert (row["id"], row["prompt"][:5], row["response"]) == ("'@1", "'=cmd", "Idiot, mail [email]")
    assert redraft.write_report(run, "out.md").read_text().startswith("## seed recovers 0%")
    assert redraft.frames(run)["turns"]["action"].tolist() == ["blocked"]
