"""Model-labelled steps: ordinary ones run unasked, outside ones never do, and no change is missed.

The steps with outside effects are only ever analysed.
"""

import contextlib
import pickle

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import polars as pl
import pytest

from tests.effects.workspace import SETUP, corpus, effects_of, notebook, run_cell

OUTSIDE_SETUP = """
import sqlite3, pathlib
conn = sqlite3.connect(":memory:")
folder = pathlib.Path("data")
def export(frame):
    frame.to_csv("out.csv")
class Store:
    @property
    def size(self):
        return len(open("x").read())
    def __len__(self):
        return self.size
    def __repr__(self):
        return str(self.size)
store = Store()
"""


@pytest.fixture(scope="module")
def namespace():
    made = notebook(SETUP + OUTSIDE_SETUP)
    yield made
    made["conn"].close()


@pytest.mark.parametrize("step", corpus("ordinary"))
def test_ordinary_analysis_is_safe(step, namespace):
    effects = effects_of(step, namespace)
    assert effects.safe, effects


@pytest.mark.parametrize("step", corpus("outside"))
def test_outside_effects_are_never_safe(step, namespace):
    effects = effects_of(step, namespace)
    assert effects.outside or effects.unknown


def state(value):
    if isinstance(value, pd.DataFrame):
        return repr((value.to_dict("tight"), value.dtypes.tolist(), value.attrs))
    if isinstance(value, pd.Series):
        return state(value.to_frame())
    if isinstance(value, pl.DataFrame):
        return repr(value.to_dict(as_series=False))
    if isinstance(value, list):
        return [state(item) for item in value]
    if isinstance(value, dict):
        return {key: state(item) for key, item in value.items()}
    if type(value).__module__ == "__main__":
        return state(vars(value))
    with contextlib.suppress(TypeError, pickle.PicklingError):
        return pickle.dumps(value)
    return id(value)


@pytest.fixture
def restored_settings():
    matplotlib.use("agg")
    with matplotlib.rc_context(), pd.option_context("display.max_columns", 20):
        yield
    plt.close("all")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("restored_settings")
@pytest.mark.parametrize("step", corpus("ordinary") + corpus("changing"))
def test_every_real_change_was_predicted(step):
    namespace = notebook()
    before = {name: value for name, value in namespace.items() if not name.startswith("__")}
    states = {name: state(value) for name, value in before.items()}
    shallow = {n: v.copy(deep=False) for n, v in before.items() if isinstance(v, pd.DataFrame)}
    effects = effects_of(step, namespace)

    run_cell(step, namespace)

    changed = {name for name, value in before.items() if state(value) != states[name]}
    rebound = {name for name in before if namespace.get(name, before[name]) is not before[name]}
    created = {name for name in namespace.keys() - before.keys() if not name.startswith("__")}
    assert changed <= effects.mutates
    assert rebound <= effects.overwrites
    assert created <= effects.creates
    assert before.keys() - namespace.keys() <= effects.deletes
    assert effects.writes_through <= effects.mutates
    if int(pd.__version__.split(".")[0]) >= 3:
        got_past = {name for name, copy in shallow.items() if state(copy) != states[name]}
        assert got_past <= effects.writes_through
        assert changed or rebound or step not in corpus("changing")
