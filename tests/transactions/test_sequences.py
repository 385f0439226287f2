"""Random sequences through the real agent, against a model made of plain copies."""

import copy
import signal
from dataclasses import dataclass
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from cave_magic.errors import UndoError
from cave_magic.runtime.transactions import snapshot
from tests.support import scripted, step
from tests.transactions.harness import picture

pytestmark = pytest.mark.filterwarnings("ignore")

SETUP = """
import numpy as np, pandas as pd, polars as pl
from types import SimpleNamespace
df = pd.DataFrame({"a": [1, 2, 3], "b": [4., 5., 6.], "n": pd.array([1, None, 3], dtype="Int64")})
alias = df
tagged = pd.DataFrame({"tags": [[1], [2]]})
table = pl.DataFrame({"a": [1, 2]})
arr = np.zeros(4); view = arr[::-1]
nested = {"rows": [[0]], "seen": set(), "frame": pd.DataFrame({"a": [0]})}
thing = SimpleNamespace(log=[], size=0)
total = 0
"""
# Each writes a number that has not been used before, so no edit can cancel another.
EDITS = [
    "df['c{n}'] = {n}",
    "df.loc[df.index[0], 'b'] = {n}",
    "alias.iloc[-1, 0] = {n}",
    "df.loc[{n}] = df.iloc[0]",
    "df.rename(index={{df.index[0]: {n}}}, inplace=True)",
    "df.index.name = 'i{n}'",
    "df.attrs['k'] = {n}",
    "df['a'] += {n}",
    "df = df.copy(); df['r'] = {n}",
    "other = df; other['o'] = {n}; del other",
    "for each in [df, alias]:\n    each['e'] = {n}\ndel each",
    "tagged.tags.iloc[0].append({n})",
    "tagged['tags'].apply(lambda cell: cell.append({n}))",
    "table[0, 'a'] = {n}",
    "table = table.with_columns(z={n})",
    "arr[1] = {n}",
    "view += {n}",
    "np.add(arr, {n}, out=arr)",
    "nested['rows'][0].append({n})",
    "nested['seen'].add({n})",
    "nested['frame'].loc[0, 'a'] = {n}",
    "thing.log.append({n})",
    "thing.size = {n}",
    "total = {n}",
    "extra = [{n}]",
    "extra.append({n})",
    "del extra",
    "df.describe(); df.values",
]
RAW_EDITS = ["df.a.array[0] = {n}", "alias.n.array[1] = {n}"]
ENDINGS = ["", "", "", "1 / 0", "raise SystemExit", "raise KeyboardInterrupt", "_interrupt()"]
ABSENT = object()


@dataclass
class Moment:
    """What each name is bound to, and what each of those objects looks like."""

    bindings: dict
    looks: dict

    def look(self, name):
        return self.looks.get(id(self.bindings.get(name, ABSENT)))

    def differs(self, other, name):
        rebound = self.bindings.get(name, ABSENT) is not other.bindings.get(name, ABSENT)
        return rebound or self.look(name) != other.look(name)


@dataclass
class Run:
    source: Moment
    target: Moment
    names: set


class Sequences(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.namespace = {"_interrupt": lambda: signal.raise_signal(signal.SIGINT)}
        exec(SETUP, self.namespace)
        self.agent, self.model = scripted(self.namespace)
        self.numbers = count(1000)
        self.objects = {}
        self.undoable, self.redoable = [], []
        self.small_bytes = snapshot.SMALL_BYTES

    @initialize(huge=st.booleans())
    def choose_size(self, huge):
        self.huge = huge
        if huge:
            snapshot.SMALL_BYTES = -1

    def teardown(self):
        snapshot.SMALL_BYTES = self.small_bytes

    def now(self):
        bindings = variables(self.namespace)
        self.objects |= {id(value): value for value in bindings.values()}
        return Moment(bindings, {key: picture(value) for key, value in self.objects.items()})

    @rule(
        steps=st.lists(
            st.tuples(
                st.lists(st.sampled_from(EDITS + RAW_EDITS), min_size=1, max_size=2),
                st.sampled_from(ENDINGS),
            ),
            min_size=1,
            max_size=2,
        )
    )
    def run(self, steps):
        codes = [
            "\n".join([*(edit.format(n=next(self.numbers)) for edit in edits), ending])
            for edits, ending in steps
        ]
        before, expected = self.now(), deep_copy(self.namespace)
        self.model.replies.clear()
        self.model.replies.extend([*map(step, codes), "Done."])
        try:
            self.agent.run("Go on")
        except KeyboardInterrupt:
            assert any("nterrupt" in code for code in codes)
        for code in codes:
            attempt = deep_copy(expected) | {"_interrupt": interrupt}
            try:
                exec(code, attempt)
                expected = attempt
            except KeyboardInterrupt:
                break
            except NameError, ZeroDivisionError, SystemExit:
                continue
        after = self.now()
        assert {name: after.look(name) for name in after.bindings} == {
            name: picture(value) for name, value in variables(expected).items()
        }
        if names := {n for n in before.bindings | after.bindings if before.differs(after, n)}:
            self.undoable.append(Run(after, before, names))
            self.redoable.clear()

    @rule(edit=st.sampled_from(EDITS + RAW_EDITS))
    def user_edits(self, edit):
        # A raw write to a huge frame outlives undo instead of stopping it.
        possible = "extra" in self.namespace or not edit.startswith(("extra.", "del"))
        if possible and not (self.huge and edit in RAW_EDITS):
            exec(edit.format(n=next(self.numbers)), self.namespace)

    @rule(times=st.integers(1, 3))
    def undo(self, times):
        for _ in range(times):
            self.move(self.agent.undo, self.undoable, self.redoable)

    @rule(times=st.integers(1, 2))
    def redo(self, times):
        for _ in range(times):
            self.move(self.agent.redo, self.redoable, self.undoable)

    def move(self, action, source, target):
        start = self.now()
        if not source or any(start.differs(source[-1].source, n) for n in source[-1].names):
            with pytest.raises(UndoError):
                action()
            end = self.now()
            assert not any(start.differs(end, name) for name in start.bindings | end.bindings)
            return
        run = source.pop()
        action()
        end = self.now()
        for name in start.bindings.keys() | end.bindings.keys() | run.names:
            wanted = (run.target if name in run.names else start).bindings.get(name, ABSENT)
            assert end.bindings.get(name, ABSENT) is wanted
            if wanted is not ABSENT:
                key = id(wanted)
                changed = run.source.looks.get(key) != run.target.looks.get(key)
                known = changed and key in run.target.looks
                assert end.looks[key] == (run.target if known else start).looks[key], name
        target.append(Run(end, start, run.names))

    @invariant()
    def the_view_is_still_a_view(self):
        assert self.namespace["view"].base is self.namespace["arr"]


def interrupt():
    raise KeyboardInterrupt


def variables(namespace):
    fixed = ("np", "pd", "pl", "SimpleNamespace")
    return {n: value for n, value in namespace.items() if n[0] != "_" and n not in fixed}


def deep_copy(namespace):
    twin = namespace | copy.deepcopy(variables(namespace))
    twin["view"] = twin["arr"][::-1]
    twin["tagged"] = twin["tagged"].map(list)  # pandas does not copy the objects in cells.
    return twin


TestSequences = Sequences.TestCase
TestSequences.settings = settings(max_examples=30, stateful_step_count=20)
