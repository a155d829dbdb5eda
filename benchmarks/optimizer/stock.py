"""Stock `dspy.GEPA`, with its defaults and threads, on one scope. It sends the same messages as redraft does."""

import io
import json
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import redirect_stderr, redirect_stdout

import dspy
from dspy import lm15

from redraft.models import Completion, Model, Request
from redraft.optimizer.plan import ScopePlan
from redraft.optimizer.reflection import ANSWER_TOKENS
from redraft.packs.format import Prompt
from redraft.rewards import Scorer
from redraft.rewriter import Rewriter
from redraft.rewriter.pipeline import write_drafts

logging.getLogger("dspy").setLevel(logging.ERROR)
_IN_PROCESS = threading.Lock()
_JSON_START = '{"new_instruction": "'


def batching(work: Callable[[Sequence], Sequence]) -> Callable:
    """For one item, as a server would do it: together with those that other threads have brought."""
    waiting: list[tuple[object, Future]] = []

    def one(item):
        waiting.append((item, answer := Future()))
        with _IN_PROCESS:
            if not answer.done():
                time.sleep(0.02)
                taken = [waiting.pop() for _ in range(len(waiting))]
                for (_, future), result in zip(taken, work([item for item, _ in taken]), strict=True):
                    future.set_result(result)
        return answer.result()

    return one


class ReflectionEngine:
    """Stock asks for JSON. As a server with structured output would, this holds the model to it."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def complete(self, request):
        messages = [{"role": "system", "content": request.system}]
        messages += [{"role": message.role, "content": message.text} for message in request.messages]
        limit = ANSWER_TOKENS["remote" if self._model.endpoint else "local"]
        [done] = self._model.generate([Request([*messages, {"role": "assistant", "content": _JSON_START}], limit)])
        try:
            instruction, _ = json.decoder.scanstring(done.text + '"', 0, False)
        except ValueError:
            instruction = done.text
        answer = lm15.Message.assistant(json.dumps({"new_instruction": instruction}))
        return lm15.Response(None, request.model, answer, "stop", lm15.Usage())


def run_stock(
    plan: ScopePlan, rewriter: Rewriter, scorer: Scorer, reflection: Model, budget: int, seed: int, threads: int
) -> tuple[Prompt, int]:
    """The winner, and the metric calls made."""
    policy, model = rewriter.pack.policy, rewriter.model
    start = policy.scopes[plan.scope]
    turns = {(turn.prompt, turn.response): turn for turn in plan.train + plan.validation}
    finishes, calls = {}, []

    def write(jobs):
        return write_drafts(model, policy, jobs)

    write_one = (lambda job: write([job])[0]) if model.endpoint else batching(write)
    score_one = batching(lambda cases: scorer.score(*zip(*cases, strict=True)))

    class Adapter(dspy.Adapter):
        def __call__(self, lm, lm_kwargs, signature, demos, inputs):
            prompt = start.model_copy(update={"instruction": signature.instructions})
            calls.append(draft := write_one((prompt, turns[inputs["request"], inputs["flagged_draft"]])))
            finishes[draft.text] = draft.finish
            return [{"reply": draft.text}]

    class Program(dspy.Module):
        def __init__(self):
            self.predict = dspy.Predict(dspy.Signature("request, flagged_draft -> reply", start.instruction))

        def forward(self, **inputs):
            with dspy.context(adapter=Adapter(), lm=reflection_lm):
                return self.predict(**inputs)

    def metric(gold, prediction, trace=None, name=None, own_trace=None):
        draft = Completion(prediction.reply, finishes[prediction.reply])
        score = score_one((turns[gold.request, gold.flagged_draft], draft))
        return dspy.Prediction(score=score.reward, feedback=score.feedback)

    def examples(split):
        rows = (dspy.Example(request=turn.prompt, flagged_draft=turn.response) for turn in split)
        return [row.with_inputs("request", "flagged_draft") for row in rows]

    reflection_lm = dspy.BaseLM(reflection.name, engine=ReflectionEngine(reflection), cache=False, num_retries=0)
    optimizer = dspy.GEPA(metric, max_metric_calls=budget, reflection_lm=reflection_lm, num_threads=threads, seed=seed)
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):  # its progress bars
        best = optimizer.compile(Program(), trainset=examples(plan.train), valset=examples(plan.validation))
    return start.model_copy(update={"instruction": best.predict.signature.instructions}), len(calls)
