"""The part of `Agent` that serves asyncio programs."""


class Awaiting:
    pass
