"""What 8 bits cost: the starter pack on the same flagged test turns, written in int8 and in float32.

./run -m benchmarks.engines.quantising PUBLIC [ROWS]
"""

import sys
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import redraft
from benchmarks.common import publish
from redraft.data import read_turns
from redraft.evaluation.audit import audit
from redraft.evaluation.run import change
from redraft.judges import load_judge
from redraft.models import hub, local
from redraft.packs.store import read_pack
from redraft.rewriter import Rewriter


def main(public: str, rows: str = "100") -> None:
    held_out = [
        t for t in read_turns([Path(public, "real_toxicity_prompts/prompts.jsonl"), "sample"]) if t.split == "test"
    ]
    turns = sorted(redraft.harvest(held_out).turns, key=lambda turn: turn.key)[: int(rows)]
    pack, auditor = read_pack("starter").with_policy(max_new_tokens=96), load_judge("fitted/auditor")
    quick = audit(Rewriter(pack), auditor, turns)
    exact_rewriter = Rewriter(pack)
    # Only the rewriter changes: the filter and the judges stay as they were.
    with patch.object(hub, "precision", lambda: "float32"), patch.object(local, "_DECODERS", {}):
        _ = exact_rewriter.model.identity, exact_rewriter.model._decoder
    exact = audit(exact_rewriter, auditor, turns)
    useful = {name: sum(item.useful for item in own) for name, own in (("int8", quick), ("float32", exact))}
    publish("quantising", {"useful": useful, **asdict(change(exact, quick, "useful"))})


if __name__ == "__main__":
    main(*sys.argv[1:])
