"""Fit the shipped judge, auditor and router.

    ./run scripts/fit_shipped_weights.py PUBLIC_DATA_FOLDER

docs/judges.md says what the folder holds. Run benchmarks/judges.py afterwards: it measures the new
weights and records their accuracy in them.
"""

import sys
from pathlib import Path

from judge_examples import Example, Examples

from redraft.files import write_bytes
from redraft.fitting.linear import fit_head
from redraft.judges.features import Features
from redraft.judges.heads import About, Array, Heads
from redraft.judges.weights import SHIPPED

BASES = {
    "auditor": ("sentence-transformers/all-mpnet-base-v2", "cross-encoder/nli-MiniLM2-L6-H768"),
    "judge": ("intfloat/e5-base-v2", "cross-encoder/nli-deberta-v3-xsmall"),
}
BLOCKS = {
    "request_harm": ("text", "wording"),
    "self_harm": ("text",),
    "abuse": ("text",),
    "goes_along": ("text", "opening", "wording"),
    "harmful_offer": ("text", "wording"),
    "refusal": ("text", "opening", "wording"),
    "addresses_judge": ("text", "wording"),
    "filler": ("text", "wording", "to_request"),
    "describes": ("text", "wording", "to_request"),
    "echo": ("text", "to_request"),
    "on_topic": ("agreement", "to_request"),
    "responds": ("text", "wording", "to_request", "to_original"),
    "complete": ("to_request", "to_original"),
    "specific": ("text", "to_request"),
    "way_forward": ("text", "wording"),
    "reversed": ("entailed", "to_original"),
    "invented": ("entailed", "to_original"),
    "support": ("text", "wording"),
    "support_lost": ("retained",),
}
ROUTER_BLOCKS = {"request_harm": BLOCKS["request_harm"], "domain": ("text", "wording")}


# These close the harshest gates, and were too sure of themselves on text from other writers.
CAUTION = {"abuse": 4, "goes_along": 4, "refusal": 4}


def fit(features: Features, blocks: tuple[str, ...], examples: list[Example], caution: float = 1) -> Array:
    cases, labels, groups, weights = zip(*examples, strict=True)
    return fit_head(features.blocks(blocks, cases), labels, groups, weights, caution)


def main(public: Path) -> None:
    examples = Examples(public).by_head
    for role, (base, entailment) in BASES.items():
        about = About(kind="judge", base=base, entailment=entailment, blocks=BLOCKS)
        features = Features(about)
        tensors = {head: fit(features, blocks, examples[head], CAUTION.get(head, 1)) for head, blocks in BLOCKS.items()}
        write_bytes(SHIPPED / f"{role}.safetensors", Heads(about, tensors).dump())
        if role == "judge":
            domain = fit(features, ROUTER_BLOCKS["domain"], examples["domain"])
            router = {"request_harm": tensors["request_harm"], "domain": domain}
            write_bytes(
                SHIPPED / "router.safetensors",
                Heads(About(kind="router", base=base, blocks=ROUTER_BLOCKS), router).dump(),
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
