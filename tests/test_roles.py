"""A role: instructions, a model, skills, memory, variables and trust under one name."""

import pytest

from cave_magic import CaveError, Decision, Role, ScriptedModel
from tests.support import Somebody, answer, call, extends, scripted, whole


def test_a_role_answers_with_its_own_model_and_instructions_for_one_run():
    own = ScriptedModel(answer("1"), answer("2"))
    critic = Role("critic", "Doubt everything.", model=own)
    agent, usual = scripted({}, answer("3"), roles=[critic], instructions="Use euros.")
    for _ in range(2):
        agent.run("Well?", role="critic")
    assert "Use euros." in own.requests[0].system and "Doubt everything." in own.requests[0].system
    assert extends(*own.requests[::-1])
    agent.run("And you?")
    assert "Doubt everything." not in whole(usual.requests[0])
    assert [run.agent for run in agent.runs] == ["critic", "critic", ""]


def test_a_role_in_a_variable_can_be_named_and_a_wrong_name_is_explained():
    agent, _ = scripted({"any_name": Role("critic")}, answer("1"))
    assert agent.run("Well?", role="critic").steps[0].agent == "critic"
    with pytest.raises(CaveError, match="Did you mean critic"):
        agent.run("Well?", role="critik")


@pytest.mark.parametrize("fields", [{"name": "two words"}, {"name": "a", "trust": "high"}])
def test_a_malformed_role_is_refused(fields):
    with pytest.raises(CaveError, match="A role's"):
        Role(**fields)


def test_a_role_uses_only_its_variables_and_what_it_has_made():
    namespace = {"orders": [1, 2], "salaries": ["Quillfeather"]}
    replies = answer("salaries"), answer("total = sum(orders)"), answer("total + 1"), "No."
    agent, model = scripted(namespace, *replies, role=Role("clerk", variables=["orders", "later"]))
    assert [step.state for step in agent.run("Total?").steps] == ["denied", "allowed"]
    assert agent.run("Plus one?").value == 4
    namespace["total"] = namespace["salaries"]
    agent.run("What is there?")
    assert "Quillfeather" not in "".join(map(whole, model.requests))
    with pytest.raises(CaveError, match="clerk may not use salaries"):
        agent.run("Salaries?", only=["salaries"])


def test_trust_and_privacy_only_narrow():
    agent, model = scripted({"names": ["Quillfeather"]}, answer("names"), answer("1"))
    person = Somebody(Decision("approve"), Decision("approve"))
    intern = Role("intern", trust="ask", privacy="schema")
    agent.run("Names?", role=intern, approve="all", privacy="values", person=person)
    agent.run("One?", role=Role("boss", trust="all"), approve="ask", person=person)
    assert len(person.shown) == 2 and "Quillfeather" not in whole(model.requests[0])


def test_memory_is_scoped_by_role():
    roles = [Role("tax"), Role("audit", memory="tax"), Role("ads"), Role("guest", memory=False)]
    replies = call("remember('The VAT rate is 25', pinned=True)"), "Done.", *["Yes."] * 4
    agent, model = scripted({}, *replies, roles=roles)
    agent.remember("The year starts in April", pinned=True)
    agent.run("Keep the rate", role="tax")
    agent.reset()
    known = {}
    for role in ("audit", "ads", "guest", None):
        agent.run("What do you know?", role=role)
        known[role] = [word in whole(model.requests[-1]) for word in ("VAT", "April")]
    assert known == {
        "audit": [True, True],
        "ads": [False, True],
        "guest": [False, False],
        None: [False, True],
    }
    assert agent.recall("VAT rate", role="audit") and not agent.recall("VAT rate")


def test_a_roles_skills_are_active_for_it_alone(tmp_path):
    for name in ("ledger", "charts"):
        (folder := tmp_path / ".agents" / "skills" / name).mkdir(parents=True)
        text = f"---\nname: {name}\ndescription: About {name}.\n---\nBody of {name}."
        (folder / "SKILL.md").write_text(text)
    replies = call("activate_skill('charts')"), "Sorry.", "Yes."
    agent, model = scripted({}, *replies, skills_home=str(tmp_path))
    result = agent.run("Go", role=Role("clerk", skills=["ledger"]))
    assert "Body of ledger." in whole(model.requests[0]) and "charts" not in whole(
        model.requests[0]
    )
    assert "clerk has no skill charts" in result.steps[0].outcome.failure.message
    agent.run("And you?")
    assert "Body of" not in whole(model.requests[-1])


def test_naming_a_variable_for_the_answer_does_not_give_it_to_a_role():
    role = Role("clerk", variables=[])
    agent, model = scripted({"salaries": ["Quillfeather"]}, "No.", "No.", role=role)
    agent.run("Anything?", into="salaries")
    agent.run("What is there?")
    assert "Quillfeather" not in whole(model.requests[-1])


def test_what_one_role_recalled_does_not_reach_the_next():
    agent, model = scripted({}, call("recall('VAT rate')\nNone"), "Found it.", "Yes.")
    agent.remember("The VAT rate is 25 in Tromsø", role="tax")
    agent.run("Look it up", role=Role("tax"))
    assert "Tromsø" in whole(model.requests[-1])
    agent.run("What do you know?", role=Role("ads"))
    assert "Tromsø" not in whole(model.requests[-1])


def test_a_sub_agent_has_no_skill_or_memory_that_its_supervisors_role_lacks(tmp_path):
    (folder := tmp_path / ".agents" / "skills" / "charts").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: charts\ndescription: Plots.\n---\nBody of it.")
    helper, below = scripted({}, call("activate_skill('charts')"), "No.", skills_home=str(tmp_path))
    namespace = {"helper": helper, "tax": Role("tax")}
    agent, _ = scripted(namespace, answer("helper.run('Use @charts', role=tax).text"))
    agent.remember("The VAT rate is 25", role="tax", pinned=True)
    assert agent.run("Go", role=Role("ads", skills=[])).value == "No."
    sent = "".join(map(whole, below.requests))
    assert "has no skill charts" in sent and "Body of" not in sent and "VAT" not in sent
