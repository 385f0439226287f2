"""Every kind of change is rolled back, undone and redone in place, and noticed if the user's."""

import pytest

from cave_magic.runtime.transactions import snapshot
from cave_magic.steps import Effects
from tests.support import scripted, step
from tests.transactions.harness import COPY_ON_WRITE, Notebook, names

pytestmark = pytest.mark.filterwarnings("ignore")

FRAME = """
x = pd.DataFrame({
    "a": [3, 1, 2], "b": [4, 5, 6], "f": [1.5, np.nan, 3.0], "s": ["p", "q", None],
    "n": pd.array([1, None, 3], dtype="Int64"),
    "w": pd.array([1, None, 3], dtype="int64[pyarrow]"),
    "ws": pd.array(["p", "q", None], dtype="string[pyarrow]"),
    "ps": pd.array(["p", "q", None], dtype="string[python]"),
    "c": pd.Categorical(["u", None, "v"]),
    "t": pd.date_range("2020", periods=3, tz="UTC"), "d": pd.date_range("2020", periods=3),
    "p": pd.period_range("2020", periods=3, freq="D"), "i": pd.interval_range(0, 3),
    "sp": pd.arrays.SparseArray([0, 0, 1]), "tags": [[1], [2], {"k": []}],
}, index=pd.Index([10, 20, 30], name="id"))
x.attrs["source"] = {"files": ["one"]}
"""
PLAIN = "x = pd.DataFrame({'a': [3., 1., np.nan], 'b': [4., 5., 6.]})\n"
MULTI = PLAIN + "x.index = pd.MultiIndex.from_tuples([(1, 2), (1, 3), (2, 2)], names=['k', 'l'])"
SERIES = "x = pd.Series([3., np.nan, 1.], name='v', index=pd.date_range('2020', periods=3))"
POLARS = "x = pl.DataFrame({'a': [1, 2], 'b': [float('nan'), None], 'l': [[1], []]})"
GRID = "x = np.arange(12.).reshape(3, 4).copy(); view = x[1:, ::2]"
RECORDS = "x = np.array([(1, 'a', None)] * 2, dtype='i4,U3,O'); x['f2'][0] = [1]"
MASKED = "x = np.ma.array([1., 2., 3.], mask=[0, 1, 0])"
INSTANCE = """
class Base:
    __slots__ = ("kept", "unset")
    def __repr__(self): raise AssertionError
    def __eq__(self, other): raise AssertionError
class Thing(Base):
    pass
x = Thing(); x.kept = [1]; x.free = {"k": np.zeros(2)}
"""
FROZEN = "@dataclass(frozen=True, slots={})\nclass Point:\n    at: list\nx = Point([1])"

ORDINARY = {
    FRAME: [
        "x.set_index('a', inplace=True)",
        "x.reset_index(inplace=True)",
        "x['m'] = x.a * 2",
        "x.insert(0, 'm', 1)",
        "del x['b']",
        "x.pop('a')",
        "x['a'] = x.a.astype(float)",
        "x['a'] += 1",
        "x.drop(index=10, inplace=True)",
        "x.dropna(inplace=True)",
        "x.sort_values('a', inplace=True)",
        "x.rename(columns={'a': 'z'}, inplace=True)",
        "x.fillna({'f': 0, 'n': 0, 'w': 0}, inplace=True)",
        *(
            f"x.loc[10, {c!r}] = x.loc[30, {c!r}]"
            for c in ["a", "f", "s", "n", "w", "ws", "ps", "c", "t", "d", "p", "i"]
        ),
        "x.iat[1, 1] = 0",
        "x['sp'] = pd.arrays.SparseArray([1, 0, 0])",
        "x['c'] = x.c.cat.rename_categories(['y', 'z'])",
        "x['c'] = x.c.cat.rename_categories(['v', 'u'])",
        "x.index.name = 'key'",
        "x.columns.name = 'field'",
        "x.index = [1, 2, 3]",
        "x.attrs['new'] = 1",
        "x.attrs = {}",
        "x.attrs['source']['files'].append('two')",
        "x.flags.allows_duplicate_labels = False",
    ],
    PLAIN: [
        "x += 1",
        "x.loc[7] = [1, 2]",
        "x.columns = ['b', 'a']",
        "x.columns = ['a', 'a']",
        "x.clip(2, 4, inplace=True)",
        "x.replace(4., 0., inplace=True)",
        "x.update(pd.DataFrame({'a': [9.]}))",
        "x.eval('c = a + b', inplace=True)",
        "x[x > 3] = 0",
        "x.iloc[0, 0] = 0; x['c'] = 1.; x._consolidate_inplace()",
    ],
    MULTI: ["x.index.names = ['m', 'n']", "x.index.set_names('z', level=0, inplace=True)"],
    SERIES: [
        "x.iloc[0] = 0",
        "x.name = 'w'",
        "x.dropna(inplace=True)",
        "x.sort_values(inplace=True)",
        "x *= 2",
        "x[pd.Timestamp('2021')] = 1",
        "x.index.freq = None",
    ],
    "x = pd.Index([1, 2])": ["x.name = 'k'"],
    "x = pd.Categorical(['a', 'b'])": ["x[0] = 'b'"],
    "x = pd.DataFrame()": ["x['a'] = [1, 2]"],
    POLARS: [
        "x[0, 'a'] = 9",
        "x.columns = ['p', 'q', 'r']",
        "x.drop_in_place('a')",
        "x.insert_column(0, pl.Series('z', [0, 0]))",
        "x.replace_column(0, pl.Series('a', [0, 0]))",
        "x.extend(x.clone())",
        "x.vstack(x.clone(), in_place=True)",
        "x.hstack([pl.Series('z', [0, 0])], in_place=True)",
    ],
    "x = pl.Series('v', [2, 1])": ["x[0] = 9", "x.append(x.clone())", "x.sort(in_place=True)"],
    GRID: [
        "x[1, 0] = -1",
        "x[0, 0] = -0.0",
        "x *= 2",
        "x.shape = (2, 6)",
        "x.dtype = np.int32",
        "x.shape = (12,); x.dtype = np.complex128; x[0] = 1",
        "x[0] = 1; x.flags.writeable = False",
    ],
    "x = np.arange(4)": ["x.resize(9, refcheck=False)", "x.resize(2, refcheck=False)"],
    "base = np.arange(12).reshape(3, 4); x = base.T[::-2]": ["x[0] = 99"],
    "x = np.arange(3); x.flags.writeable = False": ["x.flags.writeable = True; x[0] = 9"],
    "x = np.array(1.)": ["x[()] = 2"],
    "x = np.array(['ab', 'c'])": ["x[0] = 'z'"],
    "x = np.array(['ab', 'c'], dtype='T')": ["x[0] = 'z' * 40"],
    "x = np.array(['2020', 'NaT'], dtype='M8[D]')": ["x[0] = '2021'"],
    "x = np.array([[1], None], dtype=object)": ["x[1] = 5", "x[0].append(2)"],
    RECORDS: ["x['f0'] += 1", "x['f2'][0].append(2)", "x.dtype.names = ('p', 'q', 'r')"],
    MASKED: ["x[0] = np.ma.masked", "x[1] = 7", "x.mask = False", "x.fill_value = 5"],
    "x = np.ma.array([1, 2])": ["x[0] = np.ma.masked"],
    "x = sparse.csr_array(np.eye(3))": ["x[0, 1] = 5", "x.data *= 2", "x.resize((4, 4))"],
    "x = sparse.coo_matrix(np.eye(3))": ["x.data[0] = 5", "x.row[0] = 1"],
    "x = sparse.lil_array(np.eye(3))": ["x[0, 1] = 5"],
    "x = sparse.dok_array(np.eye(3))": ["x[0, 1] = 5"],
    "x = [1, [2], {3}]": ["x.clear()", "x.reverse()", "x[1].append(x)", "x[2].add(4)"],
    "x = [1, 0.0]": ["x[0] = True", "x[1] = -0.0"],
    "x = {'a': 1, 'b': [2]}": ["x['a'] = x.pop('a')", "x['b'] += [1]", "del x['a']"],
    "x = OrderedDict(a=1, b=2)": ["x.move_to_end('a')"],
    "x = Counter('aab')": ["x.update('b')"],
    "x = defaultdict(list, a=[1])": ["x['new']", "x['a'].pop()", "x.default_factory = set"],
    "x = deque([1, 2], maxlen=2)": ["x.append(3)", "x.rotate()"],
    "x = bytearray(b'ab')": ["x[0] = 0", "x += b'c'"],
    "x = array.array('d', [1])": ["x.append(2)"],
    "x = (1, ([2], frozenset()))": ["x[1][0].append(3)"],
    "x = []; x.append({'up': x})": ["x[0]['up'].append(1)"],
    "class Rows(list):\n    def clear(self): raise AssertionError\nx = Rows([1])": [
        "x.append(2)",
        "x.title = 'new'",
    ],
    INSTANCE: ["x.kept.append(2)", "x.free['k'][0] = 1", "del x.free", "x.other = 1"],
    "class Pair:\n    __slots__ = 'a', 'b'\nx = Pair(); x.a = 1": ["x.b = 2", "del x.a"],
    FROZEN.format(True): ["x.at.append(2)", "object.__setattr__(x, 'at', 0)"],
    FROZEN.format(False): ["object.__setattr__(x, 'at', 0)"],
    PLAIN + "x = SimpleNamespace(frames={'one': x})": ["x.frames['one'].iloc[0, 0] = 0"],
    "x = np.random.default_rng(0)": ["x.normal()"],
    "x = np.random.RandomState(0)": ["x.normal()"],
    "x = random.Random(0)": ["x.random()"],
}
PAST_COPY_ON_WRITE = {
    FRAME: [
        *(
            f"x[{c!r}].array[0] = x[{c!r}].array[2]"
            for c in ["a", "f", "n", "c", "t", "d", "p", "i", "ps"]
        ),
        "x.tags.iloc[0].append(9)",
        "x.at[30, 'tags']['k'].append(9)",
        "x.index.array._ndarray[0] = 99",
        "v = x.f.to_numpy(); v.flags.writeable = True; v[0] = 99; del v",
        "x.a.array[0] = 99; x.dropna(inplace=True)",
        "x.a.array[0] = 99; x.loc[20, 'a'] = 0",
    ],
    "x = pd.Series([1, None], dtype='Int64')": ["x.array[1] = 5"],
    "x = pd.Series([1, None], dtype='int64[pyarrow]')": ["x.array[1] = 5"],
    PLAIN + "lazy = x[:]; column = x['a']": ["x.a.array[0] = 99"],
    PLAIN + "x.columns = x.columns.astype(object)": ["x.columns.array._ndarray[0] = 'z'"],
    "base = np.arange(6); x = base[:2]": ["x.base[:] = 0"],
}
CASES = [
    pytest.param(setup, code, through, id=code)
    for through, table in (("", ORDINARY), ("x", PAST_COPY_ON_WRITE))
    for setup, codes in table.items()
    for code in codes
]


@pytest.fixture(params=["small", "huge"])
def size(request, monkeypatch):
    """A huge frame is protected by copy-on-write alone."""
    if request.param == "huge":
        monkeypatch.setattr(snapshot, "SMALL_BYTES", -1)


def notebook_with(setup):
    notebook = Notebook(setup)
    notebook.cell("alias = x; box = [x]")
    return notebook


@pytest.mark.parametrize(("setup", "code", "through"), CASES)
def test_rollback_undo_and_redo(setup, code, through, size, monkeypatch):
    if "x.base" in code:
        monkeypatch.setattr(snapshot, "SMALL_BYTES", 2**25)  # A huge base needs its own name.
    notebook = notebook_with(setup)
    original, before = notebook["x"], notebook.pictures()
    assert notebook.ledger.limits(Effects(mutates=names("x"), writes_through=names(through))) == ()

    transaction = notebook.begin("x", through)
    notebook.cell(code)
    after = notebook.pictures()
    assert after != before
    transaction.rollback()
    assert notebook.pictures() == before

    assert any(change.startswith("x: ") for change in notebook.run(code, "x", through))
    for _ in range(2):
        assert notebook.pictures() == after
        notebook.ledger.undo()
        assert notebook.pictures() == before
        assert notebook["x"] is notebook["alias"] is original
        notebook.ledger.redo()


@pytest.mark.parametrize(("setup", "code", "through"), CASES)
def test_the_same_change_by_the_user_stops_undo(setup, code, through):
    notebook = Notebook()
    notebook.run(setup)
    notebook.cell(code)
    notebook.refuses("undo", "x was changed")


@pytest.mark.parametrize(
    ("setup", "code"), [case.values[:2] for case in CASES], ids=range(len(CASES))
)
def test_a_failed_step_of_the_agent_changes_nothing(setup, code, monkeypatch):
    """With nothing copied to be safe, so that it all rests on what the analysis saw."""
    monkeypatch.setattr(snapshot, "SMALL_BYTES", 0 if "x.base" not in code else 1000)
    notebook = notebook_with(setup)
    before = notebook.pictures()
    agent, _ = scripted(notebook.namespace, step(f"{code}\n1 / 0"), "Done.")
    (failed,) = agent.run("Go on").steps
    assert failed.outcome.failure.kind == "ZeroDivisionError"
    assert notebook.pictures() == before


@pytest.mark.parametrize("setup", [*ORDINARY], ids=range(len(ORDINARY)))
def test_an_untouched_variable_is_not_listed(setup, size):
    notebook = Notebook(setup)
    assert notebook.run("pass", "x") == notebook.run("pass", through="x") == []
    notebook.refuses("undo", "nothing to undo")


READS = """
repr(x); x._repr_html_(); x.f.describe(); x.values; x.T; x.memory_usage(deep=True); x.plot
x.groupby("a").f.sum(); x.loc[10]; x.index.is_unique; x.s.str.upper(); x.t.dt.year; x.c.cat.codes
x.merge(x, on="a"); x.sort_values("ws"); x.take([0]); x.to_csv(); x.isna(); x.w.sum(); x.i.array.mid
x._consolidate_inplace(); text.str.len(); text.hasnans; multi.loc[1]; multi.index.levels[0]
multi.unstack(); repr(masked); matrix @ matrix; matrix.has_canonical_format; matrix.sum()
"""


def test_reading_is_not_a_change(size):
    notebook = Notebook(f"{MULTI}\nmulti = x\n{FRAME}\ntext = x.s.copy()")
    notebook.cell("masked = np.ma.array([1]); matrix = sparse.csr_array(np.eye(2)); x['g'] = 1.")
    assert notebook.run(READS, "x multi text masked matrix") == []
    before = notebook.pictures()
    notebook.run("x['m'] = 1.; x.loc[10, 'f'] = 0; text.name = 'z'", "x text")
    notebook.cell(READS)
    notebook.ledger.undo()
    assert notebook.pictures() == before


def test_nested_objects_keep_their_identity():
    notebook = Notebook("inner = [1]; x = {'k': inner, 'f': pd.DataFrame({'c': [inner]})}")
    notebook.run("x['k'].append(2); x['f'].drop(columns='c', inplace=True); del x['k']", "x")
    notebook.ledger.undo()
    assert notebook["x['k'] is inner is x['f'].c[0] and inner == [1]"]


def test_a_view_that_cannot_write_follows_its_base():
    notebook = Notebook("b = np.arange(4); x = np.lib.stride_tricks.sliding_window_view(b, 2)")
    notebook.run("b[0] = 7", "x b")
    notebook.ledger.undo()
    assert notebook["x[0, 0]"] == 0


def test_broken_objects_do_not_break_undo():
    notebook = Notebook(PLAIN)
    before = notebook.pictures()
    transaction = notebook.begin("x")
    notebook.cell("x._mgr.axes.clear()")
    transaction.rollback()
    assert notebook.run("half = object.__new__(pl.DataFrame)") == ["half: new DataFrame"]
    notebook.ledger.undo()
    assert notebook.pictures() == before


def test_very_deep_nesting():
    notebook = Notebook("x = last = []\nfor _ in range(20_000): last.append([]); last = last[0]")
    notebook.run("last.append(1)", "x")
    notebook.ledger.undo()
    assert notebook["last"] == []


def test_lookups_see_a_restored_index():
    notebook = Notebook("x = pd.Series([1, 2], index=[10, 20])")
    notebook.run("x.index.array._ndarray[0] = 99; x.loc[99]", through="x")
    notebook.ledger.undo()
    assert notebook["x.loc[10]"] == 1


def test_classes_closures_and_bound_methods():
    notebook = Notebook("""
class Config:
    rate = 1
def make():
    n = 0
    def count():
        nonlocal n
        n += 1
        return n
    return count
count, items = make(), []
add = items.append
""")
    notebook.run("Config.rate = 2; Config.new = 3; count(); add(1)", "Config count add")
    notebook.ledger.undo()
    assert notebook["Config.rate, hasattr(Config, 'new'), count(), items"] == (1, False, 1, [])


def test_a_fit_is_undone():
    notebook = Notebook("""
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
X = np.arange(8.).reshape(-1, 1)
model = make_pipeline(StandardScaler(), RandomForestRegressor(3)).fit(X, X[:, 0])
""")
    before = notebook["model.predict(X).tolist()"]
    assert notebook.ledger.limits(Effects(mutates=names("model"))) == ()
    notebook.run("model.fit(X * 3, -X[:, 0])", "model")
    assert notebook["model.predict(X).tolist()"] != before
    notebook.ledger.undo()
    assert notebook["model.predict(X).tolist()"] == before


@pytest.mark.applies(not COPY_ON_WRITE)
class TestWithoutCopyOnWrite:
    def test_a_view_follows_and_stays_a_view(self):
        notebook = Notebook(PLAIN + "column = x['a']")
        notebook.run("x.loc[0, 'a'] = 99", "x")
        notebook.ledger.undo()
        assert notebook["column[0], x['a'][0]"] == (3, 3)
        notebook.cell("x.loc[0, 'a'] = 7")
        assert notebook["column[0]"] == 7

    @pytest.mark.parametrize("code", ["column.fillna(0, inplace=True)", "column[0] = 'text'"])
    def test_a_cached_column_writes_back_to_its_frame(self, code):
        notebook = Notebook(PLAIN + "column = x['a']")
        before = notebook.pictures()
        assert len(notebook.run(code, "column")) == 2
        notebook.ledger.undo()
        assert notebook.pictures() == before

    @pytest.mark.filterwarnings("error")
    def test_history_causes_no_warning_about_a_copy(self):
        notebook = Notebook(PLAIN)
        notebook.run("x = x[x.b > 4]")
        notebook.cell("x['c'] = 1")
        assert notebook["x.shape"] == (2, 3)
