"""Errors whose message is meant for the user: the cause, then what to do."""

from collections.abc import Iterable


class CaveError(Exception):
    """Base of every error that cave_magic raises on purpose."""

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: our own frames would tell the user nothing.
        return [str(self)]


class UsageError(CaveError):
    """The question, an option or a setting is wrong. No model was called."""


class ProviderError(CaveError):
    """The model could not be reached, or turned the request down."""


class ContextOverflow(ProviderError):
    """The request is larger than the model's window, which is given if the server said it."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class StoreError(CaveError):
    """Stored data could not be read or written. It has been left as it was."""


class UndoError(CaveError):
    """There is nothing to take back, or doing so would destroy later work."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no choice is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else ""
