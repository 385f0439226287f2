"""Rewards, trajectories and the file of them, one rollout at a time."""

import json
import sqlite3
import tempfile
from functools import cache

import pandas as pd
import pytest

from cave_magic import CaveError, ScriptedModel, Task, Turn, ask_each, roll_out
from cave_magic.errors import ProviderError
from cave_magic.protocols import Traits
from tests.loopback import Loopback
from tests.support import answer, step, whole

ORDERS = pd.DataFrame({"region": ["N", "S", "N"], "total": [1, 2, 4]})


def run(tasks, *replies, **options):
    return roll_out(tasks, **{"model": ScriptedModel(*replies), "approve": "all", **options})


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize(
    ("reply", "check", "reward"),
    [
        (answer("x + 1"), "_ == 2", 1),
        (answer("x + 2"), "_ == 2", 0),
        (answer("x = 5"), lambda variables: variables["x"] == 5, 1),
        (answer("x + 1"), ["_ == 2", "x == 9"], 0),
        (answer("x + 1"), lambda variables: variables["missing"], 0),
        (step("x"), "x == 1", 0),  # It holds, but there was no answer.
        (answer("x"), (), None),
    ],
)
def test_the_reward_is_whether_the_checks_passed(reply, check, reward):
    (rollout,) = run(Task(lambda: {"x": 1}, "q", check), reply, max_steps=1)
    assert (rollout.reward, rollout.error) == (reward, "")


def test_turns_share_a_conversation_and_a_failed_check_is_not_told():
    turns = [Turn("First?", check="_ == 4242"), "Second?", Turn("Third?", into="y"), "Fourth?"]
    replies = answer("x = 2"), answer("x * 2"), answer("x * 3"), answer("y + 1")
    checked, unchecked = ScriptedModel(*replies), ScriptedModel(*replies)
    (rollout,) = run(Task({"x": 1}, turns, "_ == 7", returns=int), model=checked)
    run(Task({"x": 1}, ["First?", *turns[1:]]), model=unchecked)
    assert [each.value for each in rollout.answers] == [2, 4, 6, 7]
    assert (rollout.reward, rollout.passed, rollout.usage.calls) == (0.5, False, 4)
    assert whole(checked.requests[2]) == whole(unchecked.requests[2])
    assert "4242" not in json.dumps(rollout.messages)


def test_feedback_gives_a_second_try():
    task, replies = Task({}, "q", "_ == 2"), (answer("1"), answer("2"))
    assert [run(task, *replies, feedback=each)[0].reward for each in (False, True)] == [0, 1]


def test_failures_stay_in_their_own_rollout_and_have_no_reward(tmp_path, capsys):
    def reply(request):
        if "down" in request.messages[-1].text:
            raise ProviderError("It is down.")
        return answer("1")

    tasks = [
        Task(lambda: 1 / 0, "q", "_"),
        Task(list, "q", "_"),
        Task({}, ["q", "down", "q"], "_"),
        Task({}, ["q", "@nothing"], "_"),
        Task({}, "q", "_", name="fine"),
    ]
    rollouts = run(tasks, reply, reply, out=(out := tmp_path / "t.jsonl"))
    assert [each.reward for each in rollouts] == [None, None, None, None, 1]
    causes = "ZeroDivisionError", "gave a list", "It is down.", "no variable @nothing"
    assert all(cause in each.error for cause, each in zip(causes, rollouts, strict=False))
    assert [len(each.answers) for each in rollouts] == [0, 0, 2, 1, 1]
    assert [line["name"] for line in lines(out)] == ["fine"]
    assert "failed=4" in capsys.readouterr().err


def test_a_trajectory_is_what_left_for_the_model(tmp_path):
    secret = "hunter2-hunter2"
    replies = [step("print(password)"), answer("len(password)"), f"Not {secret}."]
    task = Task({"password": secret}, ["How long?", "And?"], f"_ != {secret!r}")
    with Loopback(*replies) as server:
        where = {"model": "compatible:m", "base_url": f"{server.url}/v1"}
        roll_out(task, out=(out := tmp_path / "t.jsonl"), approve="all", **where)
    (line,) = lines(out)
    assert line["messages"][:-1] == server.requests[-1].json["messages"]
    assert line["messages"][-1] == {"role": "assistant", "content": "Not [redacted]."}
    assert (line["reward"], line["model"], line["replies"]) == (1, "compatible:m", [2, 4, 6])
    assert not any(secret.encode() in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


def test_worked_examples_are_not_counted_as_the_models_replies():
    model = ScriptedModel(step("orders['total'].sum()"), traits=Traits(small=True))
    (rollout,) = run(Task({"orders": ORDERS}, "What is the sum of total?"), model=model)
    assert sum(message["role"] == "assistant" for message in rollout.messages) > 1
    assert rollout.replies == (len(rollout.messages) - 1,)


def test_turns_that_compaction_drops_are_kept():
    count = 12
    replies = [answer(f"{n} # {'filler ' * 80}.") for n in range(count)]
    model = ScriptedModel(*replies, traits=Traits(context_window=2000))
    questions = [f"Number {n}?" for n in range(count)]
    (rollout,) = run(Task({}, questions), model=model, summary_model=ScriptedModel(*["So."] * 50))
    said = {each["content"] for chat in (*rollout.earlier, rollout.messages) for each in chat}
    assert rollout.earlier
    assert {each.strip() for each in said} >= set(replies)


@cache
def cached():
    return ORDERS.copy()


def test_inputs_are_never_changed_however_they_are_reached():
    log, database = [], sqlite3.connect(":memory:")

    def note(text):
        log.append(database.execute("select ?", [text]).fetchone()[0])

    task = Task(
        lambda: {"a": ORDERS, "b": cached(), "same": ORDERS, "log": log, "note": note},
        "q",
        ["log == ['x']", lambda v: v["same"].total.sum() == ORDERS.total.sum() - 1],
    )
    code = "a.loc[0, 'total'] -= 1\ndel b['total']\nnote('x')"
    assert [each.reward for each in run(task, answer(code), samples=2)] == [1, 1]
    assert (ORDERS.total.tolist(), list(cached()), log) == ([1, 2, 4], list(ORDERS), [])
    database.close()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_what_a_namespace_function_makes_is_usable_though_it_cannot_be_copied():
    class Odd:
        def __reduce__(self):
            raise TypeError("never")

    tasks = [
        Task(lambda: {"folder": tempfile.TemporaryDirectory()}, "q"),
        Task(lambda: {"odd": Odd(), "folder": tempfile.TemporaryDirectory()}, "q"),
        Task({"odd": Odd()}, "q"),
    ]
    rollouts = run(tasks, answer("import gc, os\ngc.collect()\nos.path.isdir(folder.name)"))
    assert [each.value for each in rollouts] == [True, True, None]
    assert "cannot be copied" in rollouts[2].error


def test_no_rollout_recalls_another():
    model = ScriptedModel(answer("orders['total'].sum()"))
    run(Task({"orders": ORDERS}, "What is the total of the orders?"), model=model, samples=2)
    assert whole(model.requests[0]) == whole(model.requests[1])


def test_nothing_runs_unless_it_is_allowed(tmp_path):
    model = ScriptedModel(answer(f"open({str(tmp_path / 'made')!r}, 'w').close()"))
    with pytest.raises(CaveError, match="Nobody can approve"):
        roll_out(Task({}, "q"), model=model)
    assert not model.requests
    (rollout,) = roll_out(Task({}, "q", "True"), model=model, approve="safe")
    assert (rollout.reward, "needs approval" in rollout.message) == (0, True)
    assert not (tmp_path / "made").exists()


def test_a_provider_that_was_only_found_is_not_used(monkeypatch):
    with Loopback() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(CaveError, match="Nobody can confirm"):
            roll_out(Task({}, "q"), approve="safe")
    assert not server.requests


def test_one_question_over_many_inputs(capsys):
    groups = dict(list(ORDERS.groupby("region")))
    model = ScriptedModel(answer("rate * part.total.sum()"))
    options = {"name": "part", "shared": {"rate": 10}, "model": model, "approve": "safe"}
    rollouts = ask_each("Total?", groups, returns=int, **options)
    assert {each.name: each.value for each in rollouts} == {"N": 50, "S": 20}
    assert "2/2" in capsys.readouterr().err
    assert ask_each("Total?", [], **options) == []


def test_a_rerun_takes_what_is_stored_and_asks_what_is_new_or_changed(tmp_path):
    model = ScriptedModel(answer("data.assign(more=data.total + 1)"))
    options = {"model": model, "approve": "safe", "out": tmp_path / "t.jsonl", "check": "len(_)"}
    first = ask_each("More?", [ORDERS, ORDERS[:1]], **options)
    with options["out"].open("a") as file:
        file.write('{"version": 1, "name": "2", "sam')
    again = ask_each("More?", [ORDERS.copy(), ORDERS[:2], ORDERS[:1]], **options)
    assert (len(model.requests), len(lines(options["out"]))) == (4, 4)
    assert again[0] == first[0]
    pd.testing.assert_frame_equal(again[0].value, first[0].value)
    assert [len(each.value) for each in again] == [3, 2, 1]
    for change in ({"check": "len(_) < 9"}, {"privacy": "schema"}):
        ask_each("More?", [ORDERS], **options | change)
    assert len(model.requests) == 6


def test_a_rerun_sees_a_change_in_what_a_function_captures(tmp_path):
    def rewards(start, wanted):
        task = Task(lambda: {"x": start}, "q", lambda v: v["_"] in wanted)
        return run(task, answer("x"), out=tmp_path / "t.jsonl")[0].reward

    assert [rewards(1, {1}), rewards(2, {1}), rewards(2, {2}), rewards(1, {1})] == [1, 0, 1, 1]
    assert len(lines(tmp_path / "t.jsonl")) == 3


@pytest.mark.parametrize("content", ["a,b\n1,2\n", "notes", '{"version": 1, "id": "run"}\n'])
def test_another_file_is_left_alone(tmp_path, content):
    (out := tmp_path / "t.jsonl").write_text(content)
    with pytest.raises(CaveError, match="other than rollouts"):
        run(Task({}, "q"), answer("1"), out=out)
    assert out.read_text() == content


def test_an_interrupt_keeps_what_has_finished():
    def reply(request):
        if "stop" in request.messages[-1].text:
            raise KeyboardInterrupt
        return answer("1")

    rollouts = run([Task({}, question) for question in ("q", "stop", "q")], reply)
    assert [(r.value, "Stopped" in r.error) for r in rollouts] == [(1, False), *[(None, True)] * 2]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Task(ORDERS, "q"), "not a DataFrame"),
        (lambda: Task({}, []), "needs a question"),
        (lambda: Task({}, ["q", " "]), "some text"),
        (lambda: run(["q"]), "not a Task"),
        (lambda: run([Task({}, "q", name="a")] * 2), "named 'a'"),
        (lambda: run(Task({}, "q"), samples=0), "1 or more"),
        (lambda: run(Task({}, "q"), executor=4), "Executor or a Dask client"),
        (lambda: run(Task({}, "q"), max_step=1), "Did you mean max_steps"),
        (lambda: run(Task({}, "q"), out="no/such/folder.jsonl"), "Could not write"),
        (lambda: ask_each("q", ORDERS), "not one DataFrame"),
        (lambda: ask_each("q", [1], shared={"data": 2}), "names both"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(CaveError, match=cause):
        call()


def test_a_file_of_a_newer_format_is_left_alone(tmp_path):
    (out := tmp_path / "out.jsonl").write_text(line := '{"version": 2, "key": "a"}\n')
    with pytest.raises(CaveError, match="newer format"):
        roll_out(Task({}, "Go"), model=ScriptedModel(), approve="all", out=out)
    assert out.read_text() == line
