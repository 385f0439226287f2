"""Everyone who follows an agent's events. None of them can stand in the way of an answer."""

import logging
from collections.abc import Callable

from cave_magic.errors import StoreError
from cave_magic.events import Event, Notice

Listener = Callable[[Event], None]

_log = logging.getLogger("cave_magic")


class Audience:
    def __init__(self) -> None:
        self._subscribers: list[Listener] = []
        self._reported: set[str] = set()
        self._unreported: list[str] = []

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        self._subscribers.append(listener)

        def unsubscribe() -> None:
            if listener in self._subscribers:
                self._subscribers.remove(listener)

        return unsubscribe

    def publish(self, event: Event) -> None:
        for listener in list(self._subscribers):
            try:
                self.store(listener, event)
            except Exception:
                _log.exception("A subscriber to cave_magic's events failed.")

    def store(self, action: Callable[..., object], *arguments: object) -> None:
        """Do something that writes to disk. If the disk fails, the user is told once."""
        try:
            action(*arguments)
        except StoreError as error:
            self.report(error)

    def report(self, error: StoreError) -> None:
        self._unreported += self.unheard([str(error)])

    def unheard(self, texts: list[str]) -> list[str]:
        """Those that have not been said before. From now on they count as said."""
        new = [text for text in texts if text not in self._reported]
        self._reported.update(new)
        return new

    def notices(self) -> list[Notice]:
        notices, self._unreported = list(map(Notice, self._unreported)), []
        return notices
