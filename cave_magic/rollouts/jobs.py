"""Where a job runs: in the caller's thread, on another thread, or in another process."""

import traceback
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from cave_magic.errors import CaveError, UsageError
from cave_magic.privacy import Redactor
from cave_magic.rollouts import shipping
from cave_magic.rollouts.attempt import Attempt, Site
from cave_magic.rollouts.dispatch import Call, dispatch, is_death
from cave_magic.rollouts.outcome import Rollout
from cave_magic.rollouts.task import Task
from cave_magic.runtime.patching import filters_kept

Finished = Generator[tuple["Job", Rollout]]


@dataclass(frozen=True, eq=False)
class Job:
    task: Task
    name: str
    sample: int
    settings: dict[str, Any]
    feedback: bool

    def run(self, site: Site) -> Rollout:
        attempt = None
        try:
            attempt = Attempt(self.task, site, self.settings, feedback=self.feedback)
            with closing(attempt.agent):
                while not attempt.is_over:
                    attempt.ask_next()
            return attempt.rollout(self.name, self.sample)
        except (Exception, SystemExit) as error:
            if attempt is None:
                return self.failed(error)
            so_far, failed = attempt.rollout(self.name, self.sample), self.failed(error, attempt)
            return replace(so_far, reward=None, error=failed.error)

    def failed(self, error: BaseException, attempt: Attempt | None = None) -> Rollout:
        if is_death(error):
            cause = "Its worker died: it crashed, or was killed, perhaps for lack of memory."
        elif isinstance(error, CaveError):
            cause = str(error)
        else:
            cause = "".join(traceback.format_exception_only(error)).strip()
        redactor = Redactor(attempt.agent.namespace if attempt else {})
        redactor.refresh()
        return Rollout(self.name, self.sample, error=redactor.redact(cause))


def run_all(jobs: Sequence[Job], executor: Executor | None, site: Site) -> Finished:
    """Each as it ends. Closing this stops the rest."""
    if executor is None:
        return _in_turn(jobs, site)
    if isinstance(executor, ThreadPoolExecutor):
        return _on_threads(jobs, executor, site)
    return _elsewhere(jobs, executor)


def _in_turn(jobs: Sequence[Job], site: Site) -> Finished:
    for job in jobs:
        yield job, (rollout := job.run(site))
        if any(answer.stop_reason == "interrupted" for answer in rollout.answers):
            return


def _on_threads(jobs: Sequence[Job], executor: Executor, site: Site) -> Finished:
    calls = ((job, partial(job.run, site)) for job in jobs)
    with filters_kept(), closing(dispatch(executor, calls)) as done:
        try:
            for job, future in done:
                yield job, _outcome(job, future, lambda rollout: rollout)
        finally:
            site.stop()


def _elsewhere(jobs: Sequence[Job], executor: Executor) -> Finished:
    keys = shipping.known_keys(jobs[0].settings)
    shipping.Parcel.of(jobs[0].settings, keys)  # What would fail every job is raised at once.
    unsent: list[tuple[Job, Rollout]] = []

    def calls() -> Iterator[Call[tuple[Job, shipping.Parcel]]]:
        for job in jobs:
            try:
                parcel = shipping.Parcel.of(job, keys)
            except UsageError as error:
                unsent.append((job, job.failed(error)))
            else:
                # Dask would take equal calls for one.
                yield (job, parcel), partial(_in_worker, parcel.data, uuid.uuid4().hex)

    with closing(dispatch(executor, calls())) as done:
        for (job, parcel), future in done:
            yield job, _outcome(job, future, parcel.rollout)
    yield from unsent


def _outcome(job: Job, future: Future[Any], unpack: Callable[[Any], Rollout]) -> Rollout:
    error = CancelledError() if future.cancelled() else future.exception()
    return unpack(future.result()) if error is None else job.failed(error)


def _in_worker(data: bytes, _nonce: str) -> tuple[Rollout, list[bytes | str]]:
    return shipping.serve(lambda job: job.run(_SITE), data)


_SITE = Site()
"""A worker's own. The caller's process leaves it unused, so a fork finds it empty."""
