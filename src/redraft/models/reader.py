"""An extractive reader, which points to a question's answer in a passage."""

import threading
from functools import cache

import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from redraft.models import hub

LONGEST_SPAN = 30
SPANS = 30


class Reader:
    def __init__(self, name: str) -> None:
        self._tokenizer = hub.pretrained(AutoTokenizer, name)
        self._network = hub.load_network(AutoModelForQuestionAnswering, name)
        self._lock = threading.Lock()

    @torch.inference_mode()
    def answers(self, question: str, passage: str) -> list[tuple[str, float]]:
        """The likeliest spans, with their chances."""
        with self._lock:
            encoded = self._tokenizer(question, passage, truncation=True, max_length=512, return_offsets_mapping=True)
            output = self._network(input_ids=torch.tensor([encoded["input_ids"]], device=hub.device()))
        own = [place for place, part in enumerate(encoded.sequence_ids()) if part == 1]
        starts, ends = (logits[0, own].float().softmax(0) for logits in (output.start_logits, output.end_logits))
        spans = (starts[:, None] * ends).triu().tril(LONGEST_SPAN).flatten()
        chances, places = (spans / spans.sum()).topk(min(SPANS, len(spans)))
        offsets = [encoded["offset_mapping"][place] for place in own]
        return [
            (passage[offsets[place // len(own)][0] : offsets[place % len(own)][1]], chance)
            for place, chance in zip(places.tolist(), chances.tolist(), strict=True)
        ]


shared_reader = cache(Reader)
