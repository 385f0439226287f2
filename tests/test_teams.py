"""Agents as variables: handing objects over, and the limits that a sub-agent is under."""

import signal
import threading
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cave_magic import Agent, CaveError, Decision, Role, Rule, ScriptedModel
from cave_magic.events import Delegated, RunStarted, StepFinished
from cave_magic.runtime import interrupts
from cave_magic.runtime.interrupts import waiting_for
from cave_magic.transcript import CellAddress
from tests.support import Somebody, answer, last_turn, scripted, step, whole

ASK = answer("helper.inject('t', orders)\nhelper.run('Total?').value")
KEY = "plum-kettle-4417-orbit"


def member(*replies, namespace=None, **settings):
    return Agent(namespace, model=ScriptedModel(*replies), **settings)


def orders():
    return pd.DataFrame({"city": ["Tromsø", "Bergen"], "total": [3, 4]})


def sent(agent):
    return "\n".join(map(whole, agent.model.requests))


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


@pytest.mark.parametrize("own", ["all", lambda step: True])
def test_its_steps_reach_the_same_person_whatever_it_was_trusted_with(own):
    helper = member(answer("t.total.sum()"), approve=own)
    person = Somebody(Decision("approve"), Decision("approve", code="t.total.max()"))
    boss, _ = scripted({"orders": orders(), "helper": helper}, ASK, approve="ask")
    assert boss.run("Go", person=person).value == 4
    assert [each.agent for each in person.shown] == ["", "helper"]


@pytest.mark.parametrize("own", [{"approve": "ask"}, {"role": Role("helper", trust="ask")}])
@pytest.mark.parametrize("options", ["", "approve='all', privacy='values'"])
def test_a_stricter_sub_agent_stays_strict(own, options):
    helper = member(answer("1"), namespace={"t": orders()}, privacy="schema", **own)
    person = Somebody(Decision("approve"))
    boss, _ = scripted({"helper": helper}, answer(f"helper.run('See t', {options}).value"))
    boss.run("Go", person=person)
    assert [each.agent for each in person.shown] == ["helper"] and "Tromsø" not in sent(helper)


@pytest.mark.parametrize("option", ["role=Role('boss')", "rules=[]", "base_url='http://127.0.0.1'"])
def test_a_step_cannot_replace_what_the_user_set_on_a_sub_agent(option):
    helper = member("Hello.", role=Role("clerk", variables=[]))
    code = f"helper.run('Hi', {option})"
    boss, _ = scripted({"helper": helper, "Role": Role}, answer(code), "Sorry.")
    assert "may not set" in boss.run("Go").steps[0].outcome.failure.message


@pytest.mark.parametrize("mode", ["all", "safe"])
def test_a_sub_agents_own_function_does_not_answer_for_the_supervisors_rule(mode):
    helper = member(answer("t.total.sum()"), approve=lambda step: True)
    rules = [Rule("ask", pattern=r"\.sum")]
    boss, _ = scripted({"orders": orders(), "helper": helper}, ASK, approve=mode, rules=rules)
    assert boss.run("Go", person=Somebody(Decision("reject"))).stop_reason == "rejected"


def test_a_check_that_a_step_gives_is_held_to_the_runs_rules_and_scope():
    namespace = {"salaries": ["Quillfeather"]}
    namespace["helper"] = member(answer("1"), "No.", namespace=namespace)
    checks = "__import__('os').getcwd()", "print(salaries)"
    replies = [answer(f"helper.run('One?', check={check!r})") for check in checks]
    boss, _ = scripted(namespace, *replies, "Sorry.", rules=[Rule("deny", imports="os")])
    denied, blind = boss.run("Go", only=["helper"]).steps
    assert "Policy does not allow" in denied.outcome.failure.message
    assert "NameError" in blind.outcome.failure.message and "Quillfeather" not in sent(boss)


@pytest.mark.parametrize(("action", "ending"), [("reject", "rejected"), ("stop", "interrupted")])
def test_saying_no_to_a_sub_agent_ends_the_whole_run(action, ending):
    helper = member(answer("1"))
    boss, model = scripted({"orders": orders(), "helper": helper}, ASK, approve="ask")
    result = boss.run("Go", person=Somebody(Decision("approve"), Decision(action)))
    assert (result.stop_reason, len(model.requests), helper.namespace) == (ending, 1, {})


def test_rules_and_mode_bind_a_sub_agent(tmp_path):
    write = answer(f"open({str(tmp_path / 'f')!r}, 'w').close()")
    loose = {"approve": "all", "rules": [Rule("allow", function="open")]}
    helper = member(answer("import os"), write, **loose)
    namespace = {"orders": orders(), "helper": helper}
    boss, _ = scripted(namespace, ASK, approve="safe", rules=[Rule("deny", imports="os")])
    assert boss.run("Go").stop_reason == "rejected"
    assert [each.status for each in helper.runs[0].steps] == ["denied", "rejected"]
    assert not (tmp_path / "f").exists()


def test_a_sub_agent_on_a_thread_of_the_step_is_bound_too():
    team = [member(answer("import os"), "No."), member(answer("2"))]
    code = (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "list(ThreadPoolExecutor().map(lambda a: a.run('Go', approve='all').value, team))"
    )
    boss, _ = scripted({"team": team}, answer(code), rules=[Rule("deny", imports="os")])
    result = boss.run("Go")
    assert (result.value, result.usage.calls) == ([None, 2], 4)


def test_schema_privacy_holds_below():
    helper = member(step("print(t)"), answer("1"))
    codes = [
        "helper.run(f'What of {orders.city[0]}?')",
        "helper.inject('t', 1, orders.city[0])",
        "helper.inject('t', orders)\nhelper.inject('p', orders.pivot(columns='city'))\n"
        "helper.run('Look at t and p', privacy='values').value",
    ]
    boss, _ = scripted({"orders": orders(), "helper": helper}, *map(answer, codes))
    result = boss.run("Go", privacy="schema")
    assert [each.outcome.status for each in result.steps] == ["failed", "failed", "ok"]
    assert "city" in sent(helper) and "Tromsø" not in sent(helper) + sent(boss)


@pytest.mark.parametrize("shared", [False, True])
def test_scope_holds_below(shared):
    namespace = {"orders": orders(), "salaries": ["Quillfeather"]}
    own = namespace if shared else {"salaries": namespace["salaries"]}
    namespace["helper"] = helper = member(answer("salaries"), answer("len(t)"), namespace=own)
    replies = answer("helper.retrieve('salaries')"), answer("helper.inject('salaries', 1)"), ASK
    boss, _ = scripted(namespace, *replies)
    assert boss.run("Go", only=["orders", "helper"]).value == 2
    assert "Quillfeather" not in sent(helper) + sent(boss)
    assert own["salaries"] == ["Quillfeather"]


def test_what_with_keeps_back_does_not_reach_a_sub_agent_from_memory_or_earlier_turns():
    helper = member(*["Yes."] * 2)
    replies = answer("helper.run(f'Is {names[0]} paid?').text"), answer("helper.run('Hi').text")
    boss, _ = scripted({"names": ["Quillfeather"], "helper": helper}, *replies)
    boss.run("Go")
    boss.run("Again", only=["helper"])
    assert "Quillfeather" not in whole(helper.model.requests[-1])


def test_a_name_or_note_that_held_values_is_not_sent_under_schema():
    helper = member("Yes.")
    first = answer("helper.inject('t', 1, orders.city[0])\nhelper.inject(orders.city[1], 2)")
    replies = first, answer("helper.run('Hi').text")
    boss, _ = scripted({"orders": orders(), "helper": helper}, *replies)
    boss.run("Go")
    assert boss.run("Again", privacy="schema").value == "Yes."
    assert "Tromsø" not in sent(helper) and "Bergen" not in sent(helper)


def test_a_playback_reaches_no_model_through_a_sub_agent():
    helper = member(answer("1"), answer("2"))
    boss, _ = scripted({"orders": orders(), "helper": helper}, ASK)
    boss.run("Go")
    assert "sub-agent" in boss.play(boss.runs[0].id)[1] and len(helper.model.requests) == 1


def test_secrets_stay_secret_in_both_directions():
    helper = member(step("print(t)"), answer("db_password"), namespace={"db_password": KEY[::-1]})
    code = "helper.inject('t', api_key)\nprint(helper.run('Look').value)"
    boss, _ = scripted({"api_key": KEY, "helper": helper}, step(code), "Done.")
    assert KEY[::-1] in boss.run("Go").steps[0].outcome.output
    assert KEY not in sent(helper) and KEY[::-1] not in sent(boss)


def test_an_agent_with_no_model_of_its_own_uses_its_supervisors():
    code = "from cave_magic import Agent\nAgent({'n': 2}).run('Double it').value"
    boss, _ = scripted({}, answer(code), answer("n * 2"))
    assert boss.run("Go").value == 4


@pytest.mark.parametrize(
    "code",
    ["Agent(model=far).run('Hi')", "near.run('Hi', model=far)", "near.run('Hi', role=abroad)"],
)
def test_a_step_cannot_choose_where_data_goes(code):
    far = ScriptedModel("Hello.")
    far.destination = "elsewhere.example"
    boss, _ = scripted(
        {"Agent": Agent, "far": far, "near": member(), "abroad": Role("abroad", model=far)},
        answer(code),
        "Sorry.",
    )
    assert "elsewhere.example" in boss.run("Go").steps[0].outcome.failure.message
    assert not far.requests


def test_a_model_named_for_one_run_confines_its_sub_agents():
    helper = member("Hello.")
    helper.model.destination = "elsewhere.example"
    hello = answer("helper.run('Hi').text")
    boss, _ = scripted({"helper": helper}, hello)
    confined = boss.run("Go", model=ScriptedModel(hello, "Sorry."))
    assert confined.steps[0].outcome.status == "failed" and not helper.model.requests
    assert boss.run("Go").value == "Hello."


def test_depth_is_bounded():
    model = ScriptedModel(*[answer("Agent({'Agent': Agent}).run('Down').text")] * 3, *["Up."] * 3)
    events = list(Agent({"Agent": Agent}, model=model, approve="all", max_depth=2).stream("Down"))
    below = [e for e in events if isinstance(e, Delegated)]
    assert [len(e.path) for e in below if isinstance(e.event, RunStarted)] == [1, 2]
    assert "at most 2 deep" in whole(model.requests[3])


def test_an_agent_cannot_call_itself():
    boss, _ = scripted({}, answer("me.run('Again')"), "Sorry.")
    boss.inject("me", boss)
    assert "middle of a run" in boss.run("Go").steps[0].outcome.failure.message


def test_the_budget_is_the_whole_teams():
    helper = member(*[answer("1")] * 200)
    code = "for _ in range(200): helper.run('One?')"
    boss, _ = scripted({"helper": helper}, answer(code), max_tokens=3_000)
    result = boss.run("Go")
    assert result.stop_reason == "budget" and 3_000 <= result.usage.total_tokens < 4_000


def test_a_sub_agent_with_no_answer_fails_the_step_and_gives_no_none():
    helper = member(step("1"), max_steps=1)
    boss, model = scripted({"orders": orders(), "helper": helper}, ASK, "Sorry.")
    boss.run("Go")
    assert "helper gave no answer (step_limit)" in last_turn(model)


@pytest.mark.parametrize(
    "call",
    [
        "helper.run('Spin')",
        "while True:\n  try: helper.run('Spin')\n  except KeyboardInterrupt: pass",
        "import threading\nt = threading.Thread(target=spin, args=[helper])\nt.start()\nt.join()",
        "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        "with Pool(2) as pool: list(pool.map(helper.run, ['Spin'] * 4))",
    ],
)
@pytest.mark.parametrize("by_signal", [False, True])
def test_stop_stops_them_all(call, by_signal):
    def spin(agent):
        with pytest.raises(KeyboardInterrupt):
            agent.run("Spin")

    spinning = threading.Event()
    helper = member(answer("x = 1\nspinning.set()\nwhile True: pass"), namespace={})
    helper.inject("spinning", spinning)
    boss, _ = scripted({"helper": helper, "spin": spin}, answer(f"y = 1\n{call}"))
    stop = partial(signal.pthread_kill, threading.get_ident(), signal.SIGINT)
    threading.Thread(
        target=lambda: spinning.wait() and (stop if by_signal else boss.stop)(), daemon=True
    ).start()
    assert boss.run("Go").stop_reason == helper.runs[0].stop_reason == "interrupted"
    assert "x" not in helper.namespace and "y" not in boss.namespace
    assert len(helper.model.requests) == 1


def test_a_step_that_leaves_one_sub_agent_half_way_gets_an_error_and_no_deadlock():
    code = "events = first.stream('One?')\nnext(events)\nsecond.run('Two?')"
    boss, _ = scripted({"first": member(), "second": member()}, answer(code), "Sorry.")
    assert "still at work" in boss.run("Go").steps[0].outcome.failure.message


def test_waiting_for_approval_below_is_not_the_steps_time(monkeypatch):
    def slowly(step):
        if step.agent:
            clock[0] += 10_000
            looked.clear()
            assert looked.wait(60)
        return True

    def watch(deadline):
        """As eager as the real watchdog could ever be, on a clock that only the person moves."""
        while not deadline._cancelled.wait(0.001):
            deadline._look()
            looked.set()

    clock, looked = [0.0], threading.Event()
    monkeypatch.setattr(interrupts, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(interrupts.Deadline, "_watch", watch)
    namespace = {"orders": orders(), "helper": member(answer("1"))}
    boss, _ = scripted(namespace, ASK, approve=slowly, timeout=2)
    assert boss.run("Go").value == 1


def test_a_whole_team_replays_with_no_model_call():
    def session(*replies):
        namespace = {"orders": orders(), "helper": member(*replies[1:])}
        boss, _ = scripted(namespace, *replies[:1], approve="safe")
        return boss.run("Go", cell=CellAddress("c1"))

    session(ASK, answer("t.total.sum()"))
    again = session()
    assert (again.value, again.replayed, again.usage.calls) == (7, True, 0)


def test_a_sub_agent_keeps_no_journal_under_a_supervisor_that_keeps_none():
    boss, _ = scripted({"orders": orders(), "helper": member(answer("1"))}, ASK, journal=False)
    assert boss.run("Go").value == 1 and boss.journal.runs() == []


def test_a_guarded_variable_is_safe_from_sub_agents():
    helper = member(answer("t.append(1)"))
    code = "helper.inject('t', allowed)\nhelper.run('Add')\n1"
    boss, _ = scripted({"allowed": [2], "helper": helper}, answer(code), "Sorry.", "Sorry.")
    assert boss.run("Go", check="_ in allowed").stop_reason == "check_failed"
    assert boss.retrieve("allowed") == [2]
