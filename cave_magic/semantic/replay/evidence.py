"""What a run's code depended on, so that a replay can tell whether it still holds."""

import ast
import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType

from cave_magic.events import Event, StepDecided, StepFinished
from cave_magic.runtime.describe import describe, literals_in
from cave_magic.runtime.describe.frames import as_frame, as_lazy, dtype_of, dtype_text
from cave_magic.runtime.describe.literals import literal
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic.recorder import Recorder
from cave_magic.steps import Step
from cave_magic.transcript import RunRecord

Schema = dict[str, str]
TYPE = "type"
_DESCRIPTION_TOKENS = 2_000
_COLUMNS = 500


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:32]


def schema_of(value: object) -> Schema:
    """Its type, and under each quoted label that column's."""
    kind = type(value)
    named = vars(value).get("__name__") if issubclass(kind, ModuleType) else kind.__name__
    schema = {TYPE: f"{kind.__module__.partition('.')[0]} {named}"}
    if frame := as_frame(value):
        whole = getattr(frame.native, "dtypes", None) if not frame.is_series else None
        labels = frame.labels()
        types = [dtype_of(frame.column(i)) for i in range(len(labels))] if whole is None else whole
        columns = list(zip(labels, types, strict=True))
    else:
        columns = lazy[1]() if (lazy := as_lazy(value)) else []
    names = {kind: dtype_text(kind, values=False) for kind in {str(kind) for _, kind in columns}}
    return schema | {f"[{literal(label)}]": names[str(kind)] for label, kind in columns}


def _results_digest(run: RunRecord) -> str:
    return digest(*(step.output for step in run.steps if step.status == "ok"))


class Evidence:
    """Follows a run's events, after its recorder."""

    def __init__(self, workspace: Workspace, recorder: Recorder) -> None:
        self.results: dict[int, str] = {}
        self.made: dict[int, str] = {}
        self._workspace = workspace
        self.recorder = recorder
        self._schemas: dict[str, Schema] = {}
        self._written: set[str] = set()

    def note(self, event: Event) -> None:
        match event:
            case StepDecided(step) if step.state in ("approved", "allowed"):
                for name in step.effects.reads - self._written - self._schemas.keys():
                    self._schemas[name] = schema_of(self._workspace.namespace.get(name))
            case StepFinished(step) if step.outcome:
                outcome, number = step.outcome, step.number
                images = (image.base64 for image in outcome.images)
                value = self.recorder.values.get(number, "")
                self.results[number] = digest(outcome.output, value, *images)
                written = [change.name for change in outcome.changes]
                self._written.update(written)
                self.made[number] = "" if step.final else self._described(written)

    def inputs(self, steps: Sequence[Step]) -> dict[str, Schema]:
        """Only the columns that the code names, or all of a table if it names none."""
        spelt = {f"[{literal(word)}]" for step in steps for word in literals_in(step.code)}
        inputs = {}
        for name in sorted(self._schemas.keys() & {n for s in steps for n in s.effects.reads}):
            schema = self._schemas[name]
            used = [key for key in schema if key in spelt] or list(schema)[:_COLUMNS]
            inputs[name] = {key: schema[key] for key in (TYPE, *used)}
        return inputs

    def prose_basis(self, steps: Sequence[Step]) -> str:
        """All that closing words could have been about."""
        names = sorted(self._written.union(*(step.effects.reads for step in steps)))
        return digest(self._described(names), *(self.results[step.number] for step in steps))

    def _described(self, names: list[str]) -> str:
        namespace, labels = self._workspace.namespace, self._workspace.labels
        return digest(
            *(
                describe(
                    name,
                    namespace[name],
                    privacy="values",
                    labels=labels,
                    budget=_DESCRIPTION_TOKENS,
                )
                for name in names
                if name in namespace
            )
        )


def quoted_values(codes: Sequence[str], question: str, inputs: dict[str, Schema]) -> set[object]:
    """Constants that come from neither the question nor the schema, so perhaps from a result."""
    labels = {key for schema in inputs.values() for key in schema}
    found: set[object] = set()
    for code in codes:
        with suppress(SyntaxError):
            found.update(n.value for n in ast.walk(ast.parse(code)) if isinstance(n, ast.Constant))
    return {
        value
        for value in found
        if type(value) in (str, int, float)
        and f"[{literal(value)}]" not in labels
        and not occurs(value, question)
    }


def quoted_in_prose(run: RunRecord) -> set[object]:
    """Figures and names in the closing words that come from neither the question nor the run."""
    own = "\n".join([run.question, _shown(run)])
    words = re.findall(r"\d+(?:\.\d+)?|\b[A-Z]\w+", re.sub(r"(?<=\d),(?=\d{3})", "", run.prose))
    return {float(word) if "." in word else word for word in words if not occurs(word, own)}


def still_hold(leaned: dict[str, str], runs: Sequence[RunRecord]) -> bool:
    latest = {run.question: run for run in runs if run.stop_reason == "answered"}
    return all(q in latest and _results_digest(latest[q]) == then for q, then in leaned.items())


def leans_on(values: set[object], earlier: Sequence[RunRecord]) -> dict[str, str]:
    """The earlier runs whose results the values may have been copied from."""
    leaned = {}
    for run in earlier:
        shown = _shown(run)
        figures = [float(figure) for figure in re.findall(r"-?\d+\.\d+", shown)]
        for value in values:
            places = len(str(value).partition(".")[2])
            rounded = type(value) is float and any(round(f, places) == value for f in figures)
            # A lone digit is nearly always a count of rows or decimals, unless it was the answer.
            if rounded or (occurs(value, shown) if len(str(value)) > 1 else shown == str(value)):
                leaned[run.question] = _results_digest(run)
    return leaned


def _shown(run: RunRecord) -> str:
    return "\n".join(step.output for step in run.steps if step.status == "ok")


def occurs(value: object, text: str) -> bool:
    return bool(re.search(rf"(?i)(?<![\w.]){re.escape(str(value))}(?!\w|\.\d)", text))
