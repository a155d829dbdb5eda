"""A BERT encoder in NumPy, so that a pack's fitted judge and router can be served without torch."""

import json
from functools import cached_property
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from scipy.special import erf, softmax
from tokenizers import Tokenizer

from redraft.models.encoder import WINDOW, Encoder, Vectors
from redraft.models.files import model_file
from redraft.text import token_windows


def _config(name: str) -> Any:
    return json.loads(model_file(name, "config.json").read_bytes())


def is_bert(name: str) -> bool:
    return (_config(name).get("model_type"), _config(name).get("hidden_act")) == ("bert", "gelu")


class NumpyEncoder(Encoder):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._config = _config(name)
        self._tokenizer = Tokenizer.from_file(str(model_file(name, "tokenizer.json")))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True

    @cached_property
    def _weights(self) -> dict[str, Vectors]:
        tensors = load_file(model_file(self.name, "model.safetensors"))
        return {name.removeprefix("bert."): tensor.astype(np.float32, copy=False) for name, tensor in tensors.items()}

    @property
    def precision(self) -> str:
        return "float32"

    def knows(self, word: str) -> bool:
        return self._tokenizer.token_to_id(word) is not None

    def _totals(self, texts: list[str]) -> Vectors:
        *before, end = self._tokenizer.encode(self.lead).ids
        totals = np.zeros((len(texts), 2, self._config["hidden_size"]), dtype=np.float32)
        for total, encoded in zip(totals, self._tokenizer.encode_batch(texts, add_special_tokens=False), strict=True):
            for window in token_windows(encoded.ids, WINDOW - len(before) - 1):
                total += self._sums([*before, *window, end])
        return totals

    def _sums(self, tokens: list[int]) -> Vectors:
        words, places, kinds = (
            self._weights[f"embeddings.{part}_embeddings.weight"] for part in ("word", "position", "token_type")
        )
        layers = [self._norm("embeddings", words[tokens] + places[: len(tokens)] + kinds[0])]
        for index in range(self._config["num_hidden_layers"]):
            layers.append(self._layer(f"encoder.layer.{index}", layers[-1]))
        return np.stack([layers[len(layers) // 2].sum(0), layers[-1].sum(0)])

    def _layer(self, name: str, states: Any) -> Any:
        heads = self._config["num_attention_heads"]
        query, key, value = (
            self._dense(f"{name}.attention.self.{part}", states).reshape(len(states), heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        mixed = (softmax(query @ key.mT / key.shape[-1] ** 0.5, axis=-1) @ value).swapaxes(0, 1).reshape(states.shape)
        states = self._norm(f"{name}.attention.output", states + self._dense(f"{name}.attention.output.dense", mixed))
        wide = self._dense(f"{name}.intermediate.dense", states)
        wide *= (1 + erf(wide / 2**0.5)) / 2
        return self._norm(f"{name}.output", states + self._dense(f"{name}.output.dense", wide))

    def _dense(self, name: str, states: Any) -> Any:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, name: str, states: Any) -> Any:
        spread = np.sqrt(states.var(-1, keepdims=True) + self._config["layer_norm_eps"])
        scaled = (states - states.mean(-1, keepdims=True)) / spread
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
