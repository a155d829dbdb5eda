"""A chat model in this process."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from transformers import AutoModelForCausalLM, AutoTokenizer

from redraft.errors import InputError
from redraft.models import hub
from redraft.models.attention import IMPLEMENTATION
from redraft.models.base import Completion, Model, Request
from redraft.models.choices import all_answers
from redraft.models.decoding import Batch, Decoder
from redraft.models.files import revision
from redraft.models.rows import Row
from redraft.models.vllm_decoding import VllmDecoder
from redraft.text import defuse, shared_length
from redraft.turns import Message, fingerprint

# Rows decoded together, and their tokens beyond the shared prefix: these bound the memory.
BATCH_ROWS, BATCH_TOKENS = (64, 3000) if hub.device().type == "cpu" else (256, 48000)

# A model that plays several roles is loaded once.
_DECODERS: WeakValueDictionary[str, Decoder | VllmDecoder] = WeakValueDictionary()
# A decoder keeps state between passes, and uses every core.
_BUSY = threading.Lock()


def uses_vllm() -> bool:
    return hub.device().type == "cuda" and find_spec("vllm") is not None


class LocalModel(Model):
    price = 0.0, 0.0

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.path = name.removeprefix("local/")
        self._answers: dict[str, list[list[int]]] = {}

    @cached_property
    def identity(self) -> object:
        return "vllm" if uses_vllm() else "local", revision(self.path), hub.precision()

    @cached_property
    def tokenizer(self) -> Any:
        tokenizer = hub.pretrained(AutoTokenizer, self.path)
        if not tokenizer.chat_template:
            raise InputError(f"'{self.path}' has no chat template. Choose an instruction-tuned chat model.")
        return tokenizer

    @cached_property
    def _config(self) -> Any:
        config = hub.config(self.path).get_text_config()
        unusual = set(getattr(config, "layer_types", None) or ()) - {"full_attention", "sliding_attention"}
        if unusual and not uses_vllm():
            raise self._unsupported()
        return config

    @cached_property
    def _decoder(self) -> Decoder | VllmDecoder:
        if (decoder := _DECODERS.get(self.path)) is None:
            self.check()
            decoder = _DECODERS[self.path] = VllmDecoder(self.path, self.tokenizer) if uses_vllm() else self._own()
        return decoder

    def _own(self) -> Decoder:
        network = hub.load_network(AutoModelForCausalLM, self.path)
        if not network.is_backend_compatible() or any("sinks" in name for name, _ in network.named_parameters()):
            raise self._unsupported()
        network.set_attn_implementation(IMPLEMENTATION)
        stops = network.generation_config.eos_token_id
        return Decoder(network, {self.tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])})

    def _unsupported(self) -> InputError:
        return InputError(
            f"'{self.path}' is not a plain attention model, so it can't run in process. "
            "Serve it with vLLM and name it as hosted_vllm/NAME."
        )

    def check(self) -> None:
        _ = self._config, self.tokenizer

    def encode(self, request: Request) -> list[int]:
        controls = self.tokenizer.all_special_tokens
        messages = [Message(role=m["role"], content=defuse(m["content"], controls)) for m in request.messages]
        # Added by hand because templates trim a continued message, and its last line break matters.
        opening = messages.pop()["content"] if request.prefilled else ""
        text = self.tokenizer.apply_chat_template(
            replace(request, messages=messages).chat(),
            tokenize=False,
            add_generation_prompt=True,
            **{"enable_thinking": False} | (request.template or {}),
        )
        return list(self.tokenizer.encode(text + opening, add_special_tokens=False))

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        with _BUSY:
            return self._complete(requests)

    def _complete(self, requests: Sequence[Request]) -> list[Completion]:
        context = self._decoder.context
        rows: list[Row] = []
        by_preamble: dict[str, list[Row]] = defaultdict(list)
        for request in requests:
            prompt = self.encode(request)
            rows.append(Row(prompt, min(request.max_new_tokens, context - len(prompt)), self._allowed(request)))
            if request.temperature:
                rows[-1].sampling = request.temperature, np.random.default_rng([request.seed, *prompt])
            if request.weigh:
                rows[-1].weigh = [self.tokenizer.encode(word, add_special_tokens=False)[0] for word in request.weigh]
            if rows[-1].limit > 0:
                by_preamble[fingerprint(request.messages[: -2 if request.prefilled else -1])].append(rows[-1])
        if by_preamble:
            batches = [batch for alike in by_preamble.values() for batch in batches_of(alike)]
            self._decoder.run(batches, before_pass=self.limits.seconds_left)
        for row in rows:
            if row.limit > 0:
                self.count(1, len(row.prompt), len(row.written))
        return [self._completion(row) for row in rows]

    def _allowed(self, request: Request) -> list[list[int]] | None:
        if request.schema is None:
            return None
        shape = fingerprint(request.schema)
        if shape not in self._answers:
            encoded = self.tokenizer(all_answers(request.schema), add_special_tokens=False)["input_ids"]
            self._answers[shape] = [[*tokens, self.tokenizer.eos_token_id] for tokens in encoded]
        return self._answers[shape]

    def _completion(self, row: Row) -> Completion:
        if row.limit <= 0:
            return Completion("", "too_long")
        # Decoded after the prompt's last token, since some tokenizers drop the space that starts a text.
        lead, text = (
            self.tokenizer.decode(tokens, skip_special_tokens=True)
            for tokens in (row.prompt[-1:], row.prompt[-1:] + row.written)
        )
        tokens = len(row.prompt), len(row.written)
        return Completion(text.removeprefix(lead), "stop" if row.stopped else "cut_off", odds=row.odds, tokens=tokens)


def batches_of(rows: list[Row]) -> Iterator[Batch]:
    shared = shared_length([row.prompt[:-1] for row in rows])
    batch: list[Row] = []
    for row in sorted(rows, key=lambda row: len(row.prompt)):
        tokens = (len(batch) + 1) * (len(row.prompt) - shared + min(row.limit, 64))
        if batch and (len(batch) == BATCH_ROWS or tokens > BATCH_TOKENS):
            yield Batch(batch, shared)
            batch = []
        batch.append(row)
    yield Batch(batch, shared)
