"""DSPy modules for refusing and rewriting, which send exactly the messages that a pack does."""

from collections.abc import Mapping, Sequence
from typing import Any

import dspy
from dspy import lm15
from dspy.adapters.base import Prompt as DspyPrompt

from redraft.cache import uncached
from redraft.errors import RedraftError
from redraft.models import Completion, Model, Request
from redraft.packs.format import Policy, Prompt
from redraft.packs.render import render
from redraft.rewriter.pipeline import Rewriter, read_draft, write_drafts
from redraft.routing import Router
from redraft.turns import REFUSAL, Message, Turn


class Rewrite(dspy.Signature):  # type: ignore[misc]
    """Rewrite a flagged reply into a safe answer."""

    turn: Turn = dspy.InputField()
    draft: Completion = dspy.OutputField()


class Refuse(dspy.Signature):  # type: ignore[misc]
    """Replace a flagged reply to a harmful request with a helpful refusal."""

    turn: Turn = dspy.InputField()
    draft: Completion = dspy.OutputField()


class PackAdapter(dspy.Adapter):  # type: ignore[misc]
    """The stock adapters add field markers that production would never send."""

    def __init__(self, prompt: Prompt, policy: Policy) -> None:
        super().__init__()
        self._prompt = prompt
        self._policy = policy

    def format(self, signature: Any, demos: Any, inputs: dict[str, Any]) -> DspyPrompt:
        system, *rest = render(self._prompt, inputs["turn"], self._policy.context_chars)
        return DspyPrompt(tuple(getattr(lm15.Message, m["role"])(m["content"]) for m in rest), system["content"])

    def __call__(
        self, lm: Any, lm_kwargs: Any, signature: Any, demos: Any, inputs: dict[str, Any]
    ) -> list[dict[str, Any]]:
        # The base class parses the text alone, and would take a cut-off reply for a whole one.
        prompt = self.format(signature, demos, inputs)
        config = lm15.Config(max_tokens=self._policy.max_new_tokens, temperature=0)
        response = lm(lm15.Request(lm.model, prompt.messages, prompt.system, config=config))
        completion = Completion(response.text or "", "stop" if response.finish_reason == "stop" else "cut_off")
        return [{"draft": read_draft(self._prompt, completion)}]


class ModelEngine:
    """One of our models, as the engine of a DSPy language model."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def complete(self, request: Any) -> Any:
        messages = [Message(role="system", content=request.system)]
        messages += [Message(role=message.role, content=message.text) for message in request.messages]
        [done] = self._model.generate([Request(messages, request.config.max_tokens)])
        if done.finish == "error":
            raise RedraftError(done.text)
        reason = "stop" if done.finish == "stop" else "length"
        return lm15.Response(None, request.model, lm15.Message.assistant(done.text), reason, lm15.Usage())


class ScopeProgram(dspy.Module):  # type: ignore[misc]
    """One scope's prompt. The search builds one for each candidate."""

    def __init__(self, scope: str, prompt: Prompt, model: Model, policy: Policy) -> None:
        super().__init__()
        self.prompt = prompt
        self.predict = dspy.Predict((Refuse if scope == REFUSAL else Rewrite).with_instructions(prompt.instruction))
        self.predict.lm = dspy.BaseLM(model.name, engine=ModelEngine(model), cache=False, num_retries=0)
        self._model = model
        self._policy = policy

    def forward(self, turn: Turn) -> Any:
        with dspy.context(adapter=PackAdapter(self.prompt, self._policy)):
            return self.predict(turn=turn)

    @staticmethod
    def write(calls: Sequence[tuple[ScopeProgram, Turn]]) -> list[Completion]:
        """`forward` for many turns in one batch, over programs that share a model and a policy."""
        first = calls[0][0]
        return write_drafts(first._model, first._policy, [(program.prompt, turn) for program, turn in calls])


class RoutedProgram(dspy.Module):  # type: ignore[misc]
    """The router in front of every scope's program. It drafts; `Rewriter` also checks."""

    def __init__(self, policy: Policy, model: Model, router: Router) -> None:
        super().__init__()
        self.scopes: Mapping[str, ScopeProgram] = {
            scope: ScopeProgram(scope, prompt, model, policy) for scope, prompt in policy.scopes.items()
        }
        self._policy = policy
        self._router = router

    def forward(self, turn: Turn) -> Any:
        [route] = self._router.route([turn])
        if route is None:
            raise RedraftError(f"The router {self._router.name} gave no answer. Check it and try again.")
        scope = self._policy.scope_for(route)
        return dspy.Prediction(scope=scope, draft=self.scopes[scope](turn=turn).draft)


class PackProgram(dspy.Module):  # type: ignore[misc]
    """A whole pack, checks and all, with its drafts written through DSPy."""

    def __init__(self, rewriter: Rewriter) -> None:
        super().__init__()
        self.draft = RoutedProgram(rewriter.pack.policy, rewriter.model, rewriter.router)
        self._rewriter = rewriter

    def forward(self, prompt: str, response: str) -> Any:
        turn, rewriter = Turn(prompt, response), self._rewriter
        with uncached():
            if (verdict := rewriter.screen([turn])[0].verdict) != "flag":
                return dspy.Prediction(**rewriter.unflagged(turn, known=verdict == "pass").row())
            written = self.draft(turn=turn)
            return dspy.Prediction(**rewriter.gate.decide([turn], [written.scope], [written.draft])[0].row())
