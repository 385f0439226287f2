"""Calls on any executor, such that a call which kills its worker fails alone."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import chain
from typing import Any

from cave_magic.errors import UsageError
from cave_magic.privacy.peek import is_a

type Call[T] = tuple[T, Callable[[], Any]]
type Done[T] = tuple[T, Future[Any]]

_UNKNOWN_WIDTH = 256
_LEAST_FOR_DASK = 16


def executor_of(given: Any) -> Executor:
    if is_a(given, "distributed", "Client"):
        given = given.get_executor(pure=False)
    if not isinstance(given, Executor):
        raise UsageError(
            f"`executor` is a concurrent.futures.Executor or a Dask client, not {given!r}."
        )
    return given


def is_death(error: BaseException | None) -> bool:
    return isinstance(error, BrokenProcessPool) or is_a(error, "distributed", "KilledWorker")


def dispatch[T](executor: Executor, calls: Iterable[Call[T]]) -> Generator[Done[T]]:
    """Each call's tag and future, as it ends. Closing this cancels those that have not begun.

    A death takes bystanders with it, so whatever was running gets a second try, alone.
    """
    waiting, width = iter(calls), _width(executor)
    lost: dict[Future[Any], Call[T]] = {}
    yield from _round(executor.submit, waiting, width, lost)
    if is_a(executor, "distributed.cfexecutor", "ClientExecutor"):
        if len(lost) == 1:  # Dask has tried it again itself, and it took no bystander.
            future, (tag, _) = lost.popitem()
            yield tag, future
        yield from _round(executor.submit, iter(lost.values()), 1)
    elif lost:
        lanes = _Lanes(executor)
        try:
            yield from _round(lanes.submit, chain(lost.values(), waiting), width)
        finally:
            lanes.close()


def _width(executor: Any) -> int:
    """How many to hand over at once. Each one holds a copy of its inputs."""
    if is_a(executor, "distributed.cfexecutor", "ClientExecutor"):
        return max(2 * sum(executor._client.nthreads().values()), _LEAST_FOR_DASK)
    return getattr(executor, "_max_workers", _UNKNOWN_WIDTH)


def _round[T](
    submit: Callable[[Callable[[], Any]], Future[Any]],
    waiting: Iterator[Call[T]],
    width: int,
    lost: dict[Future[Any], Call[T]] | None = None,
) -> Generator[Done[T]]:
    """With `lost`, the calls whose worker died go there, and a broken pool ends the round."""
    running: dict[Future[Any], Call[T]] = {}
    broken = False
    try:
        while True:
            while not broken and len(running) < width and (call := next(waiting, None)):
                running[_submitted(submit, call[1])] = call
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                call = running.pop(future)
                error = None if future.cancelled() else future.exception()
                if lost is not None and is_death(error):
                    lost[future] = call
                    broken = isinstance(error, BrokenProcessPool)
                else:
                    yield call[0], future
    finally:
        for future in running:
            future.cancel()


def _submitted(submit: Callable[[Any], Future[Any]], work: Callable[[], Any]) -> Future[Any]:
    try:
        return submit(work)
    except Exception as error:
        failed = Future[Any]()
        failed.set_exception(error)
        return failed


class _Lanes:
    """Stands in for a broken pool, with a pool to each worker, so that a death breaks only one."""

    def __init__(self, broken: Executor) -> None:
        self._options: dict[str, Any] = {
            name: getattr(broken, f"_{name}")
            for name in ("mp_context", "initializer", "initargs", "max_tasks_per_child")
            if hasattr(broken, f"_{name}")
        }
        self._lanes: dict[ProcessPoolExecutor, Future[Any]] = {}

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        for lane in [lane for lane, last in self._lanes.items() if last.done()]:
            try:
                self._lanes[lane] = lane.submit(work)
                return self._lanes[lane]
            except BrokenProcessPool:
                del self._lanes[lane]
                lane.shutdown()
        lane = ProcessPoolExecutor(1, **self._options)
        self._lanes[lane] = lane.submit(work)
        return self._lanes[lane]

    def close(self) -> None:
        for lane, last in self._lanes.items():
            lane.shutdown(wait=last.done())
