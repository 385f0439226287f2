"""How a skill is activated, and what the model reads of it."""

import os

import pytest

from cave_magic import ScriptedModel
from cave_magic.messages import estimate_tokens
from cave_magic.protocols import Traits
from tests.skills.helpers import INJECTION, PLAIN, install
from tests.support import answer, call, extends, last_turn, notices, scripted, step, whole


@pytest.mark.parametrize("privacy", ["values", "schema"])
def test_the_model_reads_a_skill_in_stages_and_the_prefix_holds(privacy):
    install(rates="Books pay 7%.")
    replies = call("activate_skill('vat-rules')"), call("skill_file('vat-rules', 'rates.md')")
    agent, model = scripted({}, *replies, answer("7"), approve="safe", privacy=privacy)
    assert agent.run("Price a book").value == 7
    stages = ("Prices things.", "Add the tax last.", "Books pay 7%.")
    assert [sum(text in whole(r) for text in stages) for r in model.requests] == [1, 2, 3]
    assert extends(model.requests[2], model.requests[1]) and agent.namespace == {}


def test_an_activation_is_not_taken_for_the_answer():
    install()
    first = answer("from cave_magic import activate_skill\nactivate_skill('vat-rules')")
    assert scripted({}, first, answer("7"), approve="safe")[0].run("Price").value == 7


def test_prose_after_loading_a_skill_is_not_computed():
    install(injection=INJECTION)
    result = scripted({}, call("activate_skill('vat-rules')"), "It is 125.")[0].run("Price")
    assert len(result.steps) == 2 and not result.computed


def test_only_a_skills_own_files_can_be_read(tmp_path):
    (outside := tmp_path / "diary.md").write_text("private words")
    (install() / "link.md").symlink_to(outside)
    names = [str(outside), "link.md", os.path.relpath(outside, install())]
    agent, model = scripted({}, *(call(f"skill_file('vat-rules', {n!r})") for n in names), "No.")
    assert {each.outcome.status for each in agent.run("Read").steps} == {"failed"}
    assert "private words" not in whole(model.requests[-1])


def test_a_long_skill_comes_in_pages_that_fit():
    install(text=PLAIN + "".join(f"Rule {n} is important.\n" for n in range(2000)))

    def read_on(request):
        return step(whole(request).rpartition("[More: `")[2].partition("`]")[0])

    agent, model = scripted({}, read_on, "Done.", traits=Traits(context_window=4096))
    assert agent.run("Use @vat-rules").text == "Done."
    first, both = (whole(request).count(" is important.") for request in model.requests)
    assert 50 < first < both and all(
        f"Rule {n} is" in whole(model.requests[1]) for n in range(both)
    )


@pytest.mark.parametrize(("window", "budget"), [(4096, 256), (200_000, 2000)])
def test_the_catalogue_of_200_skills_keeps_to_its_budget(window, budget):
    for number in range(200):
        topic = "cohort retention curves" if number == 150 else f"topic number {number}"
        install(f"skill-{number}", PLAIN.replace("Prices things.", f"Use for {topic}. " * 5))
    agent, model = scripted({}, "Hi.", traits=Traits(context_window=window))
    agent.run("Plot retention for each cohort")
    assert "- skill-150: Use for cohort" in last_turn(model)
    assert estimate_tokens(last_turn(model)) <= budget + 80


@pytest.mark.parametrize(
    ("question", "active"),
    [
        ("Use @pdf.", ["pdf"]),
        ("Use the PDF skill", ["pdf"]),
        ("Follow vat-rules, please", ["vat-rules"]),
        ("请用@vat-rules计算", ["vat-rules"]),
        ("Save a pdf as vat-rules.csv, and mail me@pdf.example", []),
    ],
)
def test_a_question_activates_the_skills_that_it_names(question, active):
    install(), install("pdf")
    agent, model = scripted({}, answer("1"), traits=Traits(small=True))
    agent.run(question)
    assert [skill.name for skill in agent.skills() if skill.active] == active
    assert ("tax last" in last_turn(model)) == bool(active)
    assert "cave_magic" not in whole(model.requests[0])


def test_a_skill_outlasts_compaction_and_a_restart_but_not_deactivation():
    install()
    agent, model = scripted(
        {}, *["Hi."] * 21, traits=Traits(context_window=2048), summary_model=ScriptedModel()
    )
    agent.activate_skill("vat-rules")
    for number in range(20):
        agent.run(f"Question {number} " + "word " * 100)
        assert whole(model.requests[-1]).count("tax last") == 1
    later, model = scripted({}, "Hi.", "Hi.")
    later.resume()
    assert "Using the skill vat-rules" in notices(later, "Go on")
    later.deactivate_skill("vat-rules")
    later.run("Go on")
    assert ["tax last" in whole(request) for request in model.requests] == [True, False]
