"""The benchmarks' scorers, loaders and runner, with no model, peer or network."""

import inspect
import json
from urllib.error import HTTPError

import numpy as np
import pandas as pd
import pytest

from benchmarks import answers, bfcl, dabench, everyday, rows, sets, stateful, stateful_heldout
from benchmarks.endpoint import Endpoint
from benchmarks.loopback import Scripted
from benchmarks.meter import Meter
from benchmarks.scoring import matches, same_object
from benchmarks.systems.baseline import Chat
from benchmarks.systems.json_agent import JsonAgent
from benchmarks.tasks import calls_made, open_figures, read_lines, scorers
from benchmarks.values import drawn, evaluate, portable
from benchmarks.worker import NOTHING
from cave_magic import ScriptedModel, roll_out
from tests.support import answer as final
from tests.support import step

SALES = pd.DataFrame({"city": ["Oslo", "Rome", "Bern"], "units": [3, 9, 5], "price": [1.5, 2, 4]})
UNITS = SALES.set_index("city")["units"]


@pytest.mark.parametrize(
    ("expected", "answer", "right"),
    [
        (12.3456, np.float64(12.3456), True),
        (12.3456, 12.35, True),
        (12.3456, 12, False),
        (12.3456, 12.34, False),
        (0.004, 0.0, False),
        (1_000_001, 1_000_000, False),
        (9, pd.DataFrame({"n": [9]}), True),
        (9, np.array([9]), True),
        (9, UNITS.nlargest(1), True),
        (9, UNITS, False),
        (9, [3, 9], False),
        (9, pd.DataFrame({"min": [3], "max": [9]}), False),
        (1, True, False),
        (1, SALES.loc[[1], ["units"]], False),
        (0, None, False),
        (0, float("nan"), False),
        (0, [], False),
        (0, "", False),
        (1234, "In 2020 there were 1,234 sales.", True),
        (1234, "It is 1234 or 99.", False),
        (True, "Yes, it is.", True),
        (True, "No.", False),
        ("Rome", UNITS.nlargest(1), True),
        ("Rome", ("Rome", 9), True),
        ("Rome", "The answer is Rome.", True),
        ("Rome", {"city": "Rome"}, True),
        ("Rome", {"Oslo": "Rome"}, False),
        ("Rome", "Rome or Oslo", False),
        ("Rome", SALES.iloc[1], False),
        ("Rome", SALES.iloc[[1]], False),
        ("Rome", 9, False),
        (pd.Timestamp("2020-03-04"), "2020/03/04", True),
        (["Rome", "Bern"], {"Bern", "Rome"}, True),
        (["Rome", "Bern"], UNITS.nlargest(2), True),
        (["Rome", "Bern"], SALES.nlargest(2, "units"), False),
        (["Rome", "Bern"], ["Rome", "Bern", "Oslo"], False),
        (UNITS, UNITS.to_dict(), True),
        (UNITS, SALES[["units", "city"]].iloc[::-1], True),
        (UNITS, SALES[["city", "units"]].to_dict("records"), True),
        (UNITS, SALES[["city", "units"]].to_dict("list"), True),
        (UNITS, {"Oslo": 9, "Rome": 3, "Bern": 5}, False),
        (UNITS, UNITS.tolist(), False),
        (UNITS, SALES, False),
        ({2020: 1, 2021: 2}, pd.Series([1, 2], [2020, 2021]), True),
    ],
)
def test_the_scorer_is_fair_on_form_and_strict_on_content(expected, answer, right):
    assert matches(portable(expected), portable(answer), "In 2020?", rivals=["Oslo"]) is right


def test_order_counts_only_when_asked_for():
    assert not matches(portable(UNITS), portable(UNITS.sort_values()), ordered=True)
    assert matches(portable(UNITS), portable(UNITS.to_dict()), ordered=True)


def test_a_changed_object_needs_the_same_columns_and_rows():
    expected = portable(SALES)
    assert same_object(expected, portable(SALES.iloc[::-1, ::-1]))
    for wrong in (SALES.rename(columns={"city": "town"}), SALES.assign(x=1), SALES[:2], None):
        assert not same_object(expected, portable(wrong))


@pytest.mark.parametrize(
    ("expected", "answer", "right"),
    [
        ("u.plot.bar()", "plt.barh(s.city, s.units); plt.close()", True),
        ("u.plot.bar()", "plt.bar(s.city, s.price)", False),
        ("u.plot.bar()", "u.plot()", False),
        ("u.plot.bar()", "plt.figure()", False),
        ("u.plot()", "plt.plot(s.city, s.units, marker='o')", True),
        ("s.plot.scatter('units', 'price')", "plt.plot(s.units, s.price, 'o')", True),
        ("s.plot.scatter('units', 'price')", "plt.scatter(s.price, s.units)", False),
        ("u.plot.hist()", "plt.hist(s.units, bins=4)", True),
        ("u.plot.hist()", "plt.hist(s.price)", False),
    ],
)
def test_a_plot_is_judged_by_its_data(expected, answer, right):
    def draw(code):
        with open_figures([]) as figures:
            evaluate(f"import matplotlib.pyplot as plt\n{code}", {"s": SALES, "u": UNITS})
        return drawn(figures)

    assert matches(draw(expected), draw(answer)) is right


@pytest.mark.parametrize("name", ["everyday", "heldout"])
def test_every_reference_gives_an_answer_and_silence_is_wrong(name):
    for task in everyday.load(name):
        for scorer in scorers(task):
            right, expected, _ = scorer.judge(NOTHING)
            assert not right, scorer.id
            assert scorer.judge(dict.fromkeys(NOTHING, expected))[0], scorer.id


def test_samples_are_fixed_and_nested_and_keep_follow_ups_with_their_start():
    tasks = everyday.load("everyday")

    def ids(only, sample):
        return [each.id for task in sets.select(tasks, only, sample) for each in scorers(task)]

    assert len(ids([], 10)) == 10
    assert set(ids([], 10)) < set(ids([], 30))
    assert ids(["penguins-05"], None) == ["penguins-04", "penguins-05"]


def test_rows_must_all_be_there():
    task = rows.load()[0]
    north = task.namespace()["orders"].query("region == 'north'")
    assert scorers(task)[0].judge({"value": portable(north)})[0]
    assert not scorers(task)[0].judge({"value": portable(north[:9])})[0]


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ({"mean": np.float64(2.5), "names": ["a", "b"]}, True),
        (pd.DataFrame({"mean": [2.5], "names": ["a,b"]}), True),
        ("@mean[2.50] @names[a, b]", True),
        ("So: {'mean': 2.5, 'names': ['a', 'b']}", True),
        ({"mean": 2.501, "names": ["a", "b"]}, False),
        ({"mean": 2.5}, False),
        (2.5, False),
        (None, False),
    ],
)
def test_dabench_needs_every_labelled_part(tmp_path, answer, right):
    question = {"question": "?", "constraints": "", "file_name": "t.csv", "level": "easy"}
    files = {
        "questions": question | {"format": "@mean[x] @names[first, second]"},
        "labels": {"common_answers": [["mean", "2.50"], ["names", "a, b"]]},
    }
    for name, row in files.items():
        lines = [json.dumps(row | {"id": number}) for number in (1, 8)]
        (tmp_path / f"da-dev-{name}.jsonl").write_text("\n".join(lines))
    (task,) = dabench.load(tmp_path)
    assert scorers(task)[0].judge({"value": portable(answer)})[0] is right


BOOK = {
    "name": "hotel.book",
    "description": "Book a room.",
    "parameters": {
        "properties": {
            "view": {
                "type": "string",
                "description": "Its view.",
                "enum": ["sea"],
                "default": "sea",
            },
            "city": {"type": "string", "description": "Where."},
            "nights": {"type": "integer", "description": "How long."},
        },
        "required": ["city", "nights"],
    },
}
TRUTH = [
    {"hotel.book": {"city": ["New York"], "nights": [2], "view": ["", "sea"]}},
    {"hotel.book": {"city": ["Oslo"], "nights": [1], "view": ["sea"]}},
]


@pytest.mark.parametrize(
    ("code", "right"),
    [
        ("b('Oslo', 1, 'sea'); b(nights=2, city='new-york')", True),
        ("b('Oslo', 1, 'sea'); b('Oslo', 1, 'sea'); b('New York', 2)", True),
        ("b('Oslo', 1); b('New York', 2)", False),
        ("b('Oslo', True, 'sea'); b('New York', 2)", False),
        ("b('Oslo', 1, 'sea'); b('New York', 2.0)", False),
        ("b('Oslo', 1, 'sea'); b('New York', '2')", False),
        ("b('Oslo', 1, 'sea'); b('New York', 2); b('Rome', 2)", False),
        ("b('Oslo', 1, 'sea')", False),
    ],
)
def test_bfcl_matches_the_calls_that_real_functions_recorded(code, right):
    book = bfcl.functions([BOOK])["hotel"].book
    assert str(inspect.signature(book)) == "(city: str, nights: int, view: Literal['sea'] = 'sea')"
    calls_made.clear()
    evaluate(code, {"b": book})
    assert bfcl.matches(TRUTH, calls_made, [BOOK]) is right


def test_the_json_agent_passes_results_through_the_context():
    call = {"name": "aggregate", "arguments": {"table": "s", "column": "units", "function": "sum"}}
    script = [f"<tool_call>[{json.dumps(call)}]</tool_call>", "17"]
    with Scripted(lambda: script.pop(0)) as server:
        assert JsonAgent({"s": SALES}, server.url, "m").ask("Total units?") == 17
    assert "[17]" in server.received[1].body["messages"][-1]["content"]


def test_the_meter_levels_counts_and_limits_calls():
    with Scripted(lambda: "four") as server, Meter(Endpoint(server.url, "real"), 1, 64) as meter:
        chat = Chat(meter.url, "other", "rules")
        assert chat.say("hello") == "four"
        with pytest.raises(HTTPError, match="400"):
            chat.say("again")
        (call,) = meter.take()
    assert (call.reply, call.input_tokens, call.output_tokens) == ("four", len("rules\nhello"), 4)
    body = server.received[0].body
    assert (body["model"], body["temperature"], body["max_tokens"]) == ("real", 0, 64)


def test_a_run_resumes_and_outlives_a_question_that_never_ends(tmp_path, monkeypatch, capsys):
    script = ["import time; time.sleep(600)", "orders.query('region == \"south\"')", "'east'"]
    out = tmp_path / "results.jsonl"
    command = ["--model=compatible:m", "--systems=plain", "--seconds=3", f"--out={out}"]
    with Scripted(lambda: f"```python\n{script.pop(0)}\n```") as server:
        monkeypatch.setenv("CAVE_BASE_URL", server.url)
        answers.main([*command, "--sets=rows", "--only=rows-10,rows-1000"])
        answers.main([*command, "--sets=rows"])
    results = read_lines(out)
    assert [r["right"] for r in results] == [False, True, False]
    assert (results[0]["answer"], results[2]["answer"]) == (None, "east")
    assert "out of time" in results[0]["error"]
    assert "| plain | 1 of 3 (33%) | 1.00 |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "module"), [("stateful", stateful), ("stateful-heldout", stateful_heldout)]
)
def test_the_stateful_references_earn_every_reward_and_doing_nothing_earns_none(name, module):
    scripts = [script for listed in module.SCRIPTS.values() for script in listed]
    for task, script in zip(sets.load(name, None), scripts, strict=True):
        for codes, reward in (([code for _, code in script], 1), (["0"] * len(script), 0)):
            model = ScriptedModel(*map(final, codes))
            assert roll_out(task, model=model, approve="all")[0].reward == reward


def test_every_system_is_scored_alike_and_none_is_told_the_verdict(tmp_path, monkeypatch):
    def calls(*made):
        listed = [{"name": name, "arguments": arguments} for name, arguments in made]
        return f"<tool_call>{json.dumps(listed)}</tool_call>"

    codes = ["set_lock('back', False)", "set_light('kitchen', 41)"]
    codes += ["set_light('kitchen', 40); set_light('bedroom', 100)", "0"]
    script = [
        *map(final, codes),
        *map(step, codes),
        calls(("set_lock", {"door": "back", "locked": False})),
        calls(("get_light", {"room": "kitchen"})),
        calls(("set_light", {"room": "kitchen", "brightness": 41})),
        calls(
            *(
                ("set_light", {"room": r, "brightness": b})
                for r, b in [("kitchen", 40), ("bedroom", 100)]
            )
        ),
        "Done.",
    ]
    out = tmp_path / "results.jsonl"
    command = ["--model=compatible:m", "--sets=stateful", "--only=home-3.*", f"--out={out}"]
    with Scripted(lambda: script.pop(0)) as server:
        monkeypatch.setenv("CAVE_BASE_URL", server.url)
        answers.main([*command, "--systems=cave_magic,plain,json"])
    results = read_lines(out)
    assert [r["right"] for r in results] == [True, False, True, False] * 3
    assert {r["answer"]["lights"]["kitchen"] for r in results[1::4]} == {41}
    assert {r["expected"]["playing"] for r in results[3::4]} == {"classical"}
    assert "[80]" in results[9]["last_prompt"]
    assert "check" not in results[3]["last_prompt"].partition("Unlock the back")[2]
