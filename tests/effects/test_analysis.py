import inspect
import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cave_magic.runtime.effects import catalogue, summary
from cave_magic.steps import Effects, Outside
from tests.effects import surface
from tests.effects.workspace import ENDLESS, effects_of, notebook, run_cell

copy_on_write = pytest.mark.applies(pd.__version__ >= "3")


@pytest.fixture(scope="module")
def namespace():
    return notebook()


@pytest.mark.parametrize(
    ("step", "line"),
    [
        ("by = df.groupby('region').b.sum()", "reads df · creates by"),
        ("df['m'] = df.a * limit", "reads df, limit · changes df in place"),
        ("df = regions.copy(); df['z'] = 1", "reads regions · overwrites df"),
        ("if limit:\n    s = 1\nprint(s)", "reads limit, s · overwrites s"),
        ("if limit:\n    s = 1\nelse:\n    s = 2\nprint(s)", "reads limit · overwrites s"),
        ("[df for df in items]", "reads items"),
        ("limit += 1", "reads limit · overwrites limit"),
        ("del regions", "deletes regions"),
        ("import pandas as pd\nnp.pi + nosuch", "uses no variables"),
        ("add_total(df)", "reads add_total, df, limit · changes df in place"),
        ("df.query('a > @limit and text == 1')", "reads df, limit"),
    ],
)
def test_summary(step, line, namespace):
    assert summary(effects_of(step, namespace)) == line


def test_summary_of_many_names_is_short():
    assert summary(Effects(reads=frozenset("abcdefgh"))) == "reads a, b, c, d, e, f and 2 more"


@copy_on_write
@pytest.mark.parametrize(
    ("step", "mutates", "writes_through"),
    [
        ("df.describe(); df.a.to_numpy().sum(); tagged.l.apply(len)", "", ""),
        ("part = df[df.a > 1]; part['z'] = 1", "", ""),
        ("part = tagged.copy(); part.loc[0, 'a'] = 5", "", ""),
        ("part = tagged.groupby('a').size().reset_index(); part['z'] = 1", "", ""),
        ("total = tagged['a'].sum(); total += 1", "", ""),
        ("v = df.a.to_numpy(copy=True); v[0] = 1", "", ""),
        ("v = df.a.values * 2; v[0] = 1", "", ""),
        ("columns = df.columns.tolist(); columns.remove('a')", "", ""),
        ("df.to_csv('x')", "", ""),
        ("tagged['m'] = tagged.a * 2", "tagged", ""),
        ("df.loc[0, 'a'] = 1", "df", ""),
        ("df.set_index('a', inplace=True)", "df", ""),
        ("for f in frames:\n    f['z'] = df.a", "frames", ""),
        ("model.fit(X, y)", "model", ""),
        ("df.a.array[0] = 99", "df", "df"),
        ("a = df.a.values; a[0] = 1", "df", "df"),
        ("df.to_numpy()[0] = 1", "df", "df"),
        ("np.asarray(df.a)[0] = 1", "df", "df"),
        ("np.add(X, 1, out=df.b.values)", "df", "df"),
        ("tagged.l[0].append(1)", "tagged", "tagged"),
        ("tagged.l.apply(lambda x: x.append(1))", "tagged", "tagged"),
        ("mystery([df.head()], key={'k': items})", "df items", "df items"),
        ("df.mystery()", "df", "df"),
    ],
)
def test_what_is_protected(step, mutates, writes_through, namespace):
    effects = effects_of(step, namespace)
    assert effects.mutates == set(mutates.split())
    assert effects.writes_through == set(writes_through.split())


@pytest.mark.parametrize("step", ["exec(text)", "globals()['x']", "%run x.py", ENDLESS])
def test_what_cannot_be_read_protects_every_variable(step):
    effects = effects_of(step, {"text": "", "_mine": [], "np": np, "Out": {}})
    assert effects.writes_through == {"text", "_mine"}
    assert not effects.safe


@pytest.mark.parametrize(
    ("step", "kind", "source"),
    [
        ("import os as o\no.remove('x')", "files", "o.remove('x')"),
        ("import os as o", "files", "import os as o"),
        ("!rm x", "shell", "!rm x"),
        ("%pip install x", "install", "%pip install x"),
        ("pd.read_csv('https://a.invalid')", "network", "pd.read_csv('https://a.invalid')"),
        ("df.to_sql('t', None)", "database", "df.to_sql('t', None)"),
        ("eval('1')", "dynamic code", "eval('1')"),
        ("import os\nos.chdir('..')", "process", "os.chdir('..')"),
    ],
)
def test_outside_names_the_kind_and_the_call(step, kind, source, namespace):
    assert effects_of(step, namespace).outside == (Outside(kind, source),)


def test_names_resolve_through_the_live_namespace():
    namespace = notebook(
        "import os as o, pandas as pd\nfrom os import remove as rm\nfrom io import open as op\n"
        "from pandas import read_csv as get\nfrom functools import partial\n"
        "write = pd.DataFrame().to_csv\ntools = {'rm': rm}\nlater = partial(rm, 'x')\n"
        "def open(x):\n    return x"
    )
    for step in ("o.remove", "rm", "op", "get", "write", "tools['rm']", "later"):
        assert [o.kind for o in effects_of(f"{step}('x')", namespace).outside] == ["files"], step
    assert effects_of("open('x')", namespace).safe


@pytest.mark.parametrize(
    ("step", "phrase"),
    [
        ("next(numbers)", "uses up numbers"),
        ("for n in numbers:\n    pass", "uses up numbers"),
        ("pd.Series(numbers)", "uses up numbers"),
        ("first, *rest = numbers", "uses up numbers"),
        ("buffer.read()", "uses up buffer"),
        ("cursor.fetchall()", "uses up cursor"),
        ("mapped[:2][0] = 1", "changes the file behind mapped"),
        ("np.pi = 3", "changes numpy"),
        ("pd.DataFrame.extra = 1", "changes pandas.DataFrame"),
        ("Tally.count = 1", "changes Tally"),
        ("Tally().seen.append(1)", "changes Tally.seen"),
        ("tick()", "changes n, which step keeps"),
        ("pd.set_option('mode.chained_assignment', None)", "changes a setting of pandas"),
    ],
)
def test_what_cannot_be_undone_is_said(step, phrase, tmp_path):
    namespace = notebook(
        "import io, sqlite3, numpy as np, pandas as pd\n"
        "numbers = (n for n in range(3)); buffer = io.StringIO('a')\n"
        "conn = sqlite3.connect(':memory:'); cursor = conn.cursor()\n"
        "class Tally:\n    seen = []\n"
        "def counter():\n    n = 0\n    def step():\n        nonlocal n\n        n += 1\n"
        "    return step\ntick = counter()"
    )
    namespace["mapped"] = np.memmap(tmp_path / "data", mode="w+", shape=4)
    assert effects_of(step, namespace).irreversible == (phrase,)
    assert effects_of("mapped.sum()", namespace).safe
    namespace["conn"].close()


def test_a_function_without_source_is_unknown_and_its_globals_are_protected():
    namespace = {"seen": [], "other": [], "handed": []}
    exec("def note(x):\n    seen.append(x)", namespace)
    effects = effects_of("note(handed)", namespace)
    assert effects.unknown == ("note(handed)",)
    assert effects.writes_through == {"seen", "handed"}


def test_a_live_pipeline_is_as_safe_as_the_functions_in_it():
    namespace = notebook()
    run_cell(
        "from sklearn.pipeline import make_pipeline\n"
        "from sklearn.preprocessing import FunctionTransformer as F\n"
        "good = make_pipeline(F(double))\nbad = make_pipeline(F(lambda x: np.save('x', x)))",
        namespace,
    )
    assert effects_of("good.fit_transform(X)", namespace).safe
    assert effects_of("bad.fit_transform(X)", namespace).outside


def test_no_code_of_the_user_runs():
    namespace = notebook(
        "import pandas as pd, polars as pl\nran = []\n"
        "def spy(*args):\n    ran.append(1)\n    raise AttributeError\n"
        "class Meta(type):\n    __getattr__ = __repr__ = __eq__ = spy\n"
        "    __hash__ = type.__hash__\n"
        "hooks = 'getattr getattribute repr iter len bool eq hash getitem call'.split()\n"
        "members = {f'__{hook}__': spy for hook in hooks}\n"
        "members |= {name: property(spy) for name in ('value', '__class__', '__dict__')}\n"
        "thing, rows = Meta('Thing', (), members)(), Meta('Rows', (list,), members)([1])\n"
        "box = {'k': [thing]}"
    )
    for name in ("thing", "rows", "box", "box['k'][0]"):
        for use in ("{}.value", "{}()", "list({})", "{}[0].x = 1", "f(**{})", "type({}).x", "{}"):
            effects = effects_of(use.format(name), namespace)
            assert "code that is too involved to follow" not in effects.unknown
    assert namespace["ran"] == []


def test_only_the_variables_named_are_looked_at():
    class Unlistable(Mapping):
        def __getitem__(self, name):
            return {"df": pd.DataFrame({"a": [1]})}[name]

        def __iter__(self):
            raise AssertionError

        __len__ = __iter__

    assert effects_of("df['b'] = df.a.sum()", Unlistable()).safe


FILE_PARAMETER = re.compile(r"path|file|buf|fname|fid|con|connection|uri|excel_writer|.*_or_buf.*")
NOT_FILES = {"info", "recarray", "setp", "rc_context"}


@pytest.mark.parametrize(
    "owner", [pd, pl, np, pd.DataFrame, pl.DataFrame, pl.LazyFrame, np.ndarray]
)
def test_whatever_takes_a_file_is_flagged(owner):
    namespace = {"owner": owner if inspect.ismodule(owner) else None}
    checked = 0
    for name, member in list(vars(owner).items()):
        try:
            parameters = list(inspect.signature(member).parameters)
        except TypeError, ValueError:
            continue
        if (
            name[0] != "_"
            and name not in NOT_FILES
            and any(map(FILE_PARAMETER.fullmatch, parameters))
        ):
            checked += 1
            assert effects_of(f"owner.{name}('x')", namespace).outside, name
    assert checked or owner is np.ndarray


def test_listed_methods_take_no_file():
    drawn = re.compile(r"(set|get|transform|update|contains|intersects)_.*|info|set")
    for name, member in surface.methods():
        if name in catalogue.known_methods() and not drawn.fullmatch(name):
            try:
                parameters = inspect.signature(member).parameters
            except TypeError, ValueError:
                continue
            assert not any(map(FILE_PARAMETER.fullmatch, parameters)), member


@pytest.mark.parametrize(
    "step", ["s.map(filled)", "'{x}'.format_map(filled)", "list(map(filled.__getitem__, 'ab'))"]
)
def test_a_lookup_by_a_library_may_fill_a_defaultdict(step):
    namespace = {"s": pd.Series(["a"]), "filled": defaultdict(int)}
    assert effects_of(step, namespace).mutates == {"filled"}


@pytest.mark.parametrize("frame", ["df.groupby('a').obj", "df.style.data", "df.plot._parent"])
def test_changing_the_frame_behind_a_helper_object_asks(frame, namespace):
    assert effects_of(f"{frame}.shape", namespace).safe
    assert effects_of(f"{frame}['z'] = 1", namespace).irreversible
