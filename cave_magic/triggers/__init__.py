"""Answering a question again whenever something happens."""


class Watching:
    def cancel_watches(self) -> None:
        pass
