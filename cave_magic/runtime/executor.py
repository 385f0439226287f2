"""Runs one step's code in the namespace. Protecting the namespace is the caller's job."""

import ast
import contextvars
import hashlib
import inspect
import linecache
import sys
import threading
import time
import traceback
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from types import CodeType
from typing import TYPE_CHECKING, Any, Literal

from cave_magic.runtime import figures
from cave_magic.runtime.capture import Capture, capturing
from cave_magic.runtime.describe import Labels, preview
from cave_magic.runtime.describe.frames import holds_lazy
from cave_magic.runtime.describe.view import is_published
from cave_magic.runtime.drawing import may_draw
from cave_magic.runtime.easel import Easel, Sheet
from cave_magic.runtime.interrupts import Deadline, Hold, interrupt
from cave_magic.runtime.patching import quiet, replaced
from cave_magic.steps import Failure, Outcome

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_MESSAGE_CHARACTERS = 5_000
_LEFT_BY_PYTHON = (
    "__builtins__",
    "__warningregistry__",
    "__annotate__",
    "__conditional_annotations__",
    "__doc__",
    "__name__",
)


@dataclass(frozen=True)
class Program:
    """What is judged is what runs: the source and tree after IPython's transforms."""

    source: str
    tree: ast.Module
    filename: str
    parts: tuple[CodeType, ...]
    """The last one evaluates to the step's value."""


class Executor:
    def __init__(self, namespace: dict[str, object], shell: InteractiveShell | None) -> None:
        self._namespace = namespace
        self._shell = shell
        self.easel = Easel()

    def compile(self, code: str, *, final: bool) -> Program:
        source = self._shell.transform_cell(code) if self._shell else code
        filename = f"<step {hashlib.sha256(source.encode(errors='replace')).hexdigest()[:8]}>"
        with quiet():
            try:
                tree = ast.parse(source, filename)
            except (ValueError, RecursionError, MemoryError) as error:
                raise SyntaxError(str(error) or "too deeply nested") from None
            if self._shell:
                tree = self._shell.transform_ast(tree)
            body, last = _split_value(tree.body, final=final)
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            parts = [compile(ast.Module(body, []), filename, "exec", flags, dont_inherit=True)]
            if last:
                parts.append(compile(ast.Expression(last), filename, "eval", flags, True))
        return Program(source, tree, filename, tuple(parts))

    def run(
        self,
        program: Program,
        hold: Hold,
        *,
        timeout: float | None,
        may_see: Callable[[str], bool] | None,
    ) -> Outcome:
        """`may_see` asks for figures as images, and judges them by the text drawn into them."""
        # Lets tracebacks, and later judgements of functions defined here, find the source.
        lines = program.source.splitlines(keepends=True)
        linecache.cache[program.filename] = (len(program.source), None, lines, program.filename)
        drawing = may_draw(program.source, program.parts, self._namespace)
        with self.easel.turn(hold, drawing=drawing) as sheet:
            return self._run(program, hold, sheet, timeout, may_see)

    def _run(
        self,
        program: Program,
        hold: Hold,
        sheet: Sheet,
        timeout: float | None,
        may_see: Callable[[str], bool] | None,
    ) -> Outcome:
        before = figures.sizes(sheet.figures)
        status: Literal["ok", "failed", "timed_out", "interrupted"] = "ok"
        value, failure, started = None, None, time.perf_counter()
        capture = Capture(echo=self._shell is not None, reads_figures=may_see is not None)
        with capturing(capture), self._contained(capture):
            with Deadline(timeout) as deadline:
                try:
                    value = hold.allow(lambda: self._evaluate(program, capture, sheet))
                except KeyboardInterrupt:
                    status = "interrupted"
                except BaseException as error:
                    status, failure = "failed", _failure(error, program)
                    self._show_failure(error, capture)
            if deadline.expired:
                status, hold.pending = "timed_out", False
            if status != "ok":
                figures.close([each for each in sheet.figures if each not in before])
            elif not capture.figures:
                # pyplot draws on the current figure, which may be one that was open already.
                sizes = figures.sizes(sheet.figures)
                drawn = [each for each, size in sizes.items() if before.get(each) != size]
                capture.figures = len(drawn)
                capture.images = [figures.render(each) for each in drawn if may_see]
                capture.read(drawn)
        if may_see and capture.images and not may_see("\n".join(capture.wording)):
            capture.images = []
        return Outcome(
            status,
            value if status == "ok" else None,
            capture.text,
            failure,
            capture.figures,
            tuple(capture.images),
            seconds=time.perf_counter() - started,
        )

    def _evaluate(self, program: Program, capture: Capture, sheet: Sheet) -> object:
        if self._shell:
            _trigger(self._shell, "pre_execute", sheet)
        scope = self._shell.user_global_ns if self._shell else self._namespace
        for part in program.parts:
            value = eval(part, scope, self._namespace)
            if part.co_flags & inspect.CO_COROUTINE:
                value = self._await(value, capture)
        if self._shell:
            _trigger(self._shell, "post_execute", sheet)
            _show_value(value, capture)
        return value

    def _await(self, coroutine: Coroutine[Any, Any, object], capture: Capture) -> object:
        """The kernel's own loop is busy running this cell, so the step gets one of its own."""
        import asyncio
        from concurrent.futures import Future

        result: Future[object] = Future()
        loop = asyncio.new_event_loop()
        runner = asyncio.Runner(loop_factory=lambda: loop)

        def work() -> None:
            try:
                with self._watching_displays(capture), runner:
                    result.set_result(runner.run(coroutine))
            except BaseException as error:
                if not result.done():
                    result.set_exception(error)

        worker = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
        try:
            worker.start()
            while not result.done():
                time.sleep(0.005)
        finally:
            if not result.done() and worker.ident:
                interrupt(worker.ident)
                if not loop.is_closed():
                    loop.call_soon_threadsafe(int)  # Wakes the loop, so that the interrupt lands.
                worker.join(2)
        return result.result()

    @contextmanager
    def _watching_displays(self, capture: Capture) -> Iterator[None]:
        publisher: Any = self._shell and self._shell.display_pub
        with ExitStack() as hooks:
            if hasattr(publisher, "register_hook"):
                publisher.register_hook(capture.on_display)
                hooks.callback(publisher.unregister_hook, capture.on_display)
            yield

    @contextmanager
    def _contained(self, capture: Capture) -> Iterator[None]:
        absent = [name for name in _LEFT_BY_PYTHON if name not in self._namespace]
        self._namespace.setdefault("__name__", "__main__")  # Classes need a module.
        with ExitStack() as stack:
            stack.enter_context(self._watching_displays(capture))
            if self._shell and hasattr(self._shell, "ask_exit"):
                # IPython's own exit() would shut the kernel down.
                stack.enter_context(replaced(self._shell, "ask_exit", sys.exit))
            for name in absent:
                stack.callback(self._namespace.pop, name, None)
            yield

    def _show_failure(self, error: BaseException, capture: Capture) -> None:
        """As display data, since an error output would fail papermill though the agent recovers."""
        if self._shell and hasattr(self._shell, "kernel"):
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if frame.filename.startswith("<step ")]
            lines = [f"line {frame.lineno}: {frame.line}" for frame in own[:5]]
            lines.append(f"\x1b[31m{type(error).__name__}\x1b[0m: {_message(error)}")
            with capture.unrecorded():
                self._shell.display_pub.publish({"text/plain": "\n".join(lines)})


def _trigger(shell: InteractiveShell, event: str, sheet: Sheet) -> None:
    """IPython's own trigger swallows interrupts. A broken hook is reported when the cell ends."""
    for callback in list(shell.events.callbacks[event]):
        with suppress(Exception):
            if getattr(callback, "__name__", "") == "flush_figures":
                figures.flush_inline(callback, sheet.figures)
            else:
                callback()


def _split_value(body: list[ast.stmt], *, final: bool) -> tuple[list[ast.stmt], ast.expr | None]:
    match body[-1:]:
        case [ast.Expr(value)]:
            return body[:-1], value
        case [ast.Assign(targets=[ast.Name(name) as target])] if final:
            return body, ast.copy_location(ast.Name(name, ast.Load()), target)
    return body, None


def _show_value(value: Any, capture: Capture) -> None:
    from IPython.display import Pretty, display

    if value is None or (capture.figures and figures.is_drawing(value)):
        return
    if figures.is_drawing(value):
        value = getattr(value, "figure", value)
    elif holds_lazy(value):  # Displaying it may run its query.
        value = Pretty(data=preview(value, privacy="values", labels=Labels(), budget=1000))
    # 3.5 reads better than np.float64(3.5), in a dict or a list too.
    numpy = sys.modules.get("numpy")
    with capture.unrecorded(), numpy.printoptions(legacy="1.25") if numpy else nullcontext():
        display(value)
    if hasattr(type(value), "findobj"):
        capture.read([value])  # A figure that pyplot does not know of.


def _message(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return "A step may not exit the interpreter."
    try:
        return str(error)[:_MESSAGE_CHARACTERS]
    except Exception:
        return ""


def _failure(error: BaseException, program: Program) -> Failure:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == program.filename]
    published = next(filter(is_published, type(error).__mro__))
    line = lines[-1] if lines else None
    return Failure(type(error).__name__, _message(error), line, published.__name__)
