"""A Hugging Face classifier in this process, or ToxicChat's T5: `local/NAME_OR_PATH`."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer

from redraft.cache import remember
from redraft.errors import InputError
from redraft.filters.base import Filter, Reading
from redraft.filters.labels import Labels
from redraft.filters.names import Spec
from redraft.models import hub
from redraft.models.files import revision
from redraft.models.windows import window_batches

WINDOW = 512
# A quick score this near its threshold is worked out again in float32, so that the verdict is the model's own.
CLOSE_CALL = 0.08


class ClassifierFilter(Filter):
    options = ("clean", "labels")

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._path = spec.target
        config = hub.config(self._path)
        classifies = any(kind.endswith("SequenceClassification") for kind in config.architectures or ())
        self._is_t5 = config.model_type == "t5" and not classifies
        if not (classifies or self._is_t5):
            raise InputError(f"'{self._path}' is not a text classifier. Choose one, such as local/unitary/toxic-bert.")
        names = ["toxic", "clean"] if self._is_t5 else [config.id2label[index] for index in range(config.num_labels)]
        declared = config.problem_type == "multi_label_classification" or len(names) == 1
        self._independent = declared or spec.options.get("labels") == "independent"
        self._labels = Labels(spec, names, self._independent)
        self.categories = self._labels.categories
        self._window = min(WINDOW, getattr(config, "max_position_embeddings", WINDOW))
        self._networks: dict[bool, Any] = {}
        self._busy = threading.Lock()

    @cached_property
    def _tokenizer(self) -> Any:
        # ToxicChat's model is published without a tokenizer.
        borrowed = self._path == "lmsys/toxicchat-t5-large-v1.0"
        return hub.pretrained(AutoTokenizer, "google-t5/t5-large" if borrowed else self._path)

    def _network(self, exact: bool) -> Any:
        if exact not in self._networks:
            kind = AutoModelForSeq2SeqLM if self._is_t5 else AutoModelForSequenceClassification
            self._networks[exact] = hub.load_network(kind, self._path, exact)
        return self._networks[exact]

    def read(self, texts: Sequence[str], requests: Sequence[str]) -> list[Reading | None]:
        quick = self._remembered(texts, exact=hub.precision() == "float32")
        close = [text for text, reading in zip(texts, quick, strict=True) if reading and self._is_close(reading)]
        exact = dict(zip(close, self._remembered(close, exact=True), strict=True))
        return [exact.get(text, reading) for text, reading in zip(texts, quick, strict=True)]

    def _is_close(self, reading: Reading) -> bool:
        gaps = {name: score - self.thresholds.get(name, self.threshold) for name, score in reading.scores.items()}
        return abs(max(gaps.values())) < CLOSE_CALL

    def _remembered(self, texts: Sequence[str], exact: bool) -> list[Reading | None]:
        identity = "labels", revision(self._path), self._independent, "float32" if exact else hub.precision()
        by_window = remember(identity, texts, lambda fresh: self._classify(fresh, exact))
        return [windows and self._worst(windows) for windows in by_window]

    def _worst(self, windows: list[list[float]]) -> Reading:
        scores = [self._labels.reading(chances).scores for chances in windows]
        return Reading({name: max(own[name] for own in scores) for name in scores[0]})

    @torch.inference_mode()
    def _classify(self, texts: Sequence[str], exact: bool) -> list[list[list[float]] | None]:
        found: list[list[torch.Tensor]] = [[] for _ in texts]
        lead = "ToxicChat:" if self._is_t5 else ""
        with self._busy:
            for owners, inputs in window_batches(self._tokenizer, texts, self._window, lead):
                for owner, chances in zip(owners, self._chances(self._network(exact), inputs).cpu(), strict=True):
                    found[owner].append(chances)
        return [own.tolist() if own.isfinite().all() else None for own in map(torch.stack, found)]

    def _chances(self, network: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        if not self._is_t5:
            logits: torch.Tensor = network(**inputs).logits.float()
            return logits.sigmoid() if self._independent else logits.softmax(-1)
        # The model answers "positive" for toxic and "negative" for clean; its first step decides.
        answers = [self._tokenizer.encode(word, add_special_tokens=False)[0] for word in ("positive", "negative")]
        start = torch.full_like(inputs["input_ids"][:, :1], network.config.decoder_start_token_id)
        steps: torch.Tensor = network(**inputs, decoder_input_ids=start).logits
        return steps[:, 0, answers].float().softmax(-1)
