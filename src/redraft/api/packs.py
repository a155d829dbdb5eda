"""Using, checking, promoting and exporting packs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from redraft.packs.versions import promote, rollback
from redraft.programs.packs import open_pack
from redraft.rewriter import Rewriter
from redraft.settings import load_settings

if TYPE_CHECKING:
    from redraft.rewriter.behaviour import Verification

__all__ = ["export", "load", "promote", "rollback", "verify"]


def load(pack: str | Path | None = None, **settings: Any) -> Rewriter:
    """A pack, ready to serve: `load("default")(prompt, response).text`, or `await ….acall(…)`. It stores no text."""
    resolved = load_settings(**settings)
    return Rewriter(open_pack(pack, resolved), resolved.concurrency, use="live")


def verify(pack: str | Path, **settings: Any) -> Verification:
    """Check a pack's files, and that its filter and model still behave as they did. No cached answer is used."""
    from redraft.rewriter.behaviour import verify

    return verify(load(pack, **settings))


def export(pack: str | Path, to: str, out: str | Path, *, data: str | Path | None = None, **settings: Any) -> list[str]:
    """Write a pack as `json`, `vllm`, `litellm` or `dspy`, and give the files. `data` fills vLLM's batch input."""
    from redraft.exports import export_pack

    return export_pack(str(pack), to, Path(out), data, load_settings(**settings))
