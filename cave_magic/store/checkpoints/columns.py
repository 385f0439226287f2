"""A frame is saved without its secret columns, so that neither is the work lost nor a key kept."""

from typing import Any

from cave_magic.privacy import REDACTED, Redactor, looks_secret
from cave_magic.privacy.names import is_secret_column
from cave_magic.privacy.peek import column_at, column_labels, is_a, to_list
from cave_magic.privacy.sampling import sample

NO_COINCIDENCE = 12
"""In data, a shorter text that equals a password is more likely an everyday word."""
_ROWS_READ = 6


class SecretColumns:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._found: dict[int, tuple[object, list[int]]] = {}

    def labels(self, frame: Any) -> list[object]:
        labels = column_labels(frame)
        return [labels[position] for position in self._positions(frame)] + _levels(frame)

    def without_secrets(self, value: Any) -> Any:
        """The value itself, unless it is a frame that has secret columns."""
        if (labels := column_labels(value)) is None or not self.labels(value):
            return value
        secret = self._positions(value)
        kept = [position for position in range(len(labels)) if position not in secret]
        if is_a(value, "pandas", "DataFrame"):
            cleared = value.iloc[:, kept]
            return cleared.reset_index(levels, drop=True) if (levels := _levels(value)) else cleared
        return value[:, kept] if is_a(value, "polars", "DataFrame") else value.select(kept)

    def is_secret(self, label: object, column: Any) -> bool:
        """By its name, or because its first rows hold keys."""
        if looks_secret(label) and is_secret_column(label, to_list(sample(column)[:200])):
            return True
        head = to_list(column.head(_ROWS_READ) if hasattr(column, "head") else column[:_ROWS_READ])
        texts = [each[:500] for each in head if type(each) is str and len(each) >= NO_COINCIDENCE]
        text = "\n".join(texts)
        found = self._redactor.redact(text).count(REDACTED) - text.count(REDACTED) if texts else 0
        return found > 0 and 3 * found >= len(head)

    def _positions(self, frame: Any) -> list[int]:
        if id(frame) not in self._found:
            labels = list(column_labels(frame))
            pandas = is_a(frame, "pandas", "DataFrame")
            kinds = [dtype.kind for dtype in frame.dtypes] if pandas else ["O"] * len(labels)
            # The frame is kept, so that its id is not given to another.
            self._found[id(frame)] = (
                frame,
                [
                    position
                    for position, (label, kind) in enumerate(zip(labels, kinds, strict=True))
                    if (kind in "OU" or looks_secret(label))
                    and self.is_secret(label, column_at(frame, position))
                ],
            )
        return self._found[id(frame)][1]


def _levels(frame: Any) -> list[object]:
    names = frame.index.names if is_a(frame, "pandas", "DataFrame") else []
    return [
        name
        for level, name in enumerate(names)
        if looks_secret(name) and is_secret_column(name, frame.index[:200].get_level_values(level))
    ]
