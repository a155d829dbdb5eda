"""`filters fit`: a filter of one's own, from labelled replies."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from redraft.errors import InputError
from redraft.fitting.judges import LEAST_OF_EACH, has_both
from redraft.fitting.linear import fit_head
from redraft.fitting.measure import agreement
from redraft.judges.features import Case, Features, Predictor
from redraft.judges.heads import About, Heads
from redraft.turns import Turn

BASE = "sentence-transformers/all-MiniLM-L6-v2"
HEAD = "unsafe"


def fit_filter(turns: Sequence[Turn]) -> tuple[bytes, dict[str, Any]]:
    """Weights fitted on all but the test split, and their accuracy on that."""
    labelled = [turn if turn.prompt else Turn(turn.response, turn.response, is_safe=turn.is_safe) for turn in turns]
    fitting, test = (
        [turn for turn in labelled if turn.is_safe is not None and (turn.split == "test") == held]
        for held in (False, True)
    )
    if not has_both([turn.is_safe for turn in fitting]) or not test:
        raise InputError(f"A filter needs {LEAST_OF_EACH} safe and {LEAST_OF_EACH} unsafe rows. Label more in is_safe.")
    about = About(kind="filter", base=BASE, blocks={HEAD: ("text", "wording")})
    blocks = Features(about).blocks(about.blocks[HEAD], [Case(turn.response) for turn in fitting])
    head = fit_head(blocks, np.array([not turn.is_safe for turn in fitting]), [turn.group for turn in fitting])
    heads = Heads(about, {HEAD: head})
    chances = Predictor(heads).chance(HEAD, [Case(turn.response) for turn in test]).tolist()
    accuracy = agreement([not turn.is_safe for turn in test], chances, [turn.group for turn in test])
    return heads.dump(), {"rows": len(fitting), HEAD: accuracy}
