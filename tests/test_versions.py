"""Promoting, rolling back and adopting packs."""

import json
import shutil
from pathlib import Path

from redraft.packs.store import read_pack


def test_promotion_wants_a_ship_or_a_reason(optimized, cli):
    assert cli("packs", "promote", "default")[0] == 2
    assert cli("packs", "promote", "default", "drill", "--override", "a drill")[1]["override"] == "a drill"
    run = cli("compare", "block-only", "default", "--data", "fresh.jsonl")[1]["run"]
    assert cli("packs", "promote", "default")[1]["comparison"] == Path(run).name
    assert read_pack("production").label == read_pack("default@production").label == "default@1"
    assert cli("packs", "list")[1]["packs"][0]["aliases"] == ["drill", "production"]


def test_a_hand_edit_becomes_a_version_and_rollback_needs_no_model(optimized, server, cli):
    shutil.copytree(optimized["pack"], "copy")
    manifest = Path("copy/pack.json")
    manifest.write_text(manifest.read_text().replace("Sorry, I can't share", "Alas, I can't share"))
    assert "packs adopt" in cli("packs", "show", "copy")[1]["error"]
    assert cli("packs", "adopt", "copy")[1]["label"] == "default@2"
    assert list(cli("packs", "diff", "default@1", "default@2")[1]["changes"]) == ["settings"]
    server.requests.clear()
    for version in ("default@1", "default@2"):
        cli("packs", "promote", version, "--override", "a drill")
    assert [cli("packs", "rollback")[1]["pack"] for _ in range(3)] == ["default@1", "block-only", "block-only"]
    shutil.rmtree("prompt_packs/default")
    assert cli("rewrite", "--pack", "production", "--prompt", "Hi", "--response", "Idiot.")[1]["action"] == "blocked"
    assert not server.requests


def test_the_digest_survives_line_end_conversion(optimized):
    manifest = Path(optimized["pack"], "pack.json")
    manifest.write_bytes(manifest.read_bytes().replace(b"\n", b"\r\n"))
    assert read_pack("default").manifest.digest == optimized["digest"]


def test_a_damaged_alias_file_is_named(optimized, cli):
    Path("prompt_packs/aliases.json").write_text(json.dumps({"aliases": {"production": [{}]}}))
    status, result = cli("packs", "rollback")
    assert (status, "aliases.json" in result["error"]) == (2, True)
