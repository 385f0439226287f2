"""The one retry loop. The SDKs' own are off: they are silent, and give up once a stream begins."""

import random
import time
from collections.abc import Callable, Generator

from cave_magic.errors import ProviderError
from cave_magic.events import ModelEvent, Retrying
from cave_magic.providers.background import POLL_SECONDS
from cave_magic.providers.faults import TransientFault

TRIES = 4
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 120


def with_retries(
    attempt: Callable[[], Generator[ModelEvent]],
) -> Generator[ModelEvent]:
    for number in range(1, TRIES + 1):
        try:
            yield from attempt()
            return
        except TransientFault as error:
            fault = error
        if number == TRIES:
            raise ProviderError(f"{fault.cause}.\nGave up after {TRIES} tries. {fault.remedy}")
        wait = fault.retry_after
        if wait is None:
            # A generator of its own, since the user may have seeded the shared one.
            wait = FIRST_WAIT_SECONDS * 2 ** (number - 1) * random.SystemRandom().uniform(1, 1.25)
        if wait > LONGEST_WAIT_SECONDS:
            raise ProviderError(f"{fault.cause}.\nIt asks to wait {wait:,.0f} s. {fault.remedy}")
        yield Retrying(fault.cause, number, wait)
        deadline = time.monotonic() + wait
        while time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
