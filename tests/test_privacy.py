"""What leaves, read from the bytes that the real SDKs put on the wire."""

import random
import sqlite3
import string
import sys
from dataclasses import make_dataclass

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from cave_magic import Agent, Decision, ScriptedModel
from cave_magic.protocols import Traits
from cave_magic.settings import home
from cave_magic.transcript import CellAddress
from tests.loopback import Loopback
from tests.support import Somebody, answer, scripted, step, whole

matplotlib.use("agg")

HOSTED = ["anthropic:x", "openai:x", "compatible:x"]
REVEALING = [
    "print(df)\ndf",
    "df['city'].value_counts()",
    "wide = df.pivot_table(index='n', columns='city', values='amount')\nwide",
    "df = df.set_index('city').T",
    "dummies = pd.get_dummies(df['city'], prefix='is')",
    "df[df['city'].iloc[0]]",
    "int(words[0])",
    "raise ValueError(text)",
    "raise type(text, (Exception,), {})()",
    "assert False, lookup",
    "by_city = dict(zip(df['city'], df['amount']))\nby_city",
    "globals()[text] = 1",
    "spread = polars.pivot('city', index='n', values='amount')\nspread",
    "typed = polars.cast({'city': pl.Enum(words)})\ntyped.schema",
    "df['city'].astype('category').dtype",
    "named = pd.Series([1], name=text)\nnamed",
    "df.plot.bar(x='city', y='amount')",
    "import warnings\nwarnings.warn(text)",
    "number + 0",
    "array.tolist()",
    "arrow.to_pylist()",
    "db.execute('select * from people').fetchall()",
    "db.execute(f'create table if not exists {text} ({text})')",
    "import collections\nrow = collections.namedtuple(text, words)(*words)\nrow",
    "made = type(text, (), {text: 1})()\nmade",
    "record",
]


@pytest.fixture
def server(monkeypatch):
    with Loopback() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


def wire(server):
    return b"\n".join(request.raw for request in server.requests).decode().lower()


def planted(seed):
    chance = random.Random(seed)
    words = ["zq" + "".join(chance.choices(string.ascii_lowercase, k=8)) for _ in range(3)]
    number = chance.randrange(10**11, 10**12)
    columns = {"city": words, "amount": [number] * 3, "n": [1, 2, 3]}
    db = sqlite3.connect(":memory:")
    db.execute("create table people as select ? as name", words[:1])
    namespace = {
        "pd": pd,
        "pl": pl,
        "df": pd.DataFrame(columns),
        "indexed": pd.DataFrame(columns).astype({"city": "category"}).set_index("city"),
        "polars": pl.DataFrame(columns),
        "arrow": pa.table(columns),
        "array": np.array(words),
        "words": words,
        "text": words[0],
        "number": number,
        "lookup": {words[1]: {words[2]}},
        "record": make_dataclass("Record", [("owner", str, words[0])])(),
        "db": db,
    }
    return namespace, [*words, str(number)]


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 2**32),
    model=st.sampled_from(HOSTED),
    small=st.booleans(),
    runs=st.lists(st.tuples(st.sampled_from(REVEALING), st.booleans()), min_size=1, max_size=6),
)
@pytest.mark.filterwarnings("ignore")
def test_no_planted_value_leaves_under_schema(server, seed, model, small, runs):
    namespace, markers = planted(seed)
    agent = Agent(namespace, model=model, privacy="schema", approve="all", small_model=small)
    server.requests.clear()
    server.default = answer("None")
    for code, seen_locally in runs:
        if seen_locally:
            local = ScriptedModel(step(code), f"It holds {markers[0]}.")
            agent.run(f"Look at {markers[1]}", model=local, privacy="values")
        else:
            server.script.append(step(code))
        agent.run("Describe every variable: " + ", ".join(planted(0)[0]))
    agent.close()
    assert "amount" in wire(server)
    assert [marker for marker in markers if marker in wire(server)] == []
    assert "image/png" not in wire(server)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("code", REVEALING)
def test_each_revealing_step_stays_silent_under_schema(code):
    namespace, markers = planted(1)
    traits = Traits(sees_images=True)
    agent, model = scripted(namespace, step(code), "Done.", "Done.", traits=traits)
    agent.run("Go", privacy="schema")
    agent.run(
        "And " + ", ".join(["wide", "dummies", "spread", "row", "made", "db"]), privacy="schema"
    )
    assert [marker for marker in markers if marker in whole(model.requests[-1])] == []
    assert not any(message.images for message in model.requests[-1].messages)


def test_the_markers_do_leave_under_values(server):
    namespace, markers = planted(1)
    server.script.extend([step("print(df)"), "Done."])
    Agent(namespace, model="openai:x", approve="all").run("Go")
    assert all(marker in wire(server) for marker in markers)


def test_one_call_answers_still_work_under_schema():
    namespace, markers = planted(1)
    agent, _ = scripted(namespace, answer("df['city'].iloc[0]"), privacy="schema")
    assert agent.run("First city?").value == markers[0]


def test_what_a_stricter_run_held_back_is_not_sent_later():
    agent, model = scripted({}, step("x = 0"), "Done.", "Hi.", approve="ask")
    edit = Decision("approve", "print('withheld' + 'output')")
    agent.run("Go", privacy="schema", person=Somebody(edit))
    agent.run("Hello", person=Somebody())
    assert "'output'" not in whole(model.requests[-1])
    assert "withheldoutput" not in whole(model.requests[-1])


def test_with_hides_other_variables_from_history_and_from_steps():
    namespace = {"orders": [1], "salaries": [987654]}
    replies = [answer("salaries"), step("salaries"), step("n = len(orders)"), answer("n")]
    agent, model = scripted(namespace, *replies)
    agent.run("Show the salaries")
    result = agent.run("Count", only=["orders"])
    assert "salaries" not in whole(model.requests[1])
    assert "987654" not in whole(model.requests[-1])
    assert ([each.state for each in result.steps], result.value) == (
        ["denied", "allowed", "allowed"],
        1,
    )


@pytest.mark.parametrize("model", HOSTED)
@pytest.mark.parametrize("small", [False, True])
def test_no_secret_is_sent_or_stored_by_default(server, monkeypatch, tmp_path, model, small):
    secrets = ["Vx81kQpz7Lm2", "Hs62nWqe9Rt4", "Jd40bYuc5Kf8", "Pw93gTao1Zn6"]
    monkeypatch.setenv("WAREHOUSE_TOKEN", secrets[0])
    namespace = {
        "api_key": secrets[1],
        "users": pd.DataFrame({"join_key": ["visible"], "password": [secrets[2]]}),
        "url": f"postgresql://ann:{secrets[3]}@db/sales",
    }
    code = "import os\nprint(os.environ['WAREHOUSE_TOKEN'], api_key, users, url)\nint(api_key)"
    server.script.extend([step(code), answer("[api_key, url, users['password'][0]]"), "Done."])
    server.default = answer("1")
    agent = Agent(namespace, model=model, approve="all", small_model=small)
    agent.run(f"Is {secrets[1]} right for users?")
    agent.run("And now?")
    for suffix in ("py", "ipynb", "md", "jsonl"):
        agent.export(tmp_path / f"export.{suffix}")
    files = [*home().rglob("*"), *tmp_path.glob("export.*")]
    stored = b"".join(file.read_bytes() for file in files if file.is_file()).decode("latin-1")
    assert "visible" in wire(server) and "And now?" in stored
    assert [each for each in secrets if each.lower() in wire(server) + stored.lower()] == []


@pytest.mark.parametrize("route", ["replay", "play"])
def test_code_edited_under_schema_stays_private_when_it_runs_again(route):
    edit = Decision("approve", "found = pd.DataFrame({'zqalice': [1]})")
    first, _ = scripted({"pd": pd}, answer("found = 0"), approve="ask", privacy="schema")
    first.run("Find", cell=CellAddress("a"), person=Somebody(edit))
    agent, model = scripted({"pd": pd}, "Hi.", privacy="schema")
    if route == "replay":
        assert agent.run("Find", cell=CellAddress("a")).replayed
    else:
        assert agent.play(first.runs[0].id)[1] is None
    agent.run("Describe found")
    assert list(agent.retrieve("found")) == ["zqalice"]
    later, resumed = scripted({}, "Hi.", privacy="schema")
    later.resume()
    later.run("Go on")
    assert "zqalice" not in whole(model.requests[0]) + whole(resumed.requests[0])


@pytest.mark.parametrize("route", ["resume", "load"])
@pytest.mark.parametrize("privacy", ["schema", "values"])
def test_names_and_labels_made_from_values_stay_private_in_another_kernel(route, privacy):
    namespace, markers = planted(1)
    code = "globals()[text] = [1]\nwide = df.pivot_table(columns='city', values='amount')"
    first, _ = scripted({name: namespace[name] for name in ("df", "text")}, answer(code))
    first.run("Go", privacy=privacy)
    first.save("here")
    agent, model = scripted({}, "Hi.", privacy="schema")
    agent.load("here") if route == "load" else agent.resume()
    agent.run("Describe df and wide")
    assert ("'amount'" in whole(model.requests[0])) or route == "resume"
    assert [marker for marker in markers if marker in whole(model.requests[0])] == []


@pytest.mark.parametrize(("column", "images"), [("password", 0), ("name", 1)])
def test_a_figure_that_spells_a_secret_is_not_sent(column, images):
    users = pd.DataFrame({"name": ["Ann"], "password": ["Jd40bYuc5Kf8"], "n": [1]})
    code = f"users.plot.bar(x={column!r}, y='n')"
    agent, model = scripted({"users": users}, step(code), "Done.", traits=Traits(sees_images=True))
    agent.run("Plot")
    told = model.requests[-1].messages[-1]
    assert len(told.images) == images and "Figures shown: 1" in told.text


@pytest.fixture
def shell(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance(config=Config(HistoryManager={"hist_file": ":memory:"}))
    yield shell
    shell.cleanup()
    InteractiveShell.clear_instance()


def cells(shell, *sources):
    for source in sources:
        shell.run_cell(source, store_history=True)


@pytest.mark.parametrize(
    "source",
    [
        "api_key = 'Hs62nWqe9Rt4'",
        "api_key = 'Hs62nWqe9Rt4'\ndel api_key",
        "connect(user='ann', password='Hs62nWqe9Rt4')",
        "int('postgresql://ann:Hs62nWqe9Rt4@db/sales')",
        "dict(headers={'Authorization': 'Bearer Hs62nWqe9Rt4'}).clear()",
        "%env WAREHOUSE_TOKEN=Hs62nWqe9Rt4",
    ],
)
def test_a_secret_in_an_earlier_cell_is_not_sent(shell, monkeypatch, source):
    monkeypatch.setenv("WAREHOUSE_TOKEN", "")
    cells(shell, source)
    agent, model = scripted(None, "Hi.", shell=shell)
    agent.run("Hello")
    assert "In [1]" in whole(model.requests[0])
    assert "Hs62nWqe9Rt4" not in whole(model.requests[0])


@pytest.mark.parametrize("options", [{"privacy": "schema"}, {"only": ["n"]}])
def test_cells_that_a_stricter_run_held_back_are_never_sent(shell, options):
    cells(shell, "n = len('zqalice')", "int('zqalice')")
    agent, model = scripted(None, "Hi.", "Hi.", shell=shell)
    agent.run("Hello", **options)
    agent.run("Again")
    assert "zqalice" not in "".join(map(whole, model.requests))
