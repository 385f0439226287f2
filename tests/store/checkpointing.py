"""Saving and loading for the checkpoints' tests."""

from cave_magic.privacy import Redactor
from cave_magic.store import checkpoints
from cave_magic.transcript import RunRecord, StepRecord

RUN = RunRecord(
    "id", 1.0, "Total?", "model", "values", "answered", steps=(StepRecord("sum(rows)", "ok"),)
)


def save(namespace, name="a", runs=(), extras=None):
    variables = {key: value for key, value in namespace.items() if not key.startswith("_")}
    options = {"namespace": namespace, "redactor": Redactor(namespace), "extras": extras or {}}
    return checkpoints.save(name, variables, runs, project="p", **options)


def load(name="a", namespace=None, **options):
    return checkpoints.load(
        name, project="p", namespace={} if namespace is None else namespace, **options
    )


class Counted:
    """Notes each time that it is pickled or unpickled."""

    pickled = unpickled = 0

    def __getstate__(self):
        Counted.pickled += 1
        return {"a": 1}

    def __setstate__(self, state):
        Counted.unpickled += 1
