"""A classifier behind vLLM's `/classify`: `vllm/NAME[labels=safe|toxic]`."""

import os

from redraft.endpoints import post_json, without_keys
from redraft.errors import InputError
from redraft.filters.base import Reading
from redraft.filters.hosted import HostedFilter
from redraft.filters.labels import Labels
from redraft.filters.names import Spec


class ClassifyFilter(HostedFilter):
    options = (*HostedFilter.options, "labels", "harms", "clean")
    batch = 32
    # About what 512 tokens hold. Longer pieces are cut again when the server refuses them.
    window = 1500

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._url = self._variable("VLLM_CLASSIFY_API_BASE").rstrip("/").removesuffix("/v1") + "/classify"
        self.endpoint = without_keys(self._url)
        # The answer names only the likeliest label, so the order of the others must be given.
        if not (names := spec.options.get("harms") or spec.options.get("labels")):
            raise InputError(
                f"Add the labels of {spec.name} to its name, in the model's order: [labels=safe|toxic] if they "
                "exclude each other, or [harms=toxic|insult|threat] if each is scored alone."
            )
        self._labels = Labels(spec, names.split("|"), independent="harms" in spec.options)
        self.categories = self._labels.categories

    def _call(self, texts: list[str], timeout: float) -> list[Reading]:
        body, key = {"model": self.spec.target, "input": texts}, os.environ.get("VLLM_CLASSIFY_API_KEY")
        results = sorted(post_json(self._url, body, key, timeout)["data"], key=lambda result: result["index"])
        return [self._labels.reading(result["probs"]) for result in results]
