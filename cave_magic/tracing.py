"""A run as OpenTelemetry spans, named by the semantic conventions for generative AI."""

import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from cave_magic.events import (
    Event,
    Replaying,
    Replied,
    RequestSent,
    Result,
    Retrying,
    RunFinished,
    RunStarted,
    StepDecided,
    StepFinished,
)
from cave_magic.messages import Request, Usage
from cave_magic.steps import Outcome, Step

if TYPE_CHECKING:
    from opentelemetry.trace import Span

_AGENT = "cave_magic"
_TOOL = "python"
_NO_FAULT = ("answered", "kept", "rejected", "interrupted")
_running: WeakValueDictionary[str, _TracedRun] = WeakValueDictionary()


class Tracer:
    """Listens to one agent's events. `content` says whether spans may hold prompts and code."""

    def __init__(self, content: Callable[[], bool], redact: Callable[[str], str]) -> None:
        self._content = content
        self._redact = redact
        self._run: _TracedRun | None = None

    def listen(self, event: Event) -> None:
        # Nobody can have set up an exporter without importing this.
        if isinstance(event, RunStarted) and "opentelemetry.trace" in sys.modules:
            self._run = _TracedRun(event, self._content(), self._redact)
        elif self._run:
            self._run.listen(event)
            if isinstance(event, RunFinished):
                self._run = None


class _TracedRun:
    """Its spans are never made current, since the caller's own code runs between events."""

    def __init__(self, run: RunStarted, content: bool, redact: Callable[[str], str]) -> None:
        provider, _, model = redact(run.model).partition(":")
        self._model_id = model or provider
        self._model = {"gen_ai.provider.name": provider, "gen_ai.request.model": self._model_id}
        self._server = {} if run.destination == "this machine" else _server(run.destination)
        self._redact = redact
        self._child: Span | None = None
        about = {
            "gen_ai.agent.name": (name := run.agent or _AGENT),
            "cave.run.id": run.run_id,
            "cave.privacy": run.privacy,
        }
        above = _running.get(run.parent or "")
        step = above._child if above else None
        self._root = _start("invoke_agent", name, step, self._model | about)
        _running[run.run_id] = self
        self._content = content and self._root.is_recording()
        self._values = self._content and run.privacy == "values"
        if self._content:
            self._root.set_attribute(
                "gen_ai.input.messages", self._messages(("user", run.question))
            )

    def listen(self, event: Event) -> None:
        match event:
            case Replaying():
                self._root.add_event("cave.replaying")
            case RequestSent(request):
                self._end_child("no_reply")
                self._chat(request)
            case Retrying() if self._child:
                retry = {"cave.attempt": event.attempt, "cave.wait_seconds": event.wait_seconds}
                self._child.add_event("cave.retry", retry)
            case Replied() if self._child:
                self._child.set_attributes(_usage(event.usage))
                if self._content:
                    self._child.set_attribute("gen_ai.output.messages", self._answer(event.text))
                self._end_child()
            case StepDecided(step) if step.state in ("approved", "allowed"):
                self._tool(step)
            case StepDecided(step):
                self._root.add_event(f"cave.step.{step.state}", {"cave.step.number": step.number})
            case StepFinished(Step(outcome=Outcome() as outcome)) if self._child:
                self._ran(self._child, outcome)
            case RunFinished(result):
                self._finish(result)

    def _chat(self, request: Request) -> None:
        conversation = {"gen_ai.conversation.id": request.conversation_id}
        self._root.set_attributes(conversation)
        attributes = self._model | self._server | conversation
        self._child = span = _start("chat", self._model_id, self._root, attributes)
        if request.max_tokens:
            span.set_attribute("gen_ai.request.max_tokens", request.max_tokens)
        if self._content:
            turns = [(message.role, message.text) for message in request.messages]
            span.set_attribute(
                "gen_ai.system_instructions", json.dumps(self._parts(request.system))
            )
            span.set_attribute("gen_ai.input.messages", self._messages(*turns))

    def _tool(self, step: Step) -> None:
        attributes = {
            "gen_ai.tool.name": _TOOL,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": step.id,
            "cave.step.number": step.number,
            "cave.step.state": step.state,
            "cave.step.edited": step.edited,
        }
        # An edit is the user's own text, which schema privacy keeps from the model too.
        if self._values or (self._content and not step.edited):
            attributes["gen_ai.tool.call.arguments"] = json.dumps({"code": self._redact(step.code)})
        self._child = _start("execute_tool", _TOOL, self._root, attributes)

    def _ran(self, span: Span, outcome: Outcome) -> None:
        if self._values and outcome.output:
            span.set_attribute("gen_ai.tool.call.result", self._redact(outcome.output))
        if outcome.failure:
            self._end_child(outcome.failure.kind, outcome.failure.message)
        else:
            self._end_child(None if outcome.status == "ok" else outcome.status)

    def _finish(self, result: Result) -> None:
        self._end_child(result.stop_reason, result.message)
        ending = {"cave.stop_reason": result.stop_reason, "cave.replayed": result.replayed}
        self._root.set_attributes(_usage(result.usage) | ending)
        if self._values and result.text:
            self._root.set_attribute("gen_ai.output.messages", self._answer(result.text))
        error = None if result.stop_reason in _NO_FAULT else result.stop_reason
        self._end(self._root, error, result.message)

    def _end_child(self, error: str | None = None, message: str = "") -> None:
        span, self._child = self._child, None
        if span:
            self._end(span, error, message)

    def _end(self, span: Span, error: str | None, message: str) -> None:
        from opentelemetry.trace import StatusCode

        if error:
            span.set_attribute("error.type", error)
            # An error's message may quote data.
            span.set_status(StatusCode.ERROR, self._redact(message) if self._values else None)
        span.end()

    def _parts(self, text: str) -> list[dict[str, str]]:
        return [{"type": "text", "content": self._redact(text)}]

    def _messages(self, *turns: tuple[str, str]) -> str:
        return json.dumps([{"role": role, "parts": self._parts(text)} for role, text in turns])

    def _answer(self, text: str) -> str:
        return self._messages(("assistant", text))


def _start(operation: str, target: str, parent: Span | None, attributes: dict[str, Any]) -> Span:
    from opentelemetry import trace

    return trace.get_tracer(_AGENT).start_span(
        f"{operation} {target}",
        trace.set_span_in_context(parent) if parent else None,
        trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL,
        {"gen_ai.operation.name": operation} | attributes,
    )


def _server(destination: str) -> dict[str, Any]:
    host, _, port = destination.rpartition(":")
    if port.isdigit() and host and ":" not in host:
        return {"server.address": host, "server.port": int(port)}
    return {"server.address": destination}


def _usage(usage: Usage) -> dict[str, Any]:
    figures = {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "cave.usage.cost": usage.cost,
    }
    return {name: figure for name, figure in figures.items() if figure is not None}
