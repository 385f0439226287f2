"""Runs, later work by the user, the budget, and what is said about each."""

import gc
import weakref

import pytest

from cave_magic.errors import UndoError
from cave_magic.runtime.transactions.arrays import ArrayState
from cave_magic.runtime.transactions.ledger import MAX_RUNS
from cave_magic.steps import Effects
from tests.transactions.harness import COPY_ON_WRITE, Notebook, names

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")

ORDERS = """
orders = pd.DataFrame({"price": np.arange(1000.), "units": 1})
table = pl.from_pandas(orders); items = [1, 2, 3]; grid = np.zeros((2, 3)); total = 5
"""
copy_on_write = pytest.mark.applies(COPY_ON_WRITE)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("orders = orders[50:].assign(margin=1)", "orders: 1,000 → 950 rows, + margin"),
        ("orders.drop(range(50), inplace=True)", "orders: 1,000 → 950 rows"),
        ("orders.loc[3, 'price'] = 777", "orders: values changed in price"),
        ("orders['units'] = orders.units * 1.", "orders: type changed in units"),
        ("orders.rename(columns={'units': 'n'}, inplace=True)", "orders: + n, - units"),
        ("orders = orders[['units', 'price']]", "orders: columns reordered"),
        ("orders[list('abcdefg')] = 0", "orders: + a, b, c, d, e and 2 more"),
        ("orders.index += 1", "orders: index changed"),
        ("orders = orders.copy()", "orders: now DataFrame, 1,000 × 2"),
        ("top = orders.head(4)", "top: new DataFrame, 4 × 2"),
        ("top = orders.price", "top: new Series, 1,000 rows"),
        ("table[0, 'price'] = 777", "table: values changed in price"),
        ("table = table.head(1).with_columns(m=1)", "table: 1,000 → 1 row, + m"),
        ("items += [777, 777]", "items: 3 → 5 items"),
        ("items[0] = 777", "items: contents changed"),
        ("grid[0] = 777", "grid: values changed"),
        ("grid = grid.T", "grid: shape 2 × 3 → 3 × 2"),
        ("total = 777", "total: now int"),
        ("secret = {'777': 777}", "secret: new dict, 1 item"),
        ("del total", "total: deleted"),
    ],
)
def test_summaries(code, said):
    assert Notebook(ORDERS).run(code, "orders table items grid") == [said]


def test_writing_the_same_values_is_no_change():
    notebook = Notebook(ORDERS)
    code = "orders['price'] = orders.price * 1; grid[:] = 0; items.sort(); total = 5; _ = 1"
    assert notebook.run(code, "orders grid items") == []


def test_bindings_are_protected_whatever_the_effects_say():
    notebook = Notebook(ORDERS)
    before = notebook.pictures()
    transaction = notebook.begin()
    notebook.cell("del orders; total = 0; new = 1; _i3 = 'the shell keeps this'")
    transaction.rollback()
    assert notebook.pictures() == before
    assert "_i3" in notebook.namespace


def test_an_interrupted_begin_changes_nothing(monkeypatch):
    notebook = Notebook(ORDERS)
    before = notebook.pictures()

    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(ArrayState, "keep", interrupt)
    with pytest.raises(KeyboardInterrupt):
        notebook.begin("orders grid")
    assert notebook.pictures() == before
    notebook.refuses("undo", "nothing to undo")


def test_a_run_of_several_steps_is_one_entry():
    notebook = Notebook(ORDERS + "row = grid[0]")
    before = notebook.pictures()
    notebook.ledger.open_run("tidy")
    notebook.step("row[0] = 1; orders['m'] = 1; scratch = 1", "row orders")
    notebook.step("grid += 1; orders.loc[0, 'price'] = 9; del scratch", "grid orders")
    notebook.step("row[1] = 5; orders = orders.head()", "row")
    notebook.ledger.close_run()
    after = notebook.pictures()
    reverted = notebook.ledger.undo()
    assert reverted.label == "tidy"
    assert {change.name for change in reverted.changes} == {"row", "grid", "orders"}
    assert notebook.pictures() == before
    assert notebook.ledger.timeline() == ((), ("tidy",))
    notebook.ledger.redo()
    assert notebook.pictures() == after


def test_only_a_run_that_changes_something_clears_redo():
    notebook = Notebook(ORDERS)
    notebook.run("total = 6")
    notebook.ledger.undo()
    notebook.run("len(items)", "items")
    assert notebook.ledger.timeline() == ((), ("total = 6",))
    notebook.run("total = 7")
    notebook.refuses("redo", "nothing to redo")


@pytest.mark.parametrize("verb", ["undo", "redo"])
@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ("orders = orders.copy()", "orders was assigned"),
        ("del orders", "orders was deleted"),
        ("box[0].iat[999, 0] = 0", "orders was changed"),
        ("orders.price.array[5] = 0", "orders was changed"),
    ],
)
def test_later_work_is_never_destroyed(verb, edit, reason):
    notebook = Notebook(ORDERS + "box = [orders]")
    notebook.run("orders['m'] = 1; total = 6", "orders")
    if verb == "redo":
        notebook.ledger.undo()
    notebook.cell(edit)
    notebook.refuses(verb, reason)


def test_one_cell_of_a_huge_frame_is_noticed():
    notebook = Notebook("big = pd.DataFrame(np.zeros((1_500_000, 4))); box = [big]")
    notebook.run("big['m'] = 1", "big")
    notebook.cell("box[0].iat[765_432, 2] = 1")
    with pytest.raises(UndoError, match="big was changed"):
        notebook.ledger.undo()


@copy_on_write
def test_a_raw_write_to_a_huge_frame_outlives_undo():
    notebook = Notebook("big = pd.DataFrame(np.zeros((1_500_000, 4)))")
    notebook.run("big['m'] = 1", "big")
    notebook.cell("big[2].array[7] = 99; big.m.array[7] = 98")
    notebook.ledger.undo()
    assert notebook["big.iat[7, 2], big.shape[1]"] == (99, 4)
    notebook.ledger.redo()
    assert notebook["big.m[7]"] == 98


def test_later_changes_to_other_variables_survive():
    notebook = Notebook(ORDERS)
    notebook.run("orders['m'] = 1", "orders items grid")
    notebook.cell("items.append(4); grid[0, 0] = 1; mine = 2")
    notebook.ledger.undo()
    notebook.cell("total = 9")
    notebook.ledger.redo()
    assert notebook["len(items), grid[0, 0], mine, total"] == (4, 1, 2, 9)


def test_an_object_that_left_its_variable_is_still_guarded():
    notebook = Notebook("box = [[1]]; holder = {'k': box[0]}")
    notebook.run("box.pop().append(2)", "box")
    notebook.cell("holder['k'].append(3)")
    notebook.refuses("undo", "shared with box")


def test_a_later_step_writes_through_a_buffer_that_history_shares():
    notebook = Notebook(ORDERS)
    before = notebook.pictures()
    notebook.run("orders = orders.rename(columns=str.upper)")
    notebook.run("orders.PRICE.array[0] = 99", through="orders")
    notebook.ledger.undo()
    notebook.ledger.undo()
    assert notebook.pictures() == before


@copy_on_write
def test_a_lazy_copy_cannot_write_into_history():
    notebook = Notebook(ORDERS + "column = orders['price']")
    notebook.run("orders['price'] = 0.", "orders")
    notebook.cell("column[1] = 99")
    notebook.ledger.undo()
    assert notebook["orders.price[1], column[1]"] == (1, 99)


@copy_on_write
def test_undo_does_not_write_into_a_later_lazy_copy():
    notebook = Notebook(ORDERS)
    notebook.run("orders.price.array[1] = 99", through="orders")
    notebook.cell("mine = orders.reset_index()")
    notebook.ledger.undo()
    assert notebook["orders.price[1], mine.price[1]"] == (1, 99)


@copy_on_write
def test_adding_a_column_holds_no_copy():
    notebook = Notebook("big = pd.DataFrame(np.zeros((1_500_000, 4)))")
    notebook.run("big['m'] = 1", "big")
    assert notebook.ledger.held_bytes < 100_000


def test_the_oldest_history_is_dropped_and_freed():
    notebook = Notebook("x = np.zeros(100_000)", budget=2_000_000)
    first = weakref.ref(notebook["x"])
    for number in range(4):
        notebook.run(f"x = x + {number}")
    gc.collect()
    assert first() is None
    assert 1_600_000 <= notebook.ledger.held_bytes <= 2_000_000
    notebook.ledger.undo()
    notebook.ledger.undo()
    notebook.refuses("undo", r"x = x \+ 1.*memory budget")


def test_the_number_of_runs_is_bounded():
    notebook = Notebook()
    for number in range(MAX_RUNS + 5):
        notebook.run(f"x = {number}")
    for _ in range(MAX_RUNS):
        notebook.ledger.undo()
    assert notebook["x"] == 4
    notebook.refuses("undo", f"last {MAX_RUNS} runs")


@pytest.mark.parametrize("field", ["mutates", "overwrites", "deletes"])
def test_too_large_is_said_beforehand(field):
    notebook = Notebook("x = np.zeros(500_000); small = [1]", budget=1_000_000)
    assert notebook.ledger.limits(Effects(**{field: names("x small")})) == (
        "x (4.0 MB) is too large for undo's memory (1.0 MB)",
    )
    assert notebook.ledger.limits(Effects(reads=names("x"))) == ()


def test_earlier_steps_of_the_run_count_against_the_budget():
    notebook = Notebook("x = np.zeros(100_000); y = x.copy()", budget=1_000_000)
    notebook.ledger.open_run("both")
    notebook.step("x += 1", "x")
    assert notebook.ledger.limits(Effects(mutates=names("x"))) == ()
    assert len(notebook.ledger.limits(Effects(mutates=names("y")))) == 1


@pytest.mark.parametrize("length", [500_000, 5_000_000])
def test_an_unprotected_run_never_gives_way_to_an_older_one(length):
    notebook = Notebook(f"x = np.zeros({length})", budget=1_000_000)
    notebook.run("older = 1")
    assert notebook.run("x += 1", "x")
    for _ in range(2):
        with pytest.raises(UndoError, match=r"x \+= 1.*undo_memory"):
            notebook.ledger.undo()
    assert notebook["older, x[0]"] == (1, 1)


@pytest.mark.parametrize(
    "source",
    [
        "sqlite3.connect(':memory:')",
        "{'db': [sqlite3.connect(':memory:').cursor()]}",
        "(n for n in range(3))",
        "iter([1])",
        "__import__('io').StringIO()",
        "__import__('hashlib').md5()",
        "np.memmap(path, mode='w+', shape=3)",
        "np.asarray(np.memmap(path, mode='w+', shape=3))[1:]",
    ],
)
def test_state_that_cannot_be_captured_is_said_beforehand(source, tmp_path):
    notebook = Notebook(f"path = {str(tmp_path / 'map')!r}; x = {source}")
    (phrase,) = notebook.ledger.limits(Effects(mutates=names("x")))
    assert phrase.startswith("x ")
    assert "cannot be saved" in phrase


def test_ordinary_objects_do_not_nag():
    notebook = Notebook("""
import datetime, decimal, functools, logging, pathlib, re, threading, uuid
from matplotlib.figure import Figure
from scipy import stats
axes = Figure().subplots(2)
x = [axes, axes[0].plot([1]), datetime.datetime.now(datetime.UTC), decimal.Decimal(1), uuid.uuid4(),
     pathlib.Path(), re.compile(""), threading.Lock(), logging.getLogger(), ValueError(), len, np,
     np.mean, np.float32(1), pd.NA, pd.NaT, pd.Timestamp(0), pl.col("a"), pa.table({"a": [1]}),
     functools.partial(max, 1), lambda: 1, stats.norm(), int, globals(), range(3)]
""")
    assert notebook.ledger.limits(Effects(mutates=names("x axes"))) == ()


def test_undo_says_what_it_could_not_take_back():
    notebook = Notebook("rows = iter([1, 2]); items = []")
    notebook.run("items.append(next(rows))", "items rows")
    notebook.run("next(rows)", "rows")
    with pytest.raises(UndoError, match=r"state of rows.*Undo again"):
        notebook.ledger.undo()
    assert notebook["items"] == [1]
    assert [str(change) for change in notebook.ledger.undo().changes] == [
        "items: 1 → 0 items",
        "rows: not fully restored: its state could not be saved",
    ]
