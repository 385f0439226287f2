"""A sub-agent has no more rights than its supervisor."""

import pytest

from cave_magic import Agent, Decision, Role, Rule, ScriptedModel
from tests.support import Somebody, answer, scripted, step, whole
from tests.teams.helpers import ASK, KEY, member, orders, sent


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


@pytest.mark.parametrize(
    ("question", "approve", "confirms", "goes"),
    [
        ("'Total?'", "all", False, True),
        ("'Total?'", "ask", False, True),
        ("'Is Bergen first?'", "safe", False, False),
        ("'Is Bergen first?'", "safe", True, True),
        ("f'Sum up {orders}'", "ask", False, False),
        ("f'Sum up {orders}'", "all", False, False),
    ],
)
def test_no_unread_question_goes_to_a_remote_agent_that_may_see_no_values(
    question, approve, confirms, goes
):
    helper = member("Hello.", privacy="schema")
    helper.model.destination = "elsewhere.example"
    person = Somebody(Decision("approve"))
    person.confirm = lambda asked: confirms and "Bergen" in asked
    asks = answer(f"helper.run({question}).text")
    boss, _ = scripted({"orders": orders(), "helper": helper}, asks, "Sorry.", approve=approve)
    boss.run("Go", person=person)
    assert bool(helper.model.requests) == goes


def test_a_model_named_for_one_run_confines_its_sub_agents():
    helper = member("Hello.")
    helper.model.destination = "elsewhere.example"
    hello = answer("helper.run('Hi').text")
    boss, _ = scripted({"helper": helper}, hello)
    confined = boss.run("Go", model=ScriptedModel(hello, "Sorry."))
    assert confined.steps[0].outcome.status == "failed" and not helper.model.requests
    assert boss.run("Go").value == "Hello."


def test_a_sub_agent_keeps_no_journal_under_a_supervisor_that_keeps_none():
    boss, _ = scripted({"orders": orders(), "helper": member(answer("1"))}, ASK, journal=False)
    assert boss.run("Go").value == 1 and boss.journal.runs() == []


def test_a_guarded_variable_is_safe_from_sub_agents():
    helper = member(answer("t.append(1)"))
    code = "helper.inject('t', allowed)\nhelper.run('Add')\n1"
    boss, _ = scripted({"allowed": [2], "helper": helper}, answer(code), "Sorry.", "Sorry.")
    assert boss.run("Go", check="_ in allowed").stop_reason == "check_failed"
    assert boss.retrieve("allowed") == [2]
