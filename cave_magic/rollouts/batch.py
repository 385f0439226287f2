"""Many rollouts at once: of tasks, or of one question over many inputs."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

from tqdm.auto import tqdm

from cave_magic.console import available_person
from cave_magic.errors import StoreError, UsageError
from cave_magic.privacy.shapes import redact_shapes
from cave_magic.providers.consent import require_consent
from cave_magic.rollouts.attempt import Site
from cave_magic.rollouts.copying import Digests
from cave_magic.rollouts.dispatch import executor_of
from cave_magic.rollouts.jobs import Job, run_all
from cave_magic.rollouts.outcome import Rollout
from cave_magic.rollouts.task import Check, Task
from cave_magic.rollouts.trajectories import Trajectories
from cave_magic.runtime.interrupts import held
from cave_magic.semantic.plan import checked_name, configure
from cave_magic.settings import Cave

_STOPPED = "Stopped before it had finished."
_WHERE_THE_MODEL_IS = ("model", "client", "base_url", "summary_model")


def roll_out(
    tasks: Task | Iterable[Task],
    *,
    samples: int = 1,
    executor: Any = None,
    out: str | os.PathLike[str] | None = None,
    feedback: bool = False,
    progress: bool = True,
    **settings: Any,
) -> list[Rollout]:
    """Run each task `samples` times, and give the rollouts in that order.

    A failure stays in its own rollout. `out` gets a line of JSON for each as it finishes, and
    those that it holds already are not run again. `settings` are those of `Agent`.
    """
    named = _named([tasks] if isinstance(tasks, Task) else list(tasks))
    if type(samples) is not int or samples < 1:
        raise UsageError(f"`samples` is a count of 1 or more, not {samples!r}.")
    executor = None if executor is None else executor_of(executor)
    site = Site(attended=executor is None)
    settings = _settled(settings, site)
    jobs = [
        Job(task, name, sample, settings, feedback)
        for name, task in named.items()
        for sample in range(samples)
    ]
    done: dict[Job, Rollout] = {}
    file = None if out is None else Trajectories(out)
    if file:
        keys = _keys(jobs, site.model(settings).name)
        stored = file.finished(set(keys.values()))
        done = {job: stored[key] for job, key in keys.items() if key in stored}
    if pending := [job for job in jobs if job not in done]:
        failed = 0
        with (
            suppress(KeyboardInterrupt),
            tqdm(total=len(jobs), initial=len(done), unit="rollout", disable=not progress) as bar,
            closing(run_all(pending, executor, site)) as finishing,
        ):
            for job, rollout in finishing:
                with held() as hold:
                    done[job] = rollout
                    if file and not rollout.error:
                        _store(file, keys[job], rollout)
                    if rollout.error:
                        bar.set_postfix(failed=(failed := failed + 1), refresh=False)
                    bar.update()
                if hold.pending:
                    break
    return [done.get(job) or Rollout(job.name, job.sample, error=_STOPPED) for job in jobs]


def ask_each(
    question: str,
    inputs: Iterable[Any] | Mapping[Any, Any],
    *,
    name: str = "data",
    shared: Mapping[str, Any] | None = None,
    check: Check | Sequence[Check] = (),
    returns: Any = None,
    feedback: bool = True,
    **options: Any,
) -> list[Rollout]:
    """Ask one question of each input, which is the variable `name`, beside those in `shared`.

    A mapping's keys name its rollouts. `options` are those of `roll_out`.
    """
    if isinstance(inputs, str | bytes) or hasattr(type(inputs), "columns"):
        raise UsageError(f"`inputs` is a list or a dict of them, not one {type(inputs).__name__}.")
    if checked_name(name) in (shared := shared or {}):
        raise UsageError(f"{name} names both the input and a shared variable.")
    tasks = [
        Task({name: each, **shared}, question, check, returns=returns, name=str(label))
        for label, each in (inputs.items() if isinstance(inputs, Mapping) else enumerate(inputs))
    ]
    return roll_out(tasks, feedback=feedback, **options)


def _named(tasks: list[Task]) -> dict[str, Task]:
    for task in tasks:
        if not isinstance(task, Task):
            raise UsageError(f"`tasks` holds a {type(task).__name__}, which is not a Task.")
    names = [task.name or str(place) for place, task in enumerate(tasks)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"Two tasks are named {twice[0]!r}. To repeat one, use `samples`.")
    return dict(zip(names, tasks, strict=True))


def _settled(given: dict[str, Any], site: Site) -> dict[str, Any]:
    """Checked, and with the model that this process would use, whatever a worker's would be."""
    # One rollout would otherwise recall another's code, and fill the user's memory with its own.
    settings = {"memory": False, **given}
    configure(chosen := Cave(), settings)
    person = available_person()
    if chosen.approve == "ask" and not (person and site.attended):
        raise UsageError(
            'Nobody can approve these steps. Use approve="safe" to run those that stay in memory, '
            'approve="all" for any step, or a function that decides.'
        )
    require_consent(model := site.model(settings), person.confirm if person else None)
    if settings.get("model") is None and chosen.client is None:
        settings["model"] = model.name
    # An address with a password in it is left to each worker's own environment.
    if chosen.base_url == redact_shapes(chosen.base_url):
        settings["base_url"] = chosen.base_url
    return settings


def _keys(jobs: list[Job], model: str) -> dict[Job, str]:
    """A stored rollout stands only for the same task, data, checks, model and settings."""
    digest, keys = Digests().of, {}
    for job in jobs:
        task = job.task
        given = task.namespace
        variables = {"": given} if callable(given) else given
        settings = sorted(
            item for item in job.settings.items() if item[0] not in _WHERE_THE_MODEL_IS
        )
        parts = [(name, digest(each)) for name, each in (*variables.items(), *settings)]
        asked = [digest(each) for each in (task.question, task.check, task.returns)]
        keys[job] = digest((job.name, job.sample, model, job.feedback, parts, asked))
    return keys


def _store(file: Trajectories, key: str, rollout: Rollout) -> None:
    """A full disk must not cost the results that are in memory."""
    try:
        file.add(key, rollout)
    except StoreError as error:
        warnings.warn(f"The rollout {rollout.name} was not stored. {error}", stacklevel=3)
