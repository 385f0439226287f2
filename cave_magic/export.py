"""Runs as ordinary code, and a conversation as a script, a notebook, Markdown or JSON Lines."""

import ast
import inspect
import json
import os
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cave_magic.console import visible_text
from cave_magic.errors import StoreError, UsageError
from cave_magic.markdown import fenced, markdown_text, to_markdown
from cave_magic.messages import Message, Request
from cave_magic.privacy import REDACTED
from cave_magic.runtime.injection import skill_in
from cave_magic.runtime.patching import quiet
from cave_magic.store.erasure import ERASED
from cave_magic.transcript import RunRecord, StepRecord

VERSION = 1
"""Of the JSON Lines format."""

_SETS_STATE = re.compile(
    r"(?:manual_)?seed|use|set|(?:re)?set_(?!index|axis)\w+|(?:filter|simple)(?:warnings|filter)"
    r"|rc|update|register\w*|run_line_magic|run_cell_magic"
)
_SHOWS_ITSELF = frozenset({"print", "pprint", "display", "show", "info"})
_PYPLOT = re.compile(r"\b(?:plt|sns|matplotlib|seaborn)\b")
_PLOT_METHOD = re.compile(r"\.(?:plot|hist|boxplot)\w*\b")
_FUTURE = re.compile(r"^from __future__ import .*\n?", re.MULTILINE)
_CALLS_US = re.compile(r"^(?:import|from) cave_magic\b", re.MULTILINE)
_PREAMBLES = {
    "display(": "from IPython.display import display",
    "get_ipython()": "from IPython import InteractiveShell\n\n"
    "get_ipython = InteractiveShell.instance(user_ns=globals()).get_ipython",
    "_runner.run(": "import asyncio\n\n_runner = asyncio.Runner()",
}


def kept_steps(run: RunRecord) -> list[str]:
    """The steps that matter, the first under the question. None if no step succeeded."""
    cells = [code for _, code in _cells(run)]
    return [f"{_comment(run.question)}\n{cells[0]}", *cells[1:]] if cells else []


def kept_code(run: RunRecord) -> str:
    """The same as one cell."""
    return _future_first("\n\n".join(kept_steps(run)))


def write(
    runs: Sequence[RunRecord], path: str | os.PathLike[str], *, overwrite: bool = False
) -> Path:
    """Export in the format that the suffix names."""
    target = Path(path).expanduser()
    formats: dict[str, Callable[[Sequence[RunRecord]], str]] = {
        ".py": _script,
        ".ipynb": _notebook,
        ".md": _markdown,
        ".jsonl": _json_lines,
    }
    if (render := formats.get(target.suffix.lower())) is None:
        raise UsageError(f"Cannot tell the format of {target}. End it in {', '.join(formats)}.")
    if target.exists() and not overwrite:
        raise UsageError(f"{target} already exists. Choose another name, or ask to overwrite it.")
    content = render(runs).encode(errors="backslashreplace")
    real = target.resolve()
    draft = real.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        try:
            draft.write_bytes(content)
            if real.exists():
                draft.chmod(real.stat().st_mode)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(f"Could not write {target}: {error.strerror}.") from error
    return target


def _mattering(run: RunRecord) -> list[StepRecord]:
    kept: list[StepRecord] = []
    left, used = set(run.variables), set[str]()
    for step in reversed([step for step in run.steps if step.status == "ok"]):
        # An injection's names are those of its own module.
        nodes = [] if skill_in(step.code) else list(ast.walk(_parse(_python(step.code))))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        # Binding a name to what it already was changes nothing, but a fresh kernel needs it.
        bound = {name.id for name in names if isinstance(name.ctx, ast.Store)} | {
            node.asname or node.name.partition(".")[0]
            for node in nodes
            if isinstance(node, ast.alias)
        }
        needed = (left | used).intersection(step.writes) or used & bound
        if not kept or needed or step.outside or step.figures or any(map(_sets_state, nodes)):
            kept.append(step)
            used |= {*step.reads, *(n.id for n in names if not isinstance(n.ctx, ast.Store))}
    return kept[::-1]


def _sets_state(node: ast.AST) -> bool:
    """A seed, an option or a deletion, which leaves no new variable behind."""
    if isinstance(node, ast.Attribute | ast.Subscript):
        return isinstance(node.ctx, ast.Store)
    if isinstance(node, ast.Expr):
        return bool(_SETS_STATE.fullmatch(_called(node.value)))
    return isinstance(node, ast.Delete)


def _called(node: ast.expr) -> str:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name
    return ""


def _cells(run: RunRecord, *, script: bool = False) -> Iterator[tuple[StepRecord, str]]:
    steps = _mattering(run)
    for place, step in enumerate(steps):
        if skill := skill_in(step.code):
            # As ordinary code, its source would overwrite the user's variables.
            if not any(_activates(earlier.code, skill) for earlier in steps[:place]):
                yield step, f"import cave_magic\n\ncave_magic.activate_skill({skill!r})"
            continue
        last = step is steps[-1]
        into = run.into if step is run.steps[-1] and run.stop_reason == "answered" else None
        code = _ending(step, into, last=last, script=script)
        plotted = step.figures and (_PYPLOT.search(code) or _PLOT_METHOD.search(code))
        if plotted and (script or not last) and not code.endswith("plt.show()"):
            # Or the next step would draw on the same axes.
            imported = "" if "plt." in code else "\nimport matplotlib.pyplot as plt"
            code += f"{imported}\nplt.show()"
        for mark, what in ((REDACTED, "A secret"), (ERASED, "A forgotten text")):
            if mark in code:
                code = f"# {what} was removed from this step. Fill it in before running it.\n{code}"
        yield step, code


def _activates(code: str, skill: str) -> bool:
    return any(f"activate_skill({quote}{skill}{quote})" in code for quote in "'\"")


def _ending(step: StepRecord, into: str | None, *, last: bool, script: bool) -> str:
    """The step's code, rewritten at its end so that its value is bound and shown."""
    source = _python(step.code)
    body = _parse(source).body
    if not body:
        return _comment(source) if script else source
    start = _offset(source, body[-1].lineno, body[-1].col_offset)
    end = _offset(source, body[-1].end_lineno or 0, body[-1].end_col_offset or 0)
    statement, remark = source[start:end], source[end:].removeprefix(";")
    lines, value = [statement], None
    match body[-1]:
        case ast.Expr(expression) if _called(expression) not in _SHOWS_ITSELF:
            bare = isinstance(expression, ast.Tuple | ast.NamedExpr)
            lines, value = [], f"({statement})" if bare else statement
        case ast.Assign(targets=[ast.Name(name)]) if step.final:
            value = name
    if value is not None:
        if into and into != value:
            lines, value = [*lines, f"{into} = {value}"], into
        if step.figures:
            shown = (last and not script) or _PYPLOT.search(source)
            lines.append(value if shown else f"display({value})")
        else:
            lines.append(f"print({value})" if last and script else value)
    tail = "\n".join([lines[0] + remark, *lines[1:]])
    typed = step.code.strip("\n").rstrip()
    has_line_magics = "get_ipython()" in source[:start]
    if has_line_magics and not script and typed.endswith(source[start:]):
        return typed.removesuffix(source[start:]) + tail
    return source[:start] + tail


def _python(code: str) -> str:
    """With IPython's own syntax spelled as calls."""
    from IPython.core.inputtransformer2 import TransformerManager

    if _parse(code).body:
        return code.strip("\n").rstrip()
    return str(TransformerManager().transform_cell(code)).rstrip()


def _parse(source: str) -> ast.Module:
    try:
        with quiet():
            return ast.parse(source)
    except SyntaxError, ValueError:
        return ast.Module([], [])


def _offset(source: str, line: int, column: int) -> int:
    """Python counts columns in bytes."""
    lines = source.encode().splitlines(keepends=True)
    return len((b"".join(lines[: line - 1]) + lines[line - 1][:column]).decode())


def _comment(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in visible_text(text.strip()).splitlines())


def _future_first(code: str) -> str:
    return "".join(dict.fromkeys(_FUTURE.findall(code))) + _FUTURE.sub("", code)


def _why_omitted(run: RunRecord) -> str:
    if run.undone:
        return "This run was undone, so its code is left out."
    if run.stop_reason != "answered":
        ending = run.stop_reason.replace("_", " ")
        return f"This run ended without an answer ({ending}), so its code is left out."
    return ""


def _script(runs: Sequence[RunRecord]) -> str:
    blocks = []
    for run in runs:
        if omitted := _why_omitted(run):
            blocks.append(_comment(f"{run.question}\n\n{omitted}"))
            continue
        parts = [_without_await(code) for _, code in _cells(run, script=True)]
        parts += [_comment(f"Answer at the time: {run.prose}")] if run.prose else []
        blocks.append(f"{_comment(run.question)}\n" + "\n\n".join(parts))
    body = "\n\n\n".join(blocks)
    if _CALLS_US.search(body):
        body = f'get_ipython().run_line_magic("load_ext", "cave_magic")\n\n{body}'
    preambles = [code for use, code in _PREAMBLES.items() if use in body]
    # Two lines, since a question in either of them could declare the file's encoding.
    header = "# Exported from a notebook. Define the variables that it reads before running it.\n\n"
    return header + _future_first("\n\n".join([*preambles, body])).rstrip() + "\n"


def _without_await(source: str) -> str:
    """Each statement that awaits becomes a coroutine, and all of them run on one loop."""
    for statement in reversed(_parse(source).body):
        if not _compiled(statement).co_flags & inspect.CO_COROUTINE:
            continue
        start = _offset(source, statement.lineno, statement.col_offset)
        end = _offset(source, statement.end_lineno or 0, statement.end_col_offset or 0)
        function: Any = ast.parse("async def _step(): pass").body[0]
        function.body = [_Unannotated().visit(statement)]
        (inner,) = filter(inspect.iscode, _compiled(function).co_consts)
        if names := sorted({*inner.co_varnames, *inner.co_cellvars}):
            function.body.insert(0, ast.Global(names))
        before, after = re.sub(r"; *$", "\n", source[:start]), source[end:]
        source = f"{before}{ast.unparse(function)}\n\n_runner.run(_step()){after}"
    return source


class _Unannotated(ast.NodeTransformer):
    """A name that is declared global cannot be annotated."""

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return ast.copy_location(plain, node)


def _compiled(statement: ast.stmt) -> Any:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with quiet():
        return compile(ast.Module([statement], []), "<step>", "exec", flags)


def _sections(runs: Sequence[RunRecord]) -> Iterator[str | tuple[StepRecord, str]]:
    """Markdown, or a step with its code."""
    for run in runs:
        lines = [markdown_text(line.strip()) for line in run.question.splitlines() if line.strip()]
        yield "## " + "\n\n".join(lines)
        if omitted := _why_omitted(run):
            yield f"*{omitted}*"
            continue
        cells = list(_cells(run))
        yield from cells
        if run.prose:
            yield to_markdown(run.prose) + ("" if cells else "\n\n*Not computed: no code ran.*")


def _markdown(runs: Sequence[RunRecord]) -> str:
    parts = []
    for section in _sections(runs):
        if isinstance(section, str):
            parts.append(section)
        else:
            step, code = section
            parts.append(fenced(visible_text(code), "python"))
            parts += [fenced(visible_text(step.output), "text")] if step.output else []
    return "\n\n".join(parts) + "\n"


def _notebook(runs: Sequence[RunRecord]) -> str:
    cells, sections = [], list(_sections(runs))
    if any(_CALLS_US.search(each[1]) for each in sections if not isinstance(each, str)):
        sections.insert(0, (StepRecord("", "ok"), "%load_ext cave_magic"))
    for number, section in enumerate(sections, 1):
        cell: dict[str, object] = {"id": f"cell-{number}", "metadata": {}}
        if isinstance(section, str):
            cell |= {"cell_type": "markdown", "source": section}
        else:
            step, code = section
            output = {"output_type": "stream", "name": "stdout", "text": visible_text(step.output)}
            cell |= {"cell_type": "code", "source": code, "execution_count": None}
            cell["outputs"] = [output] if step.output else []
        cells.append(cell)
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}}
    return json.dumps(notebook | {"cells": cells}, indent=1, ensure_ascii=False) + "\n"


def _json_lines(runs: Sequence[RunRecord]) -> str:
    return "".join(json_line(run.to_json()) for run in runs)


def json_line(record: dict[str, Any]) -> str:
    return json.dumps({"version": VERSION} | record) + "\n"


def chat(request: Request) -> list[dict[str, Any]]:
    """In the format of Chat Completions, which training libraries read."""
    turns = [{"role": message.role, "content": _content(message)} for message in request.messages]
    return [{"role": "system", "content": request.system}, *turns]


def _content(message: Message) -> str | list[dict[str, Any]]:
    from cave_magic.providers.remote import data_url

    images = [{"type": "image_url", "image_url": {"url": data_url(i)}} for i in message.images]
    return [{"type": "text", "text": message.text}, *images] if images else message.text
