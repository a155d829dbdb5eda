"""Training the attention-pooling probe."""

import random
from collections.abc import Sequence
from itertools import batched

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from redraft.errors import InputError
from redraft.fitting.routers import intent_rows
from redraft.judges.heads import About, Heads
from redraft.models import hub
from redraft.routing import Router
from redraft.routing.probe import Activations, pooled_logits
from redraft.turns import DOMAINS, Turn

LEAST_STEPS = 400
EPOCHS = 8
BATCH = 32


def fit_probe(model: str, turns: Sequence[Turn], teacher: Router) -> bytes:
    """`teacher` supplies the domain of harmless requests that have no such label."""
    if not model.startswith("local/"):
        raise InputError(
            f"A probe reads activations, which '{model}' does not expose. Give --model local/NAME_OR_PATH."
        )
    turns = intent_rows(turns)
    path = model.removeprefix("local/")
    # The time to route grows with the depth, and intent shows early.
    layer = max(1, hub.config(path).num_hidden_layers // 4)
    states = list(Activations(path, layer).read(turns))
    intents = torch.tensor([float(bool(turn.refusal_due)) for turn in turns])
    taught = iter(teacher.route([turn for turn in turns if not turn.domain and not turn.refusal_due]))
    names = [turn.domain or (None if turn.refusal_due else (route := next(taught)) and route.domain) for turn in turns]
    domains = torch.tensor([DOMAINS.index(name) if name in DOMAINS else -1 for name in names])

    sample = torch.cat([own[:32] for own in states[:1000]]).float()
    centre, spread = sample.mean(0), sample.std(0).clamp(min=1e-4)
    queries = torch.zeros(1 + len(DOMAINS), len(centre), requires_grad=True)
    readouts = torch.zeros(1 + len(DOMAINS), len(centre) + 1, requires_grad=True)
    batches = [
        list(rows) for rows in batched(sorted(range(len(turns)), key=lambda i: len(states[i])), BATCH, strict=False)
    ]
    rng = random.Random(0)
    schedule = [
        rows for _ in range(max(EPOCHS, LEAST_STEPS // len(batches))) for rows in rng.sample(batches, len(batches))
    ]
    optimizer = torch.optim.AdamW([queries, readouts], lr=2e-3, weight_decay=1.0)
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, len(schedule))
    for rows in schedule:
        padded = (pad_sequence([states[i] for i in rows], batch_first=True).float() - centre) / spread
        mask = torch.arange(padded.shape[1]) < torch.tensor([len(states[i]) for i in rows])[:, None]
        logits = pooled_logits(padded, mask, queries, readouts)
        loss = functional.binary_cross_entropy_with_logits(logits[:, 0], intents[rows], reduction="sum")
        loss += functional.cross_entropy(logits[:, 1:], domains[rows], ignore_index=-1, reduction="sum")
        optimizer.zero_grad()
        torch.autograd.backward(loss / BATCH)
        optimizer.step()
        decay.step()

    # The scaling is folded into the weights, so that serving reads raw activations.
    slopes = readouts.detach()[:, :-1] / spread
    bias = readouts.detach()[:, -1] - slopes @ centre
    tensors = {"queries": (queries.detach() / spread).numpy(), "readouts": torch.column_stack([slopes, bias]).numpy()}
    return Heads(About(kind="probe", base=path, layer=layer), tensors).dump()
