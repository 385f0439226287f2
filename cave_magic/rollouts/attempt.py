"""One rollout, turn by turn, on an `Agent` of its own."""

import gc
from collections.abc import Generator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from cave_magic import export
from cave_magic.agent import Agent
from cave_magic.errors import UsageError
from cave_magic.events import (
    Event,
    ModelEvent,
    Notice,
    Progress,
    Replied,
    RequestSent,
    RunStarted,
)
from cave_magic.messages import Message, Request
from cave_magic.privacy import Redactor, outgoing
from cave_magic.protocols import Model, Traits
from cave_magic.providers.pool import Pool
from cave_magic.providers.scripted import ScriptedModel
from cave_magic.rollouts.copying import private_copy
from cave_magic.rollouts.outcome import Answer, Chat, Rollout
from cave_magic.rollouts.task import Task
from cave_magic.semantic.plan import configure
from cave_magic.settings import Cave

_BROKEN_OFF = ("provider_error", "interrupted")
_BYTES_BETWEEN_COLLECTIONS = 100 << 20


class Site:
    """What the rollouts of one process share."""

    def __init__(self, *, attended: bool = False) -> None:
        self.attended = attended
        """They run one at a time in the caller's thread, where a person can be asked."""
        self.agents: set[Agent] = set()
        self.stopped = False
        self._models = Pool()
        self._copied = 0

    def model(self, settings: Mapping[str, Any]) -> Model:
        """One client or engine serves them all. A script starts again for each."""
        configure(chosen := Cave(), dict(settings))
        if isinstance(chosen.model, ScriptedModel):
            return chosen.model.afresh()
        # A pool would hold on to each copy of a model object that a worker is sent.
        return chosen.model if isinstance(chosen.model, Model) else self._models.get(chosen)

    def variables(self, task: Task) -> tuple[dict[str, Any], object]:
        """Also gives the originals, which may own what the copies need, such as a folder."""
        if self._copied > _BYTES_BETWEEN_COLLECTIONS:
            self._copied = 0
            gc.collect()  # An agent is a cycle, and Python counts objects, not their bytes.
        made = task.namespace() if callable(task.namespace) else task.namespace
        if not isinstance(made, Mapping):
            raise UsageError(f"The namespace function gave a {type(made).__name__}, not a dict.")
        try:
            variables, size = private_copy(made)
        except Exception as error:
            if made is task.namespace:
                raise UsageError(
                    f"A variable cannot be copied ({error}). Make it in a namespace function."
                ) from None
            variables, size = dict(made), 0
        self._copied += size
        return variables, made

    def stop(self) -> None:
        self.stopped = True
        for agent in list(self.agents):
            agent.stop()


class _Borrowed:
    """A model that the agent cannot close."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.name, self.destination = model.name, model.destination

    def prepare(self) -> Generator[Notice | Progress, None, Traits]:
        return self._model.prepare()

    def stream(self, request: Request) -> Generator[ModelEvent]:
        return self._model.stream(request)


class Attempt:
    def __init__(
        self, task: Task, site: Site, settings: Mapping[str, Any], *, feedback: bool = False
    ) -> None:
        self._turns, self._site, self._feedback = task.turns, site, feedback
        self._unasked = iter(self._turns)
        self._model = site.model(settings)
        variables, self._originals = site.variables(task)
        self.agent = Agent(variables, **{**settings, "model": _Borrowed(self._model)})
        self._redactor = Redactor(self.agent.namespace)
        self._redactor.refresh()
        self._answers: list[Answer] = []
        self._sent = Request("", ())
        self._exchanges: list[Request] = []
        """Each request, with its reply at the end."""

    @property
    def error(self) -> str:
        return next((a.message for a in self._answers if a.stop_reason in _BROKEN_OFF), "")

    @property
    def is_over(self) -> bool:
        return bool(self.error) or len(self._answers) == len(self._turns)

    def ask_next(self) -> Answer:
        turn = next(self._unasked)
        nobody: Any = {} if self._site.attended else {"person": None}
        self._site.agents.add(self.agent)
        try:
            result = self.agent.run(
                turn.question,
                check=turn.check or None,
                returns=turn.returns,
                into=turn.into,
                feedback=self._feedback,
                listen=self._follow,
                **nobody,
            )
        finally:
            self._site.agents.discard(self.agent)
        self._redactor.refresh()
        record, redact = self.agent.runs[-1], self._redactor.redact
        replies = [text for role, text in record.turns if role == "assistant"]
        if replies and result.stop_reason not in _BROKEN_OFF:
            self._exchanges[-1] = self._exchange(replies[-1])  # As it was repaired and redacted.
        answer = Answer(
            record.question,
            result.stop_reason,
            result.value,
            redact(result.text),
            redact(result.message),
            tuple(replace(c, name=redact(c.name), detail=redact(c.detail)) for c in result.checks),
            tuple(step.code for step in record.steps),
            result.usage,
            result.seconds,
        )
        self._answers.append(answer)
        return answer

    def rollout(self, name: str, sample: int) -> Rollout:
        pairs = zip(self._turns, self._answers, strict=False)
        marks = [answer.passed for turn, answer in pairs if turn.is_checked]
        reward = sum(marks) / len(marks) if marks and not self.error else None
        bare = Rollout(name, sample, reward, self.error, tuple(self._answers), self._model.name)
        # Again, since a value may have become known as a secret after it was sent.
        chats = [export.chat(outgoing(each, self._redactor)) for each in self._exchanges]
        if not chats:
            return bare
        # A reply may be repaired before it joins the history, so only requests are compared.
        earlier = [old for old, new in pairwise(chats) if not _extends(new, old[:-1])]
        replies = [len(chat) - 1 for chat in chats if _extends(chats[-1], chat[:-1])]
        return replace(bare, messages=chats[-1], replies=tuple(replies), earlier=tuple(earlier))

    def _exchange(self, reply: str) -> Request:
        return replace(self._sent, messages=(*self._sent.messages, Message("assistant", reply)))

    def _follow(self, event: Event) -> None:
        if isinstance(event, RunStarted) and self._site.stopped:
            raise KeyboardInterrupt
        if isinstance(event, RequestSent):
            self._sent = event.request
        elif isinstance(event, Replied):
            self._exchanges.append(self._exchange(event.text))


def _extends(chat: Chat, start: Chat) -> bool:
    return chat[: len(start)] == start
