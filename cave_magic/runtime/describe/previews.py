"""A step's last expression, as the model sees it."""

from collections.abc import Callable, Hashable, ItemsView, Iterator
from itertools import islice
from typing import Any

from cave_magic.messages import Privacy, estimate_tokens
from cave_magic.privacy.names import is_secret_column, looks_secret
from cave_magic.privacy.peek import MAPPINGS, container_base, fields, is_a, to_list, tuple_fields
from cave_magic.privacy.shapes import REDACTED
from cave_magic.protocols import Teammate
from cave_magic.runtime.describe.briefing import in_full
from cave_magic.runtime.describe.definitions import is_opaque
from cave_magic.runtime.describe.fitting import clip
from cave_magic.runtime.describe.frames import Frame, as_frame, as_lazy
from cave_magic.runtime.describe.labels import Labels
from cave_magic.runtime.describe.literals import (
    count,
    is_dtype,
    is_scalar,
    literal,
    named_literal,
    plain,
)
from cave_magic.runtime.describe.objects import custom_describer, outline
from cave_magic.runtime.describe.view import has_label, label_text

_MOST_ROWS = 60
_MOST_COLUMNS = 30
_CELL_WIDTH = 80
_MOST_VIEWED = 1000
_DICT_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))


def preview(value: object, *, privacy: Privacy, labels: Labels, budget: int) -> str:
    """The content under `values`; only the type, shape and permitted labels under `schema`."""
    view = labels.view(privacy, made_by_step=True)
    if view.values and not custom_describer(value):
        try:
            if (text := _content(value, budget)) is not None:
                return clip(text, budget)
        except Exception:
            pass  # Its description, below, says as much as can be read.
    return in_full("", outline("", value, view), view, budget)


def _content(value: Any, budget: int) -> str | None:
    if is_scalar(value):
        return _text(value, budget) if type(plain(value)) is str else literal(value, budget)
    if issubclass(type(value), Teammate) or as_lazy(value):
        return None
    if frame := as_frame(value):
        return _largest(_frame_attempts(frame), budget)
    if is_a(value, "numpy", "ndarray"):
        head = f"numpy array of {value.dtype.name}, shape {value.shape}\n"
        value = value.A if is_a(value, "numpy", "matrix") else value
        sizes = [size for size in (60, 20, 6, 2) if min(size**value.ndim, value.size) <= 2000]
        return _largest((head + _array(value, size) for size in sizes), budget) if sizes else None
    if base := container_base(value):
        if base is tuple and tuple_fields(value):
            return literal(value, _CELL_WIDTH, items=30)
        return _largest((_container(value, base, size) for size in (100, 30, 10, 4, 2)), budget)
    if is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return _largest((_sequence(value, size, literal) for size in (100, 30, 10, 2)), budget)
    if type(value) in _DICT_VIEWS:
        items = list(islice(value, _MOST_VIEWED))
        more = f" and {len(value) - len(items):,} more" if len(value) > len(items) else ""
        return (
            f"{_content(dict(items) if isinstance(value, ItemsView) else items, budget - 12)}{more}"
        )
    if is_a(value, "pyarrow", "Scalar"):
        return _cell(value.as_py())
    if is_dtype(value) or issubclass(type(value), (type, BaseException)):
        return _cell(value)
    return _result_object(value) if is_opaque(value) else None


def _result_object(value: object) -> str | None:
    """Statistics come back as small objects whose public fields hold the figures."""
    public = {name: item for name, item in fields(value).items() if name[0] != "_"}
    if not public or len(public) > 12 or not all(map(is_scalar, public.values())):
        return None
    return f"{type(value).__name__} {literal(public, items=12)}"


def _largest(attempts: Iterator[str], budget: int) -> str:
    """The first attempt that fits, or else the last, which is the smallest."""
    for text in attempts:
        if len(text) <= 6 * budget and estimate_tokens(text) <= budget:
            break
    return text


def _text(value: str, budget: int) -> str:
    def attempt(width: int) -> str:
        if len(value) <= 2 * width:
            return literal(value, 2 * width + 100)
        ends = literal(value, width), literal("..." + value[-width:], width + 100)
        return f"str of length {len(value):,}: {ends[0]} {ends[1]}"

    return _largest((attempt(max(budget * size // 8, 1)) for size in (16, 8, 3, 1)), budget)


def _ends(length: int, size: int) -> list[slice]:
    return (
        [slice(0, length)]
        if length <= size
        else [slice(0, size // 2), slice(length - size // 2, length)]
    )


def _sequence(items: Any, size: int, write: Callable[[Any], str]) -> str:
    ends = (", ".join(map(write, items[end])) for end in _ends(len(items), size))
    return f"[{', ..., '.join(ends)}]"


def _array(array: Any, size: int) -> str:
    if array.ndim > 1:
        return _sequence(array, size, lambda row: _array(row, size))
    if names := array.dtype.names:
        rows = array.reshape(-1)
        return _sequence(rows, size, lambda row: _cell(dict(zip(names, row, strict=True))))
    return _sequence(array, size, _cell) if array.ndim else _cell(array[()])


def _cell(value: object) -> str:
    return literal(value, _CELL_WIDTH, items=12)


def _container(value: Any, base: Any, size: int) -> str:
    length = base.__len__(value)
    inner = min(size, 20) if length > 3 else size

    def write(item: object, key: object = None) -> str:
        if (frame := as_frame(item)) and not looks_secret(key):
            return f"<{_frame(frame, min(inner, 10), 10)}>"
        if lazy := as_lazy(item):
            return f"<{lazy.title}, lazy>"
        return named_literal(key, item, _CELL_WIDTH, items=inner, depth=1 if length > 30 else 2)

    if base in MAPPINGS:
        first = islice(base.items(value), length if length <= size else size // 2)
        last = list(islice(reversed(base.items(value)), size // 2 * (length > size)))[::-1]
        ends = [[f"{_cell(key)}: {write(item, key)}" for key, item in end] for end in (first, last)]
        text = "{" + ", ..., ".join(", ".join(end) for end in ends if end) + "}"
    elif type(value) in (list, tuple):
        text = _sequence(value, size, write)
        text = f"({text[1:-1]}{',' * (length == 1)})" if base is tuple else text
    else:
        text = literal(value, _CELL_WIDTH, items=size, depth=1)
    return text if length <= size else f"{base.__name__}, {count(length, 'item')}: {text}"


def _frame_attempts(frame: Frame) -> Iterator[str]:
    """Rows give way before columns do."""
    if frame.rows <= _MOST_ROWS:
        yield _frame(frame, _MOST_ROWS, _MOST_COLUMNS)
    if len(frame.labels()) <= 4:
        yield _frame(frame, 20, _MOST_COLUMNS)
    for rows in (10, 6, 4, 2):
        yield _frame(frame, rows, _MOST_COLUMNS)
    for columns in (12, 6, 3):
        yield _frame(frame, 2, columns)


def _frame(frame: Frame, rows: int, columns: int) -> str:
    labels, ends, index = frame.labels(), _ends(frame.rows, rows), frame.index()
    shape = count(frame.rows, "row")
    shape += "" if frame.is_series else f", {count(len(labels), 'column')}"
    table: list[list[str]] = []
    if index is not None:
        for level, name in enumerate(index.names):
            cells = [cell for end in ends for cell in index[end].get_level_values(level)]
            title = "index" if name is None else f"index {label_text(name)}"
            table.append([title, *_cells(name, cells)])
    # A row taken from a frame has the column labels as its index.
    keys = [key for end in ends for key in index[end]] if index is not None else []
    for position, label in enumerate(labels[:columns]):
        column = frame.column(position)
        by_position = column.iloc if is_a(column, "pandas", "Series") else column
        cells = [cell for end in ends for cell in to_list(by_position[end])]
        texts = _cells(label, cells)
        for row, (key, cell) in enumerate(zip(keys, cells, strict=False)):
            if type(cell) in (str, bytes) and is_secret_column(key, [cell]):
                texts[row] = REDACTED
        table.append([label_text(label) if has_label(label) else "value", *texts])
    more = ", ..." if len(labels) > columns else ""
    lines = [", ".join(row) + more for row in zip(*table, strict=True)]
    if len(ends) > 1 and lines:
        lines.insert(1 + rows // 2, "...")
    return "\n".join([f"{frame.library} {frame.class_name}, {shape}", *lines])


def _cells(label: Hashable, cells: list[Any]) -> list[str]:
    secret = is_secret_column(label, cells)
    return [REDACTED if secret and type(cell) is not bool else _cell(cell) for cell in cells]
