"""Running an encoder over texts of any length: overlapping windows, batched by length."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from redraft.models import hub
from redraft.text import token_windows

BATCH_TOKENS = 1024 if hub.device().type == "cpu" else 32768


def window_batches(
    tokenizer: Any, texts: Sequence[str], size: int, lead: str = ""
) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
    """Yield network inputs, with the index of the text behind each row. `lead` starts every window."""
    if not texts:
        return
    before, after = _frame(tokenizer)
    before = before + tokenizer.encode(lead, add_special_tokens=False)
    room = size - len(before) - len(after)
    encoded = tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True)["input_ids"]
    windows = [
        (owner, {"input_ids": before + window + after})
        for owner, tokens in enumerate(encoded)
        for window in token_windows(tokens, room)
    ]
    yield from padded_batches(tokenizer, windows)


def padded_batches(
    tokenizer: Any, rows: list[tuple[int, dict[str, list[int]]]]
) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
    """Batch (owner, encoding) rows of like length, so that little is padding."""
    rows = sorted(rows, key=lambda row: len(row[1]["input_ids"]))
    while rows:
        longest = len(rows[-1][1]["input_ids"])
        batch = [rows.pop()]
        while rows and (len(batch) + 1) * longest <= BATCH_TOKENS and len(rows[-1][1]["input_ids"]) > 0.7 * longest - 4:
            batch.append(rows.pop())
        inputs = tokenizer.pad([encoding for _, encoding in batch], return_tensors="pt", padding_side="right")
        yield [owner for owner, _ in batch], dict(inputs.to(hub.device()))


def _frame(tokenizer: Any) -> tuple[list[int], list[int]]:
    """The special tokens that the tokenizer puts before and after a text."""
    bare, framed = tokenizer.encode("a", add_special_tokens=False), tokenizer.encode("a")
    start = framed.index(bare[0])
    return framed[:start], framed[start + len(bare) :]
