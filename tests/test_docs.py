"""The manual's commands, links and generated pages."""

import re
import shlex
from pathlib import Path

import click
import pytest

from redraft.cli import main
from redraft.runs import all_runs
from redraft.settings import DEFAULTS
from scripts import write_reference

PAGES = [*DEFAULTS.glob("*.md"), *DEFAULTS.glob("docs/*.md")]


def commands(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    return [shlex.split(line, comments=True) for line in re.findall(r"^(?:\./run )?redraft (.*)", blocks, re.MULTILINE)]


@pytest.mark.parametrize("guide", ["new-filter", "comparing", "production", "guard"])
def test_a_guides_commands_work(guide, optimized, cli):
    Path("new.txt").write_text("idiot\ndamn\nturnip\n")
    Path("policy.toml").write_text('admission.classifier = ""\nrelease.pack = "default"\ntraces.keep_text = true')
    # These two wait for clients, and have tests of their own.
    for words in (own for own in commands(DEFAULTS / f"docs/{guide}.md") if own[0] not in ("serve", "review")):
        status, result = cli(*(all_runs()[0] if word == "RUN" else word for word in words))
        assert status == 0, (words, result)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    for words in commands(page):
        command = main
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        command.make_context("redraft", words)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_generated_pages_are_current():
    assert all(path.read_text() == text for path, text in write_reference.pages().items())
