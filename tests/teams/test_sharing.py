"""Agents as variables: handing objects over, and taking changes back."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

from cave_magic import Agent, CaveError, Role
from cave_magic.events import Delegated, StepFinished
from cave_magic.runtime.interrupts import waiting_for
from cave_magic.transcript import CellAddress
from tests.support import answer, last_turn, scripted, whole
from tests.teams.helpers import ASK, member, orders, sent


def test_a_supervisor_hands_an_object_over_with_no_copy_and_gets_the_result():
    helper = member(answer("t.total.sum()"))
    boss, model = scripted({"orders": orders(), "helper": helper}, ASK, approve="safe")
    events = list(boss.stream("Have it totalled"))
    result = events[-1].result
    assert result.value == 7 and helper.retrieve("t") is boss.retrieve("orders")
    assert ".inject(name, obj)" in whole(model.requests[0])
    assert result.usage == boss.usage == boss.runs[0].usage + helper.usage
    assert result.usage.calls == 2
    nested = [event for event in events if isinstance(event, Delegated)]
    assert {event.path for event in nested} == {("helper",)}
    assert events.index(nested[-1]) < [type(event) for event in events].index(StepFinished)


def test_cost_and_journal_entries_carry_the_name():
    helper = member(answer("t.total.sum()"), role=Role("clerk", "Add up."))
    boss, model = scripted({"orders": orders(), "helper": helper}, ASK)
    result = boss.run("Have it totalled")
    assert "clerk: Add up." in whole(model.requests[0]) and "Add up." in sent(helper)
    own, below = boss.journal.runs()
    assert (below.agent, below.parent, own.agent) == ("clerk", own.id, "")
    assert boss.journal.usage() == result.usage
    assert boss.journal.usage_by_model()["scripted as clerk"] == helper.usage
    [asked] = [entry for entry in boss.journal.entries(own.id) if entry.kind == "delegated"]
    assert asked.data["id"] == below.id
    assert [run.id for run in Agent().resume()] == [own.id]


def test_agents_on_one_namespace_see_each_others_work():
    shared = {"orders": orders()}
    first, _ = scripted(shared, answer("orders['tax'] = orders.total * 2"))
    second, model = scripted(shared, answer("1"), answer("orders.tax.sum()"))
    second.run("Ready?")
    first.run("Add tax")
    assert second.run("Total tax?").value == 14 and "tax" in last_turn(model).split("Total tax")[0]


@pytest.mark.parametrize(("reply", "into"), [(answer("b = 2"), None), ("Two.", "b")])
def test_a_rollback_keeps_what_another_agent_did_meanwhile(reply, into, monkeypatch):
    def announcing(lock):
        if threading.current_thread() is thread:
            waiting.set()
        return waiting_for(lock)

    def meanwhile():
        thread.start()
        assert waiting.wait(60)

    monkeypatch.setattr("cave_magic.runtime.scoped.waiting_for", announcing)
    waiting, shared = threading.Event(), {"meanwhile": meanwhile}
    slow, _ = scripted(shared, answer("a = 1\nmeanwhile()\n1 / 0"), "Sorry.")
    quick, _ = scripted(shared, reply)
    thread = threading.Thread(target=lambda: quick.run("Go", into=into, returns=object))
    assert slow.run("Go").steps[0].outcome.failure.kind == "ZeroDivisionError"
    thread.join()
    assert shared.keys() == {"meanwhile", "b"}


def test_a_step_on_a_thread_does_not_roll_back_the_programs_own_assignment():
    namespace = {"go": []}
    code = "import colorsys, wave\na = 1\ngo.append(0)\nwhile len(go) < 2: pass\n1 / 0"
    agent, _ = scripted(namespace, answer(code), "Sorry.")
    thread = threading.Thread(target=agent.run, args=["Go"])
    thread.start()
    while thread.is_alive() and not namespace["go"]:
        thread.join(0.01)
    namespace["mine"] = 2
    namespace["go"].append(1)
    thread.join()
    assert namespace.keys() == {"go", "mine"}


@pytest.mark.parametrize("how", ["failure", "undo"])
def test_the_rest_of_a_sub_agents_namespace_is_left_alone(how):
    def reply(request):
        own["meanwhile"] = 1
        return answer("made = 1")

    helper = member(answer("1"), reply, namespace=(own := {}))
    code = "helper.run('One')\nhelper.run('Two')\n" + ("1 / 0" if how == "failure" else "1")
    boss, _ = scripted({"helper": helper}, answer(code), "Sorry.")
    boss.run("Go")
    own["later"] = 2
    if how == "undo":
        boss.undo()
    assert own == {"meanwhile": 1, "later": 2}


@pytest.mark.parametrize("path", ["helper", "staff.desks['a'][0]"])
def test_undo_covers_a_sub_agents_change_in_place_to_its_own_object(path):
    helper = member(answer("log.append(1)"), namespace={"log": []})
    namespace = {"helper": helper, "staff": SimpleNamespace(desks={"a": [helper]})}
    boss, _ = scripted(namespace, answer(f"{path}.run('Note it').text"))
    boss.run("Go")
    boss.undo()
    assert helper.retrieve("log") == []
    boss.redo()
    helper.retrieve("log").append(2)
    with pytest.raises(CaveError, match="would be lost"):
        boss.undo()
    assert helper.retrieve("log") == [1, 2]


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("how", ["failure", "undo"])
def test_the_supervisor_takes_back_what_its_sub_agents_changed(how, shared):
    frame, array = orders(), np.arange(3)
    namespace = {"tables": {"orders": frame, "array": array}}
    change = "t['orders'].loc[0, 'total'] = 0\nt['array'][0] = 9\nmade = 1"
    deepest = member(answer("t['array'][1] = 8"))
    own = namespace if shared else {"t": "its own"}
    own["deepest"] = deepest
    again = answer("deepest.inject('t', t)\ndeepest.run('More').value")
    namespace["helper"] = helper = member(answer(change), again, namespace=own)
    before = dict(own)
    code = "helper.inject('t', tables)\nhelper.run('Change')\nhelper.run('Again')\n"
    boss, _ = scripted(namespace, answer(code + ("1 / 0" if how == "failure" else "1")), "Sorry.")
    boss.run("Go")
    if how == "undo":
        assert (frame.total[0], array.tolist(), helper.retrieve("made")) == (0, [9, 8, 2], 1)
        boss.undo()
    assert (frame.total[0], array.tolist()) == (3, [0, 1, 2])
    assert own == before and deepest.namespace == {}
    if how == "undo":
        boss.redo()
        assert (frame.total[0], array.tolist(), helper.retrieve("made")) == (0, [9, 8, 2], 1)


def test_a_whole_team_replays_with_no_model_call():
    def session(*replies):
        namespace = {"orders": orders(), "helper": member(*replies[1:])}
        boss, _ = scripted(namespace, *replies[:1], approve="safe")
        return boss.run("Go", cell=CellAddress("c1"))

    session(ASK, answer("t.total.sum()"))
    again = session()
    assert (again.value, again.replayed, again.usage.calls) == (7, True, 0)
