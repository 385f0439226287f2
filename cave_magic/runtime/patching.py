"""Process-wide state that is swapped for a while, by threads that overlap in any order."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass
class _Replacement:
    original: object
    was_own: bool
    users: int = 0


@dataclass
class _Block:
    """One use of `warnings.catch_warnings`."""

    manager: Any
    filters: object
    ended: bool = False


replacing = threading.RLock()
_replacements: dict[tuple[int, str], _Replacement] = {}
_blocks: list[_Block] = []
_enter, _exit = warnings.catch_warnings.__enter__, warnings.catch_warnings.__exit__


@contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """The first one's value stands until the last has ended."""
    key = id(owner), name
    with replacing:
        if key not in _replacements:
            _replacements[key] = _Replacement(getattr(owner, name), name in vars(owner))
            setattr(owner, name, value)
        (replacement := _replacements[key]).users += 1
    try:
        yield
    finally:
        with replacing:
            replacement.users -= 1
            if not replacement.users:
                del _replacements[key]
                if replacement.was_own:
                    setattr(owner, name, replacement.original)
                else:
                    delattr(owner, name)


@contextmanager
def filters_kept() -> Iterator[None]:
    """Has every `catch_warnings` block end in the reverse of the order in which it began.

    A block puts back the filters that it found. If those were another thread's, whose block has
    ended meanwhile, they stay for good. pandas and scikit-learn have such blocks everywhere.
    """
    with ExitStack() as stack:
        if not getattr(sys.flags, "context_aware_warnings", False):
            stack.enter_context(replaced(warnings.catch_warnings, "__exit__", _end_block))
            stack.enter_context(replaced(warnings.catch_warnings, "__enter__", _begin_block))
        yield


@contextmanager
def quiet() -> Iterator[None]:
    """Ignore warnings, on any thread."""
    with filters_kept(), warnings.catch_warnings(action="ignore"):
        yield


def _begin_block(manager: Any) -> Any:
    with replacing:
        log = _enter(manager)
        _blocks.append(_Block(manager, warnings.filters))
        return log


def _end_block(manager: Any, *_: object) -> None:
    with replacing:
        if block := next((each for each in _blocks if each.manager is manager), None):
            block.ended = True
        else:
            _exit(manager, None, None, None)
        while _blocks and _blocks[-1].ended:
            # Otherwise a block from before `filters_kept` has put back the lasting filters.
            if (last := _blocks.pop()).filters is warnings.filters:
                _exit(last.manager, None, None, None)
