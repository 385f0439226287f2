"""Mends slips of form in a draft, before anyone is asked to approve it."""

import ast
import builtins
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from cave_magic.runtime.describe import definitions
from cave_magic.semantic.coach import roles
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.wording import CHANGES, ideas, stems

Edit = tuple[Any, str]

_IMPORTS = {
    "pd": "import pandas as pd",
    "np": "import numpy as np",
    "pl": "import polars as pl",
    "sns": "import seaborn as sns",
    "plt": "import matplotlib.pyplot as plt",
    "stats": "from scipy import stats",
    **{name: f"import {name}" for name in ("math", "re", "statistics", "datetime", "calendar")},
    **{
        name: f"from {module} import {name}"
        for module, names in {
            "scipy.stats": "pearsonr spearmanr shapiro zscore skew kurtosis ttest_ind f_oneway",
            "sklearn.cluster": "KMeans",
            "sklearn.ensemble": "RandomForestClassifier RandomForestRegressor",
            "sklearn.impute": "SimpleImputer",
            "sklearn.preprocessing": "LabelEncoder MinMaxScaler OneHotEncoder StandardScaler",
            "sklearn.linear_model": "LinearRegression LogisticRegression",
            "sklearn.model_selection": "train_test_split",
            "sklearn.metrics": "accuracy_score mean_squared_error r2_score",
        }.items()
        for name in names.split()
    },
}
_ONLY_ASKS = re.compile(r"(?i)^[\d. ]*(?:what(?! if| about)|which|who|when|how many|is|are)\b")
_SAMPLED = {"skew", "kurtosis", "shapiro", "normaltest", "ttest_ind", "mannwhitneyu", "f_oneway"}


@dataclass(frozen=True)
class Setting:
    reading: Reading
    namespace: dict[str, object]
    """All of it, whatever the scope, so that no name of the user's is taken for free."""
    example: str
    """The code of the likest worked example."""


def repair(code: str, setting: Setting) -> str:
    for mend in _REPAIRS:
        code = apply(code, list(mend(ast.parse(code), code, setting)))
    return _with_imports(code, setting)


def apply(code: str, edits: list[Edit]) -> str:
    """Replace nodes in the text, so that the model's own layout and comments stay."""
    source = code.encode()
    starts = [0, *(found.end() for found in re.finditer(b"\n", source))]
    limit = len(source)
    for node, text in sorted(edits, key=lambda e: (e[0].lineno, e[0].col_offset), reverse=True):
        start = starts[node.lineno - 1] + node.col_offset
        end = starts[node.end_lineno - 1] + node.end_col_offset
        if end <= limit:
            source, limit = source[:start] + text.encode() + source[end:], start
    return source.decode().strip()


def column_of(node: ast.expr) -> object:
    """The label in `table["label"]`, `table.label` or `pl.col("label")`."""
    match node:
        case ast.Subscript(slice=ast.Constant(label)) | ast.Attribute(attr=label):
            return label
        case ast.Call(ast.Attribute(attr="col"), [ast.Constant(label)]):
            return label
    return None


def _text(code: str, node: ast.AST) -> str:
    return ast.get_source_segment(code, node) or ""


def _bound(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
                names.add(name)
            case ast.alias(name, asname):
                names.add(asname or name.partition(".")[0])
    return names


def _undefined(tree: ast.AST, setting: Setting) -> list[ast.Name]:
    known = _bound(tree) | setting.namespace.keys() | vars(builtins).keys()
    return [n for n in ast.walk(tree) if isinstance(n, ast.Name) and n.id not in known]


def _unprint(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """The answer is the object, not its printed text."""
    match tree.body[-1:]:
        case [ast.Expr(ast.Call(ast.Name("print"), [*_, value]) as call)]:
            if isinstance(value, ast.JoinedStr):
                parts = [p.value for p in value.values if isinstance(p, ast.FormattedValue)]
                if len(parts) == 1:
                    yield call, ast.unparse(parts[0])
            elif all(isinstance(other, ast.Constant) for other in call.args[:-1]):
                yield (
                    call,
                    f"({_text(code, value)})"
                    if value.lineno != value.end_lineno
                    else _text(code, value),
                )


def _gather_prints(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """Several labelled prints at the end become one dict, so that the answer holds them all."""
    printed: list[tuple[ast.stmt, str]] = []
    for statement in reversed(tree.body):
        match statement:
            case ast.Expr(
                ast.Call(
                    ast.Name("print"),
                    [ast.Constant(str(label)), value]
                    | [ast.JoinedStr([ast.Constant(str(label)), ast.FormattedValue(value)])],
                )
            ):
                printed.append((statement, f"{literal(label.strip(':= '))}: {ast.unparse(value)}"))
            case _:
                break
    if len(printed) > 1:
        yield printed[0][0], f"{{{', '.join(entry for _, entry in reversed(printed))}}}"
        yield from ((statement, "") for statement, _ in printed[1:])


def _restore_the_join(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """Small models take a name that an example made for one that exists."""
    used = any(isinstance(node, ast.Name) and node.id == "joined" for node in ast.walk(tree))
    if used and "joined" not in _bound(tree) and setting.example.startswith("joined = "):
        yield _before(tree, code, setting.example.partition("\n")[0])


def _before(tree: ast.Module, code: str, line: str) -> Edit:
    return tree.body[0], f"{line}\n{_text(code, tree.body[0])}"


def _keep_labels(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """A bare list of figures does not say which group each is of."""
    match tree.body[-1:]:
        case [ast.Expr(ast.Call(ast.Attribute(ast.Call() as figures, "tolist")) as call)]:
            if re.search(r"groupby.*\.(?:mean|sum|median|max|min|size)\(\)$", _text(code, figures)):
                yield call, _text(code, figures)


def _skip_gaps(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """One missing value makes the whole result NaN in SciPy, where pandas would skip it."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), samples) if name in _SAMPLED:
                for sample in samples:
                    column = setting.reading.by_label.get(column_of(sample))
                    if column and column.nulls and isinstance(sample, ast.Subscript):
                        yield sample, f"{_text(code, sample)}.dropna()"
            case ast.Subscript(ast.Call(ast.Attribute(attr="corrcoef"), [one, other]), cell):
                labelled = {column_of(one), column_of(other)} <= setting.reading.by_label.keys()
                if labelled and ast.unparse(cell) in ("(0, 1)", "(1, 0)"):
                    yield node, f"{_text(code, one)}.corr({_text(code, other)})"


def _parse_numbers(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """Figures held as text, such as $1,200, add up and compare by their spelling."""
    reading = setting.reading
    if reading.asks_for_change or re.search(r"""to_numeric|astype|\.str\.|== ["']""", code):
        return
    used = _labels_computed_with(tree)
    for name, table in reading.tables.items():
        texts = [
            literal(column.label)
            for column in table.columns
            if column.looks_like == "number"
            and roles.is_measure(column)
            and column.label in used
            and not re.search(r",(?!\d{3}(?!\d))|(?:^| )0\d", " ".join(map(str, column.values)))
        ]
        if texts and table.library == "pandas" and re.search(rf"\b{re.escape(name)}\b", code):
            parsed = (
                f'{label}: pd.to_numeric({name}[{label}].replace("[$€£,% ]", "", regex=True))'
                for label in texts
            )
            yield _before(tree, code, f"{name} = {name}.assign(**{{{', '.join(parsed)}}})")
            return


def _labels_computed_with(tree: ast.Module) -> set[object]:
    """Not those whose gaps are counted, or that only label the answer."""
    idle: list[ast.expr | None] = []
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Subscript(slice=label), "isna" | "isnull" | "notna" | "notnull"):
                idle.append(label)
            case ast.IfExp(_, one, other):
                idle += [one, other]
            case ast.Dict(keys) if node is getattr(tree.body[-1], "value", None):
                idle += keys
    return {n.value for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in idle}


def _name_the_table(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """Small models call any table `df`."""
    if len(setting.reading.tables) == 1:
        for name in _undefined(tree, setting):
            if name.id in ("df", "data"):
                yield name, next(iter(setting.reading.tables))


def _use_the_loaded_table(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """Small models load a file that they have made up."""
    reading = setting.reading
    for node in ast.walk(tree) if len(reading.tables) == 1 else ():
        match node:
            case ast.Call(ast.Attribute(ast.Name("pd"), "read_csv"), [ast.Constant(str(file)), *_]):
                if not re.search(r"(?i)\b(?:csv|file)\b", reading.question) and "/" not in file:
                    yield node, f"{next(iter(reading.tables))}.copy()"


def _use_the_live_object(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """Small models make a blank object of a class, where the user means the one that they have."""
    if re.search(r"(?i)\b(?:new|another|create|fresh|empty|blank)\b", setting.reading.question):
        return
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(target)], ast.Call(ast.Name(kind), [], [])):
                held = setting.namespace.get(target)
                if (
                    type(held).__name__ == kind
                    and not definitions.is_opaque(held)
                    and tree.body[1:]
                ):
                    yield statement, ""


def _spell_columns(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """Only case, spacing and plurals. Anything further off might mean another column."""

    def loosely(label: object) -> str:
        return "".join(stems(label))

    columns = setting.reading.by_label
    nodes = list(ast.walk(tree))
    made = {
        column_of(n) for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store)
    }
    for node in nodes:
        match node:
            case ast.Subscript(slice=key) | ast.Call(ast.Attribute(attr="groupby"), [key, *_]):
                for part in key.elts if isinstance(key, ast.List | ast.Tuple) else [key]:
                    label = part.value if isinstance(part, ast.Constant) else None
                    if isinstance(label, str) and label not in columns and label not in made:
                        near = [each for each in columns if loosely(each) == loosely(label)]
                        if len(near) == 1:
                            yield part, literal(near[0])


def _parse_dates(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """Dates held as text have no `.dt` and no difference, and compare by their spelling."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(dates, "dt" | "between") | ast.Compare(
                dates, [ast.Gt() | ast.GtE() | ast.Lt() | ast.LtE()]
            ):
                operands = [dates]
            case ast.BinOp(later, ast.Sub(), earlier):
                operands = [later, earlier]
            case _:
                continue
        for each in operands:
            column = setting.reading.by_label.get(column_of(each))
            if column and column.looks_like == "date" and not isinstance(each, ast.Call):
                yield each, f"pd.to_datetime({_text(code, each)})"


def _count_the_mask(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """The length of a mask is that of the table, whatever the condition."""
    names = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    masks = set()
    for line in tree.body:
        match line:
            # One that has any other use may well be measured as the whole, for a share.
            case ast.Assign([ast.Name(name)], ast.Compare() | ast.BinOp(ast.Compare())):
                masks |= {name} if names.count(name) == 2 else set()
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("len"), [ast.Name(name)]) if name in masks:
                yield node, f"{name}.sum()"


def _work_on_a_copy(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """On the way to a figure, small models fill and convert the user's own columns."""
    reading = setting.reading
    if not _ONLY_ASKS.search(reading.gist) or ideas(reading.gist) & CHANGES:
        return
    for name, table in reading.tables.items():
        writes = rf"(?m)^\s*{re.escape(name)}(?:(?:\.i?loc)?\[.*\] [-+*/]?= |\b.*inplace=True)"
        if table.library == "pandas" and re.search(writes, code) and name not in _bound(tree):
            yield _before(tree, code, f"{name} = {name}.copy()")
            return


def _spare_variables(tree: ast.Module, code: str, setting: Setting) -> Iterator[Edit]:
    """A scratch name must not replace a variable that the user did not ask to change."""
    reading = setting.reading
    asked = set(re.findall(r"\w+", reading.question)) | set(reading.tables)
    renamed: dict[str, str] = {}
    for statement in tree.body:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        before = dict(renamed)
        for target in statement.targets if isinstance(statement, ast.Assign) else []:
            for name in _bound(target) & setting.namespace.keys() - renamed.keys():
                if not (reading.asks_for_change and name in asked):
                    free = (f"{name}_{n}" for n in range(2, 10_000))
                    renamed[name] = next(
                        n for n in free if n not in setting.namespace and n not in code
                    )
        for node in names:
            if new := (renamed if isinstance(node.ctx, ast.Store) else before).get(node.id):
                yield node, new


def _with_imports(code: str, setting: Setting) -> str:
    missing = {_IMPORTS[n.id] for n in _undefined(ast.parse(code), setting) if n.id in _IMPORTS}
    lines = sorted(line for line in missing if find_spec(line.split()[1].partition(".")[0]))
    return "\n".join([*lines, code])


_REPAIRS: tuple[Callable[[ast.Module, str, Setting], Iterator[Edit]], ...] = (
    _gather_prints,
    _unprint,
    _keep_labels,
    _restore_the_join,
    _name_the_table,
    _use_the_loaded_table,
    _use_the_live_object,
    _spell_columns,
    _parse_dates,
    _parse_numbers,
    _skip_gaps,
    _count_the_mask,
    _work_on_a_copy,
    _spare_variables,
)
