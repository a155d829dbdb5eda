"""Each scope's definition, read from `programs/SCOPE.toml`."""

from pydantic import Field

from redraft.errors import InputError
from redraft.packs.format import Demo, Prompt
from redraft.settings import Strict, read_toml, workspace_file
from redraft.turns import DOMAINS, REFUSAL, Domain, Intent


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
        return Prompt(instruction=self.instruction, closing=self.closing, opening=self.opening)


def load_program(scope: str) -> Program:
    path = workspace_file(f"programs/{scope}.toml")
    program = Program.check(read_toml(path), path)
    intent, domain = "refuse" if scope == REFUSAL else "rewrite", scope if scope in DOMAINS else None
    if (program.intent, program.domain) != (intent, domain):
        raise InputError(f"{path} defines the scope {scope}: set its intent to {intent} and its domain to {domain}.")
    return program
