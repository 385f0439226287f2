"""Approving, editing, rejecting and denying a step."""

import pytest

from cave_magic import CaveError, Decision, Rule
from tests.support import Somebody, answer, last_turn, scripted, step

YES = Decision("approve")


def test_an_edit_is_what_runs_and_the_model_is_told():
    agent, model = scripted({}, step("x = 1"), "Done.", approve="ask")
    person = Somebody(Decision("approve", "x = ("), YES, Decision("approve", "x = 2"))
    result = agent.run("Set x", person=person)
    assert agent.namespace == {"x": 2}
    assert [each.code for each in person.shown] == ["x = 1", "x = (", "x = ("]
    assert len({each.id for each in person.shown}) == 3
    assert result.steps[0].edited
    assert "edited your code to:\n```python\nx = 2" in last_turn(model)


def test_a_rejection_with_a_reason_tries_again():
    agent, model = scripted({}, step("x = 1"), answer("y = 2"), approve="ask")
    agent.run("Go", person=Somebody(Decision("reject", reason="Call it y"), YES))
    assert agent.namespace == {"y": 2}
    assert "Call it y" in last_turn(model)


def test_approving_the_rest_lasts_for_one_run():
    agent, _ = scripted({}, step("a = 1"), answer("b = 2"), answer("c = 3"), approve="ask")
    person = Somebody(Decision("approve_rest"), KeyboardInterrupt())
    agent.run("Go", person=person)
    assert agent.run("More", person=person).stop_reason == "interrupted"
    assert agent.namespace == {"a": 1, "b": 2}


def test_only_a_plain_yes_approves():
    agent, _ = scripted({}, step("x = 1"), approve=lambda step: "no")
    with pytest.raises(CaveError, match="must return a bool"):
        agent.run("Go")
    assert agent.namespace == {}


def test_safe_mode_asks_only_about_what_leaves_memory(tmp_path):
    write = f"open({str(tmp_path / 'out')!r}, 'w').close()"
    agent, _ = scripted({}, step("x = 1"), step(write), approve="safe")
    person = Somebody(Decision("reject"))
    assert agent.run("Go", person=person).stop_reason == "rejected"
    assert [each.code for each in person.shown] == [write]
    assert agent.namespace == {"x": 1} and not list(tmp_path.iterdir())


def test_a_denied_step_never_runs_even_as_an_edit():
    rules = [Rule("deny", imports="json")]
    agent, model = scripted(
        {}, step("import json"), step("1"), "Sorry.", rules=rules, approve="ask"
    )
    result = agent.run("Go", person=Somebody(Decision("approve", "import json")))
    assert [each.state for each in result.steps] == ["denied", "denied"]
    assert agent.namespace == {}
    assert "denied" in last_turn(model) and "json" in last_turn(model)


def test_an_edit_emptied_after_a_syntax_error_is_judged():
    agent, _ = scripted({}, step("x = 1"), "Done.", approve="ask")
    agent.run("Go", person=Somebody(Decision("approve", "x = ("), Decision("approve", "")))
    assert agent.namespace == {}


def test_a_rule_that_asks_is_not_answered_with_another_mode():
    agent, _ = scripted({}, answer("1"), approve="safe", rules=[lambda step: "ask"])
    message = agent.run("Go", person=None).message
    assert "change the rule" in message and "--approve all" not in message
