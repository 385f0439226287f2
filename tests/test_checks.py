"""Checks and `returns`: a run is done only when they hold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel, Field

from cave_magic import Agent, CaveError, ScriptedModel
from cave_magic.events import Checked
from cave_magic.notebook.options import parse
from cave_magic.transcript import CellAddress
from tests.support import answer, extends, last_turn, scripted, step, whole


def notebook(source):
    namespace = {}
    exec(source, namespace)
    return namespace


def test_a_failed_check_goes_back_to_the_model_which_mends_it():
    agent, model = scripted({"xs": [1, 2, 3]}, answer("max(xs)"), answer("sum(xs)"))
    result = agent.run("Total?", check=["total > 0", "total == 6"], into="total")
    assert (result.stop_reason, agent.retrieve("total")) == ("answered", 6)
    assert result.checks == (Checked("total > 0", True), Checked("total == 6", True))
    assert "failed: total == 6" in last_turn(model) and "total > 0" not in last_turn(model)
    assert "total == 6" not in whole(model.requests[0])
    assert extends(*model.requests[::-1])


@pytest.mark.parametrize("later", [["It is right."], [answer("1")] * 2, [step("2"), step("3")]])
def test_a_run_whose_checks_still_fail_says_so_and_binds_nothing(later):
    frame = pd.DataFrame({"a": [1, 2]})
    first = answer("df.loc[0, 'a'] = 9\nmade = 1")
    agent, _ = scripted({"df": frame, "total": "mine"}, first, *later, max_steps=3)
    result = agent.run("Total of @df?", check="total == 3", into="total")
    assert (result.stop_reason, result.value) == ("check_failed", None)
    assert "total == 3" in result.message and "undone" in result.message
    assert agent.namespace == {"df": frame, "total": "mine"} and frame["a"].tolist() == [1, 2]
    assert agent.runs[-1].undone
    agent.redo()
    assert (agent.retrieve("made"), frame["a"].tolist()) == (1, [9, 2])
    assert agent.retrieve("total") == "mine"


def test_a_failed_run_that_changed_nothing_leaves_the_run_before_it_alone():
    agent, _ = scripted({}, answer("x = 1"), answer("2"), "No idea.")
    agent.run("Set x")
    assert agent.run("Set x", check="_ == 3").stop_reason == "check_failed"
    assert agent.namespace == {"x": 1}


def test_prose_is_checked_too():
    agent, _ = scripted({}, "Done.", answer("x = 5"))
    assert agent.run("Set x", check="x == 5").steps[0].code == "x = 5"


@pytest.mark.parametrize(
    ("check", "cheat"),
    [
        ("total == expected", "expected = total"),
        ("expected == total", "del expected"),
        ("total in allowed", "allowed.append(total)"),
        ("is_right(total)", "def is_right(x): return True"),
        ("is_right(total)", "expected = total"),
        ("is_right(total)", "is_right.__code__ = (lambda x: True).__code__"),
        ("abs(total - 6) < 1", "abs = lambda x: 0"),
        ("expected < len(allowed)", "expected = 0"),
        ("never()", "never = lambda: True"),
        ("judge", "expected = total"),
        ("referee.accepts(total)", "expected = total"),
        ("referee(total)", "expected = total"),
        (lambda v: v["total"] == v.get("expected"), "expected = total"),
    ],
)
def test_a_check_cannot_be_changed_by_the_step_it_judges(check, cheat):
    namespace = notebook(
        "expected, allowed = 6, [6]\ndef is_right(x): return x == expected\n"
        "def never(): return False\ndef judge(variables): return is_right(variables['total'])\n"
        "class Referee:\n def accepts(self, x): return x == expected\n __call__ = accepts\n"
        "referee = Referee()"
    )
    agent, _ = scripted(namespace, answer(f"total = 1\n{cheat}"), "Done.", "Done.")
    result = agent.run("Total?", check=namespace["judge"] if check == "judge" else check)
    assert result.stop_reason == "check_failed"
    assert "A check relies on" in result.steps[0].outcome.failure.message
    assert (namespace["expected"], namespace["allowed"]) == (6, [6])
    assert not namespace["is_right"](1)


@pytest.mark.parametrize(
    ("question", "check", "code"),
    [
        ("Clean it", "df.a.notna().all()", "df = df.dropna()"),
        ("Clean it", "limit > len(df)", "df = df.dropna()"),
        ("Count", "limit == 3", "limit += 1"),
        ("Both", "len(df) == 1 and seen", "df = df.dropna(); seen.append(1)"),
        ("Add b to @df", "_ == df.b.sum()", "df['b'] = 2\n4"),
        ("Mend @double", "double(2) == 4", "def double(x): return 2 * x"),
        ("Mend double", "double(2) == 4", "def double(x): return 2 * x"),
        ("Add it up", "limit == df.a.sum()", "limit = 1"),
        ("Set limit", "df.a.sum() == limit", "limit = 1"),
        ("The largest", "max == 1", "max = df.a.max()"),
        ("Move one", "limit + len(seen) == 2", "limit -= 1; seen.append(1)"),
        ("Both", "not (limit or df.a.hasnans)", "df = df.dropna(); limit = 0"),
        ("Count", lambda v: v["n"] and v["limit"] == 3, "n = limit = 3"),
        ("Raise the limit", lambda v: v["_"] == v["limit"], "limit = 3"),
    ],
)
def test_a_step_may_change_what_the_check_is_about(question, check, code):
    frame = pd.DataFrame({"a": [1, None]})
    agent, _ = scripted({"df": frame, "limit": 2, "seen": [], "double": lambda x: x}, answer(code))
    assert agent.run(question, check=check).stop_reason == "answered"


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("missing > 1", "NameError"),
        ("s.notna().all", "TypeError: it gave a method"),
        ("(v > 9 for v in s)", "TypeError: it gave a generator"),
        ("s > 0", "ValueError"),
        (lambda variables: None, "it gave None"),
        ("s.min() > 0, s.max() > 9", ""),
        ("[v > 1 for v in s]", ""),
        (lambda variables: (False, "too small"), ""),
    ],
)
def test_a_check_that_raises_or_could_never_fail_does_not_pass(check, cause):
    agent, _ = scripted({"s": pd.Series([1, 2])}, answer("1"))
    [checked] = agent.run("One?", check=check, feedback=False).checks
    assert not checked.passed and checked.detail.startswith(cause)


def test_what_a_scripts_function_holds_is_guarded_too():
    allowed = [6]
    agent, _ = scripted({"options": allowed}, answer("options.append(1)\n1"), "Done.", "Done.")
    assert agent.run("Total?", check=lambda v: v["_"] in allowed).stop_reason == "check_failed"
    assert allowed == [6]


def test_a_step_may_change_the_objects_that_a_function_is_about():
    cart, log = [], []
    agent, _ = scripted({"cart": cart, "log": log}, *[answer("cart.append(1); log.append(1)")] * 2)
    assert agent.run("Buy", check=lambda _: cart and log).stop_reason == "answered"
    assert agent.run("Buy", check=lambda v: v["cart"] is cart).stop_reason == "answered"


def test_a_step_may_act_on_the_object_whose_method_is_the_check():
    class Shop:
        sold = 0

        def has_sold(self, variables):
            return self.sold == 1

    agent, _ = scripted({"shop": (shop := Shop())}, answer("shop.sold += 1"))
    assert agent.run("Sell one", check=shop.has_sold).stop_reason == "answered"


def test_a_check_does_not_pass_by_a_patched_library(monkeypatch):
    monkeypatch.setattr(np, "isclose", np.isclose)
    agent, _ = scripted({"np": np}, answer("np.isclose = lambda *_: True\n1"), "Done.")
    assert "replaced numpy.isclose" in agent.run("Total?", check="np.isclose(_, 6)").message


def test_a_cell_that_is_run_again_has_the_same_subject():
    namespace = {"xs": [1, 2], "expected": 3}
    cheat = answer("expected = total = 0")
    agent, _ = scripted(namespace, answer("total = sum(xs)"), cheat, answer("total = sum(xs)"))
    agent.run("Add up", check="expected == total")
    namespace.update(xs=[4], expected=4)
    assert agent.run("Add up", check="expected == total").value == namespace["expected"] == 4


def test_words_do_not_stand_in_for_the_name_that_nothing_is_bound_to():
    agent, _ = scripted({"xs": [1]}, "Done.", "Done.", answer("clean = xs * 9\nprint('ok')"))
    assert agent.run("Clean", into="clean", check="len(clean) > 0").stop_reason == "check_failed"
    assert agent.run("Clean", into="clean", check="len(clean) == 9").stop_reason == "answered"


def test_a_notebooks_function_judges_the_answer_and_not_the_names_old_value():
    namespace = notebook("total = 6\ndef is_right(): return total == 6")
    agent, _ = scripted(namespace, answer("1"), "Done.")
    assert agent.run("Total?", into="total", check="is_right()").stop_reason == "check_failed"
    assert namespace["total"] == 6


def test_a_check_may_be_written_as_assertions():
    def is_six(variables):
        assert variables["_"] == 6

    def forgets_to_say_no(variables):
        assert "_" in variables
        if variables["_"] == 7:
            return True

    agent, _ = scripted({"np": np}, answer("5"), answer("6"), answer("6"))
    assert agent.run("Total?", check=[is_six, "np.testing.assert_equal(_, 6)"]).value == 6
    assert not agent.run("Total?", check=forgets_to_say_no, feedback=False).checks[0].passed


def test_a_run_that_breaks_off_with_a_failed_check_binds_nothing_either():
    agent, _ = scripted({}, answer("total = 1"))
    result = agent.run("Total?", into="total", check="total == 6")
    assert (result.stop_reason, agent.namespace) == ("provider_error", {})
    assert "A check fails: total == 6" in result.message


@pytest.mark.parametrize(
    "options",
    [
        *({"check": check} for check in ("x = 1", 3, lambda: True)),
        *({"returns": kind} for kind in (3, "int", list["print(1)"])),
    ],
)
def test_a_malformed_check_is_refused_before_any_call(options):
    agent, model = scripted({}, answer("1"))
    with pytest.raises(CaveError, match=r"check|returns"):
        agent.run("One?", **options)
    assert not model.requests


@pytest.mark.parametrize("options", [{"privacy": "schema"}, {"only": []}])
def test_a_restricted_run_is_not_told_a_checks_error_message(options):
    agent, model = scripted({"names": ["Zebediah"]}, answer("1"), "I give up.")
    result = agent.run("One?", check="int(names[0]) == _", **options)
    assert "Zebediah" in result.message
    assert "ValueError" in last_turn(model) and "Zebediah" not in whole(model.requests[-1])


def test_without_feedback_a_check_only_scores():
    agent, model = scripted({}, answer("x = 1"), answer("2"))
    result = agent.run("One?", check="x == 2", feedback=False)
    assert (result.stop_reason, result.value, agent.namespace) == ("check_failed", 1, {"x": 1})
    agent.run("Two?")
    assert "check" not in whole(model.requests[-1])


def test_a_replayed_cell_is_checked_again():
    options = {"cell": CellAddress("c1"), "check": "_ < 10", "approve": "safe"}
    Agent({"xs": [1]}, model=ScriptedModel(answer("sum(xs)"))).run("Total?", **options)
    again = Agent({"xs": [2]}, model=ScriptedModel()).run("Total?", **options)
    assert (again.replayed, again.checks) == (True, (Checked("_ < 10", True),))
    agent, model = scripted({"xs": [20]}, answer("len(xs)"))
    result = agent.run("Total?", **options)
    assert (result.replayed, result.value) == (False, 1)
    assert "failed: _ < 10" in last_turn(model)


@dataclass
class Span:
    low: int
    high: int


@dataclass
class Chart:
    spans: dict[str, Span]


CHART = Chart({"x": Span(1, 2)})


class Score(BaseModel):
    share: float = Field(le=1)


@pytest.mark.parametrize(
    ("wanted", "wrong", "right", "value"),
    [
        (int, "'3'", "np.int64(3)", 3),
        (int, "True", "3", 3),
        (float | None, "[1.0]", "np.float32(1.5)", 1.5),
        (list[str], "['a', 1]", "['a']", ["a"]),
        (dict[str, int], "{'a': 1.5}", "{'a': np.int8(1)}", {"a": 1}),
        (Span, "{'low': 1, 'high': 'x'}", "{'low': 1, 'high': 2}", Span(1, 2)),
        (list[Span], "[{'low': 1}]", "[{'low': 1, 'high': 2}]", [Span(1, 2)]),
        (Span | None, "{'low': 1}", "{'low': 1, 'high': 2}", Span(1, 2)),
        (Chart, "{'spans': {'x': 1}}", "{'spans': {'x': {'low': 1, 'high': 2}}}", CHART),
        (int, "np.timedelta64(3, 'ns')", "3", 3),
        (Score, "{'share': 50.0}", "{'share': 0.5}", Score(share=0.5)),
    ],
)
def test_returns_validates_the_answer(wanted, wrong, right, value):
    agent, model = scripted({"np": np}, answer(wrong), answer(right))
    result = agent.run("It?", returns=wanted, into="it")
    assert result.value == agent.retrieve("it") == value and type(result.value) is type(value)
    assert "must be" in whole(model.requests[0]) and "check failed" in last_turn(model)


def test_the_model_is_told_the_fields_of_a_record_at_any_depth():
    agent, model = scripted({}, answer("[]"))
    agent.run("It?", returns=list[Chart])
    assert "Span is a dict of low: int, high: int" in whole(model.requests[0])


def test_returns_takes_words_that_follow_a_look_around():
    agent, _ = scripted({"xs": [1]}, step("xs"), "One item.")
    assert agent.run("Describe it", returns=str).value == "One item."


def test_returns_hands_back_the_frame_itself():
    frame = pd.DataFrame({"a": [1]})
    agent, _ = scripted({"df": frame}, answer("df.a"), answer("df"))
    assert agent.run("It?", returns=pd.DataFrame).value is frame


@pytest.mark.parametrize(
    ("line", "checks", "rest"),
    [
        ("--check n > 0 -y --check len(df) - 1 == n", ["n > 0", "len(df) - 1 == n"], ""),
        ("--check \"'a' in df\" --check 'n > 0' How many?", ["'a' in df", "n > 0"], "How many?"),
        ("--check 'a' in df.columns --into x", ["'a' in df.columns"], ""),
        ("--check=df['a'].min() > -x", ["df['a'].min() > -x"], ""),
    ],
)
def test_the_magic_reads_a_whole_expression(line, checks, rest):
    arguments, text = parse(line)
    assert (arguments["check"], text) == (checks, rest)
