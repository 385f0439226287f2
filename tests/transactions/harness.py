"""A namespace with a ledger, and a way to compare namespaces that shares no code with it."""

import array
import random
from collections import deque

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from cave_magic.errors import UndoError
from cave_magic.runtime.transactions import Ledger
from cave_magic.steps import Effects

COPY_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3 or pd.options.mode.copy_on_write is True


def picture(value, path=()):
    """Plain data that is equal for equal states."""
    if id(value) in path:
        return "cycle", path.index(id(value))
    path = (*path, id(value))

    def each(items):
        return [picture(item, path) for item in items]

    name = type(value).__name__
    if isinstance(value, pd.DataFrame | pd.Series):
        # A deep copy, so that looking fills no cache and takes no view.
        table = value.copy()
        columns = [table] if table.ndim == 1 else [table.iloc[:, n] for n in range(table.shape[1])]
        extras = [table.axes, value.attrs, value.flags.allows_duplicate_labels]
        return name, each(extras), [(c.name, repr(c.dtype), each(c.tolist())) for c in columns]
    if isinstance(value, pd.Index):
        return list(value.names), str(value.dtype), each(value), getattr(value, "freq", None)
    if isinstance(value, pl.DataFrame | pl.Series):
        table = value.to_frame() if isinstance(value, pl.Series) else value
        return name, repr(table.schema), repr(table.rows())
    if isinstance(value, np.ma.MaskedArray):
        return each([value.data, np.ma.getmaskarray(value), value.fill_value])
    if isinstance(value, np.ndarray):
        return value.shape, str(value.dtype), value.flags.writeable, each(value.ravel().tolist())
    if sparse.issparse(value):
        return name, value.nnz, picture(value.toarray())
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return each(value.get_state())
    if isinstance(value, random.Random):
        return value.getstate()
    if isinstance(value, dict):
        return name, each(value), each(value.values()), getattr(value, "default_factory", None)
    if isinstance(value, set | frozenset):
        return name, sorted(map(repr, value))
    if isinstance(value, list | tuple | deque | bytearray | array.array):
        return name, each(value), sorted(getattr(value, "__dict__", {}).items())
    if type(value).__module__ in ("__main__", "types") and not callable(value):
        slots = [getattr(value, slot, "unset") for slot in getattr(value, "__slots__", ())]
        return (
            name,
            each(slots),
            picture(dict(sorted(getattr(value, "__dict__", {}).items())), path),
        )
    return repr(value)


def pictures(namespace):
    return {name: picture(value) for name, value in namespace.items() if name[0] != "_"}


PRELUDE = """
import array, random, sqlite3
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass
from types import SimpleNamespace
import numpy as np, pandas as pd, polars as pl, pyarrow as pa
from scipy import sparse
"""


def names(text):
    return frozenset(text.split())


class Notebook:
    def __init__(self, setup="", budget=None):
        self.namespace = {"__name__": "__main__"}
        self.budget = budget
        self.ledger = Ledger(
            self.namespace, budget=lambda: self.budget, ignore=lambda name: name[0] == "_"
        )
        self.cell(PRELUDE + setup)

    def __getitem__(self, expression):
        return eval(expression, self.namespace)

    def cell(self, code):
        exec(code, self.namespace)

    def pictures(self):
        return pictures(self.namespace)

    def begin(self, mutates="", through=""):
        effects = Effects(mutates=names(f"{mutates} {through}"), writes_through=names(through))
        return self.ledger.begin(effects)

    def step(self, code, mutates="", through=""):
        transaction = self.begin(mutates, through)
        self.cell(code)
        return [str(change) for change in transaction.commit()]

    def run(self, code, mutates="", through=""):
        self.ledger.open_run(code)
        changes = self.step(code, mutates, through)
        self.ledger.close_run()
        return changes

    def refuses(self, verb, match):
        before = self.pictures(), self.ledger.timeline()
        with pytest.raises(UndoError, match=match):
            getattr(self.ledger, verb)()
        assert (self.pictures(), self.ledger.timeline()) == before
