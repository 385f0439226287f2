"""The public class, and the one place where the parts are wired together."""

import keyword
import re
import threading
import time
import uuid
from collections.abc import Callable, Collection, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from traitlets import TraitError

from cave_magic.errors import ProviderError, UsageError, did_you_mean
from cave_magic.events import (
    Event,
    Notice,
    Replied,
    RequestSent,
    Result,
    RunFinished,
    RunStarted,
    StepDecided,
    StepFinished,
    StepProposed,
)
from cave_magic.messages import Privacy, Request, Usage
from cave_magic.protocols import Model, Person
from cave_magic.providers.consent import require_consent
from cave_magic.providers.resolve import resolve_model
from cave_magic.runtime.cells import recent_cells
from cave_magic.runtime.describe import brief, preview
from cave_magic.runtime.interrupts import held, interrupt
from cave_magic.runtime.transactions import Reverted
from cave_magic.runtime.workspace import ScopedRuntime, Workspace
from cave_magic.semantic import prompt
from cave_magic.semantic.approval import GO_ON, Approve, Gate
from cave_magic.semantic.coach import Coach
from cave_magic.semantic.dialogue import Dialogue
from cave_magic.semantic.history import HARMLESS, History, Turn
from cave_magic.semantic.loop import INTERRUPTED, Loop
from cave_magic.semantic.observation import shorten
from cave_magic.semantic.style import Style
from cave_magic.settings import Cave
from cave_magic.steps import Step

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

# Not an e-mail address, a matrix product, a decorator, or anything quoted as code.
_MENTION = re.compile(
    r"```.*?```|`[^`\n]*`|^@[\w.]+(?:\(.*?\))?\n|(?<![\w@'\"/)\]])@([^\W\d]\w*)(?![\w\[])",
    re.S | re.M,
)
_ANSWER_TOKENS = 1_000
_LISTING_TOKENS = 20_000


class Options(TypedDict, total=False):
    """For one run. Whatever is missing or None comes from the settings."""

    model: object
    approve: Approve | None
    privacy: Privacy | None
    max_steps: int | None
    timeout: float | None
    into: str | None
    only: Collection[str] | None
    person: Person | None
    listen: Callable[[Event], None] | None


@dataclass(frozen=True)
class _Plan:
    """A question with its options settled and checked."""

    question: str
    settings: Cave
    model: Model
    person: Person | None
    into: str | None
    only: Collection[str] | None


class Agent:
    """Answers questions by running Python in a namespace, which it uses directly, not a copy."""

    def __init__(
        self,
        namespace: dict[str, Any] | None = None,
        *,
        shell: "InteractiveShell | None" = None,
        settings: Cave | None = None,
        **overrides: Any,
    ) -> None:
        self.settings = settings or Cave()
        _apply(self.settings, overrides)
        self.namespace = shell.user_ns if shell else {} if namespace is None else namespace
        if not isinstance(self.namespace, dict):
            raise UsageError("`namespace` must be a dict of names and objects.")
        self.usage = Usage()
        """Of the whole conversation."""
        self.sent: Request | None = None
        """The last request, exactly as it left."""
        self._workspace = Workspace(self.namespace, shell, self.settings)
        self._history = History()
        self._models: dict[tuple[object, ...], Model] = {}
        self._running_in: int | None = None
        self._running = threading.RLock()

    def run(self, question: str, **options: Unpack[Options]) -> Result:
        """Answer a question. Bad input raises `UsageError`; any other ending is in the result."""
        events = self.stream(question, **options)
        event = next(events)
        while not isinstance(event, RunFinished):
            try:
                for event in events:  # noqa: B007
                    pass
            except KeyboardInterrupt as stop:
                event = events.throw(stop)  # It landed between two events.
        return event.result

    def stream(self, question: str, **options: Unpack[Options]) -> Generator[Event, None, None]:
        """The same, event by event. Nothing runs between events, and closing it ends the run."""
        plan = self._plan(question, options)
        return self._record(plan, options.get("listen") or (lambda _: None))

    def stop(self) -> None:
        """Interrupt the run in progress, from any thread."""
        with self._running:
            if self._running_in is not None:
                interrupt(self._running_in)

    def inject(self, name: str, value: object, description: str = "") -> None:
        self.namespace[_checked_name(name)] = value
        self._history.touched.add(name)
        self._workspace.notes.pop(name, None)
        if description:
            self._workspace.notes[name] = description

    def retrieve(self, name: str) -> Any:
        self._require([name])
        return self.namespace[name]

    def undo(self) -> Reverted:
        """Take back the last run that changed anything."""
        return self._revert(self._workspace.ledger.undo, prompt.UNDONE)

    def redo(self) -> Reverted:
        return self._revert(self._workspace.ledger.redo, prompt.REDONE)

    def reset(self) -> None:
        """Forget the conversation. Variables and undo are untouched."""
        self._history, self.usage, self.sent = History(), Usage(), None

    def close(self) -> None:
        """Release connections and the embedded engine. Asking again brings them back."""
        while self._models:
            _, model = self._models.popitem()
            getattr(model, "close", lambda: None)()

    @property
    def model(self) -> Model:
        return self._resolve(self.settings)

    def diagnose(self) -> tuple[bool, str]:
        """Whether the model is usable, and if not, the remedy."""
        from cave_magic.providers.diagnose import diagnose

        try:
            return diagnose(self.model)
        except UsageError as error:
            return False, str(error)

    def names(self) -> list[str]:
        return list(self._workspace.variables())

    def variables(self) -> str:
        """The variables, as the model would be told of them."""
        workspace = self._workspace
        briefing = brief(
            workspace.variables(),
            "",
            told={},
            touched=self._history.touched,
            privacy=self.settings.privacy,
            labels=workspace.labels,
            budget=_LISTING_TOKENS,
        )
        workspace.redactor.refresh()
        return workspace.redactor.redact(briefing.text)

    def fix_question(self, privacy: Privacy | None = None) -> str:
        """A question that asks to repair the last cell that failed."""
        shell = self._workspace.shell
        failed = [cell for cell in (recent_cells(shell) if shell else []) if cell.failure]
        if not failed or not (failure := failed[-1].failure):
            raise UsageError("No recent cell has failed, so there is nothing to fix.")
        if (privacy or self.settings.privacy) == "schema":
            raise UsageError(
                "A fix sends the cell and its error, which may hold values. "
                "To allow that, use `%cave fix --privacy values`."
            )
        redactor = self._workspace.redactor
        redactor.refresh()
        error = shorten(redactor.redact(f"{failure.kind}: {failure.message}"), 600)
        return prompt.fix(failed[-1].source, error)

    def _plan(self, question: str, options: Options) -> _Plan:
        chosen: dict[str, Any] = {key: v for key, v in options.items() if v is not None}
        into, only, person, _ = (
            chosen.pop(key, None) for key in ("into", "only", "person", "listen")
        )
        settings = Cave(**self.settings.trait_values(config=True))
        _apply(settings, chosen)
        if not isinstance(question, str) or not question.strip():
            raise UsageError("There is no question. Write one on the line below `%%cave`.")
        only = [only] if isinstance(only, str) else only
        self._require(only or [])
        mentioned = [name for name in _MENTION.findall(question) if name]
        self._require(mentioned, prefix="@")
        if only is not None and (outside := set(mentioned) - set(only)):
            raise UsageError(f"@{min(outside)} is not among the variables of --with.")
        if self._running_in is not None:
            raise UsageError("This agent is in the middle of a run. Finish or close it first.")
        if person is None:
            from cave_magic.console import available_person

            person = available_person()
        if settings.approve == "ask" and not person:
            raise UsageError(f"Nobody can approve steps here. {GO_ON}")
        into = None if into is None else _checked_name(into)
        model = self._resolve(settings)
        require_consent(model, person.confirm if person else None)
        return _Plan(question, settings, model, person, into, only)

    def _resolve(self, settings: Cave) -> Model:
        spec = settings.model
        key = (
            spec if isinstance(spec, str | None) else id(spec),
            id(settings.client),
            settings.base_url,
            settings.effort,
            settings.max_reply_tokens,
            settings.context_window,
            settings.small_model,
        )
        if key not in self._models:
            self._models[key] = resolve_model(spec, settings)
        return self._models[key]

    def _require(self, names: Collection[str], prefix: str = "") -> None:
        for name in names:
            if name not in self.namespace:
                nearest = did_you_mean(prefix + name, (prefix + each for each in self.names()))
                raise UsageError(f"There is no variable {prefix}{name}.{nearest}")

    def _revert(self, action: Callable[[], Reverted], notice: str) -> Reverted:
        if self._running_in is not None:
            raise UsageError("This agent is in the middle of a run. Finish or stop it first.")
        with held():
            reverted = action()
            self._history.touched |= {change.name for change in reverted.changes}
            self._history.add(Turn("user", "observation", notice, HARMLESS))
        return reverted

    def _record(self, plan: _Plan, listen: Callable[[Event], None]) -> Generator[Event, None, None]:
        """Pass a run's events on, and see that it ends with a result whatever happens."""
        steps: dict[int, Step] = {}
        usage, started = Usage(), time.perf_counter()
        result = INTERRUPTED
        try:
            self._running_in = threading.get_ident()
            self._workspace.ledger.open_run(plan.question)
            with closing(self._work(plan)) as events:
                for event in events:
                    match event:
                        case RunFinished(result):
                            break
                        case RequestSent(request):
                            self.sent = request
                        case Replied():
                            usage += event.usage
                        case StepProposed(step) | StepDecided(step) | StepFinished(step):
                            steps[step.number] = step
                    listen(event)
                    yield event
        except KeyboardInterrupt:
            pass
        except ProviderError as error:
            result = Result("provider_error", message=self._workspace.redactor.redact(str(error)))
        finally:
            with held():
                with self._running:
                    self._running_in = None
                self.usage += usage
                seconds = time.perf_counter() - started
                result = replace(result, steps=tuple(steps.values()), usage=usage, seconds=seconds)
                result = self._deliver(result, plan.into, listen)
                self._workspace.ledger.close_run()
                listen(finished := RunFinished(result))
        yield finished

    def _work(self, plan: _Plan) -> Generator[Event, None, None]:
        settings, model = plan.settings, plan.model
        privacy = settings.privacy
        yield RunStarted(uuid.uuid4().hex, plan.question, model.name, model.destination, privacy)
        traits = yield from model.prepare()
        scope = None if plan.only is None else set(plan.only)
        sees_images = traits.sees_images and privacy == "values"
        runtime = ScopedRuntime(self._workspace, scope, privacy, sees_images)
        style = Coach(runtime) if traits.small else Style(runtime)
        dialogue = Dialogue(self._history, model, traits, runtime, style)
        dialogue.open(plan.question, wants_object=plan.into is not None)
        gate = Gate(runtime, settings.approve, plan.person, settings.timeout)
        loop = Loop(dialogue, runtime, gate, style, settings.max_steps, settings.max_tokens)
        yield RunFinished((yield from loop.run()))

    def _deliver(self, result: Result, into: str | None, listen: Callable[[Event], None]) -> Result:
        outcome = result.steps[-1].outcome if result.steps else None
        if result.stop_reason in ("interrupted", "rejected"):
            applied = not result.steps or (outcome and outcome.status == "ok")
            notice = prompt.STOPPED if applied else prompt.NOT_APPLIED
            self._history.add(Turn("user", "observation", notice, HARMLESS))
        if result.stop_reason != "answered":
            return result
        value = outcome.value if outcome else None
        text = result.text or (outcome.output.strip() if outcome else "")
        if value is not None and not result.text:
            labels = self._workspace.labels
            text = preview(value, privacy="values", labels=labels, budget=_ANSWER_TOKENS)
        if into and value is not None:
            self._workspace.bind(into, value)
        elif into:
            listen(Notice(f"The answer is not an object, so `{into}` was left as it was."))
        return replace(result, value=value, text=text)


def _apply(settings: Cave, values: dict[str, Any]) -> None:
    known = settings.trait_names(config=True)
    for name, value in values.items():
        if name not in known:
            raise UsageError(f"There is no setting {name}.{did_you_mean(name, known)}")
        try:
            setattr(settings, name, value)
        except TraitError as error:
            raise UsageError(str(error)) from None


def _checked_name(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise UsageError(f"{name!r} cannot be the name of a variable.")
    return name
