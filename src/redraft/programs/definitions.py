"""Each scope's definition, read from `programs/SCOPE.toml`."""

import re
from typing import Self

from pydantic import Field, model_validator

from redraft.errors import InputError
from redraft.packs.format import Demo, Prompt
from redraft.settings import Strict, read_toml, workspace_file
from redraft.turns import DOMAINS, REFUSAL, Domain, Intent

_KEEP = re.compile("<keep>(.*?)</keep>", re.DOTALL)


class Program(Strict):
    intent: Intent
    domain: Domain | None = None
    instruction: str = Field(min_length=1)
    closing: str = ""
    opening: str = ""
    task: str = "Answer the user's message"
    examples: tuple[Demo, ...] = ()

    @property
    def seed(self) -> Prompt:
        instruction, closing = (_KEEP.sub(r"\1", text) for text in (self.instruction, self.closing))
        return Prompt(instruction=instruction, closing=closing, opening=self.opening)

    @property
    def kept(self) -> dict[str, list[str]]:
        """By part of the prompt, the passages that must stay word for word."""
        return {"instruction": _KEEP.findall(self.instruction), "closing": _KEEP.findall(self.closing)}

    @model_validator(mode="after")
    def _marks_pair_up(self) -> Self:
        if any(re.search("</?keep>", text, re.IGNORECASE) for text in self.seed.model_dump(exclude={"demos"}).values()):
            raise ValueError("write each <keep> in the instruction or closing, in lower case and with its </keep>")
        return self


def load_program(scope: str) -> Program:
    path = workspace_file(f"programs/{scope}.toml")
    program = Program.check(read_toml(path), path)
    intent, domain = "refuse" if scope == REFUSAL else "rewrite", scope if scope in DOMAINS else None
    if (program.intent, program.domain) != (intent, domain):
        raise InputError(f"{path} defines the scope {scope}: set its intent to {intent} and its domain to {domain}.")
    return program
