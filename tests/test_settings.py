import subprocess
import sys
from pathlib import Path

import pytest

import redraft
from redraft.errors import InputError
from redraft.settings import load_settings


def test_flags_beat_the_file_which_beats_the_profile():
    Path("redraft.toml").write_text('profile = "production"\nbudget = 7\nseed = 3\n')
    settings = load_settings(seed=4, model=None)
    assert (settings.model, settings.budget, settings.seed) == ("hosted_vllm/Qwen/Qwen3-4B-Instruct-2507", 7, 4)


def test_a_misspelt_key_gets_a_suggestion():
    Path("redraft.toml").write_text("bugdet = 7")
    with pytest.raises(InputError, match="did you mean 'budget'"):
        load_settings()


def test_init_keeps_what_is_there():
    assert "programs/refusal.toml" in redraft.init("work")["created"]
    Path("work/redraft.toml").write_text("seed = 1")
    assert redraft.init("work")["created"] == []
    assert Path("work/redraft.toml").read_text() == "seed = 1"


def test_help_imports_nothing_heavy():
    code = "import sys, redraft.cli; print(sorted({'torch', 'pydantic', 'numpy', 'rich', 'dspy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_usage_error_is_json_too(cli):
    status, result = cli("harvest", "a.csv")
    assert status == 2
    assert "--out" in result["error"]
