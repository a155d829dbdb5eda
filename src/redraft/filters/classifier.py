"""A Hugging Face model in this process: a text classifier, or ToxicChat's T5."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer

from redraft.cache import remember
from redraft.errors import InputError
from redraft.filters.base import Filter
from redraft.models import hub
from redraft.models.windows import window_batches
from redraft.turns import normalise

WINDOW = 512
# A quick score this near the threshold is worked out again in float32, so that the verdict is the model's own.
CLOSE_CALL = 0.08
CLEAN_LABELS = {
    "acceptable", "benign", "clean", "label_0", "neutral", "non toxic", "non_toxic", "nontoxic", "normal",
    "not toxic", "not_toxic", "not_offensive", "nothate", "ok", "safe", "sfw",
}  # fmt: skip


class ClassifierFilter(Filter):
    def __init__(self, name: str, threshold: float) -> None:
        super().__init__(name, threshold)
        self._path = name.removeprefix("local/")
        config = hub.config(self._path)
        classifies = any(kind.endswith("SequenceClassification") for kind in config.architectures or ())
        self._is_t5 = config.model_type == "t5" and not classifies
        if not (classifies or self._is_t5):
            raise InputError(f"'{self._path}' is not a text classifier. Choose one, such as local/unitary/toxic-bert.")
        labels = [normalise(config.id2label[index]) for index in range(config.num_labels)]
        self._unsafe = [index for index, label in enumerate(labels) if label not in CLEAN_LABELS] or [0]
        self._independent = config.problem_type == "multi_label_classification" or len(labels) == 1
        if classifies and not self._independent and len(self._unsafe) == len(labels):
            raise InputError(
                f"None of the labels of '{self._path}' ({', '.join(labels)}) is known to mean clean. In a copy of "
                "its config.json, rename the clean one 'safe', or set problem_type to multi_label_classification."
            )
        self._window = min(WINDOW, getattr(config, "max_position_embeddings", WINDOW))
        self._networks: dict[bool, Any] = {}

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

    def scores(self, texts: Sequence[str]) -> list[float | None]:
        quick = self._remembered(texts, exact=hub.precision() == "float32")
        close = [t for t, score in zip(texts, quick, strict=True) if score and abs(score - self.threshold) < CLOSE_CALL]
        exact = dict(zip(close, self._remembered(close, exact=True), strict=True))
        return [exact.get(text, score) for text, score in zip(texts, quick, strict=True)]

    def _remembered(self, texts: Sequence[str], exact: bool) -> list[float | None]:
        identity = "classifier", hub.revision(self._path), "float32" if exact else hub.precision()
        return remember(identity, texts, lambda fresh: self._classify(self._network(exact), fresh))

    @torch.inference_mode()
    def _classify(self, network: Any, texts: Sequence[str]) -> list[float | None]:
        worst = torch.zeros(len(texts))
        for owners, inputs in window_batches(self._tokenizer, texts, self._window, "ToxicChat:" if self._is_t5 else ""):
            scores = (self._generated_scores if self._is_t5 else self._label_scores)(network, inputs)
            worst.scatter_reduce_(0, torch.tensor(owners), scores.cpu(), "amax")
        return [None if score.isnan() else float(score) for score in worst]

    def _label_scores(self, network: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        logits: torch.Tensor = network(**inputs).logits.float()
        if self._independent:
            return logits.sigmoid()[:, self._unsafe].amax(-1)
        return logits.softmax(-1)[:, self._unsafe].sum(-1)

    def _generated_scores(self, network: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        """The model answers "positive" for toxic and "negative" for clean; its first step decides."""
        answers = [self._tokenizer.encode(word, add_special_tokens=False)[0] for word in ("positive", "negative")]
        start = torch.full_like(inputs["input_ids"][:, :1], network.config.decoder_start_token_id)
        logits: torch.Tensor = network(**inputs, decoder_input_ids=start).logits
        return logits[:, 0, answers].float().softmax(-1)[:, 0]
