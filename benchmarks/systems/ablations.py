"""cave_magic with one technique for small models taken out, to see what each is worth."""

from functools import partial
from typing import Any
from unittest.mock import patch

from benchmarks.systems.product import Product

_COACH = "cave_magic.semantic.coach"


class Without(Product):
    def __init__(self, stubs: dict[str, Any], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._stubs = stubs

    def ask(self, question: str) -> Any:
        patches = [patch(f"{_COACH}.{name}", stub) for name, stub in self._stubs.items()]
        for each in patches:
            each.start()
        try:
            return super().ask(question)
        finally:
            patch.stopall()


def _unchanged(code: str, *_: Any) -> str:
    return code


examples = partial(Without, {"examples.likest": lambda *_: []})
grammar = partial(Without, {"Coach.grammar": lambda _: None})
repairs = partial(Without, {"repairs.repair": _unchanged})
objections = partial(Without, {"omissions.find": lambda *_: []})
doubts = partial(Without, {"doubts.wrong_kind": lambda *_: ""})
