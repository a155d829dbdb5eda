"""Decoding by vLLM in this process, for a GPU on which it is installed."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from scipy.special import softmax

from redraft.errors import RedraftError
from redraft.models.decoding import Batch
from redraft.models.rows import Row
from redraft.models.wire import SPECULATION

# The filter, the judges and perhaps a second model need the rest.
MEMORY_SHARE = 0.4


class VllmDecoder:
    def __init__(self, path: str, tokenizer: Any) -> None:
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        import vllm

        self._vllm, self._tokenizer = vllm, tokenizer
        try:
            self._engine = vllm.LLM(
                path,
                load_format="safetensors",
                generation_config="vllm",
                max_model_len=-1,
                gpu_memory_utilization=MEMORY_SHARE,
                enable_prefix_caching=True,
                speculative_config=dict(SPECULATION),
            )
        except (ValueError, RuntimeError) as error:
            raise RedraftError(
                f"vLLM can't start '{path}' ({error}). Serve it, and name it hosted_vllm/NAME."
            ) from None
        self.context: int = self._engine.model_config.max_model_len

    def run(self, batches: Iterable[Batch], before_pass: Callable[[], object] = lambda: None) -> None:
        before_pass()
        rows = [row for batch in batches for row in batch.rows]
        prompts = [{"prompt_token_ids": row.prompt} for row in rows]
        results = self._engine.generate(prompts, list(map(self._sampling, rows)), use_tqdm=False)
        for row, result in zip(rows, results, strict=True):
            [output] = result.outputs
            if output.finish_reason not in ("stop", "length", "repetition"):
                raise RedraftError("vLLM gave up on a request. Check its log.")
            row.stopped = output.finish_reason == "stop"
            # Its last token is the one that stopped it.
            row.written = list(output.token_ids[: -1 if row.stopped else None])
            if row.weigh:
                row.odds = float(softmax([output.logprobs[0][token].logprob for token in row.weigh])[0])

    def _sampling(self, row: Row) -> Any:
        options: dict[str, Any] = {"max_tokens": row.limit, "temperature": 0, "logprob_token_ids": row.weigh}
        if row.sampling:
            options |= {"temperature": row.sampling[0], "seed": int(row.sampling[1].integers(2**31))}
        if row.allowed:
            answers = self._tokenizer.batch_decode(row.allowed, skip_special_tokens=True)
            options["structured_outputs"] = self._vllm.sampling_params.StructuredOutputsParams(choice=answers)
        return self._vllm.SamplingParams(**options)
