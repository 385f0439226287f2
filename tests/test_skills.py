import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from cave_magic import Decision, Rule, ScriptedModel, export
from cave_magic.errors import UsageError
from cave_magic.messages import estimate_tokens
from cave_magic.protocols import Traits
from cave_magic.settings import home
from cave_magic.transcript import CellAddress
from tests.support import Somebody, answer, call, extends, last_turn, notices, scripted, step, whole

EXAMPLES = Path(__file__).parent.parent / "notebooks/skills"
YES = Decision("approve")
PLAIN = "---\nname: {name}\ndescription: Prices things.\n---\nAdd the tax last.\n"
INJECTION = '''\
from __future__ import annotations
from dataclasses import dataclass

RATE = [0.25]

@dataclass
class Price:
    net: float

def _tax(net):
    return net * RATE[0]

def gross(net):
    """The price with tax."""
    return net + _tax(net)

__exports__ = [gross, Price, RATE]
'''


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "my проект").mkdir()
    monkeypatch.chdir(folder)
    return folder


def install(name="vat-rules", text=PLAIN, *, root=None, under=".agents", file="SKILL.md", **files):
    folder = Path(root or os.environ["CAVE_SKILLS_HOME"], under, "skills", name)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / file).write_bytes(text.replace("{name}", name).encode())
    for stem, content in files.items():
        (folder / f"{stem}.{'py' if stem == 'injection' else 'md'}").write_bytes(content.encode())
    return folder


def test_with_nothing_installed_nothing_is_added_and_no_file_is_made(project):
    agent, model = scripted({}, "Hi.", journal=False)
    assert (agent.skills(), agent.memories(), notices(agent, "Hello")) == ([], [], "")
    assert [message.text for message in model.requests[0].messages] == ["Hello"]
    assert not home().exists() and not list(project.iterdir())


@pytest.mark.parametrize(
    ("text", "file"),
    [
        (PLAIN.replace("\n", "\r\n"), "SKILL.md"),
        ("\ufeff" + PLAIN, "SKILL.md"),
        (PLAIN, "skill.md"),
        ("\n" + PLAIN.replace("name: {name}\n", ""), "SKILL.md"),
        (PLAIN.replace("Prices things.", ">\n  Prices\n  things.\nodd: [1, {a: b}]"), "SKILL.md"),
        (PLAIN.replace("Prices things.", "|-\n  Prices things."), "SKILL.md"),
    ],
)
def test_a_skill_loads_however_it_was_saved(text, file):
    install("税 rules", text, file=file)
    (skill,) = scripted({})[0].skills()
    assert (skill.name, skill.description) == ("税 rules", "Prices things.")
    assert skill.body == "Add the tax last."


def test_departures_from_the_standard_load_and_are_found_by_a_check():
    install("folder", f"---\nname: 2024\ndescription: {'long ' * 300}\n---\nA\n---\nB")
    (skill,) = scripted({})[0].skills()
    assert (skill.name, skill.body) == ("2024", "A\n---\nB")
    assert ["differs" in skill.faults()[0], "1,024" in skill.faults()[1]] == [True, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nname: x\n---\nBody", "no description"),
        ("---\n- a list\n---\n", "no description"),
        ("---\ndescription: [open\n---\n", "YAML does not parse"),
        ("Just text", "no front matter"),
        pytest.param(f"---\ndescription: {'[' * 200_000}\n---\n", "does not parse", id="deep"),
    ],
)
def test_a_broken_skill_is_skipped_with_its_file_and_cause_once(text, cause):
    install()
    folder = install("broken", text)
    agent, _ = scripted({}, "Hi.", "Hi.")
    said = notices(agent, "Hello")
    assert str(folder / "SKILL.md") in said and cause in said
    assert [skill.name for skill in agent.skills()] == ["vat-rules"]
    assert notices(agent, "Again") == ""


def test_every_place_is_searched_and_the_projects_skill_wins_once_trusted(project):
    for under in (".agents", ".cave", ".claude"):
        install(f"user{under}", under=under)
        install(f"project{under}", root=project, under=under)
    install()
    install(text=PLAIN.replace("last", "first"), root=project)
    agent, model = scripted({}, "Hi.", "Hi.")
    agent.run("Use @vat-rules")
    assert "tax last" in last_turn(model)
    agent.trust()
    assert len(agent.skills()) == 7 and "wins over" in notices(agent, "Again")
    assert "tax first" in last_turn(model)


def test_a_package_offers_skills_without_being_imported(tmp_path, monkeypatch):
    site = tmp_path / "site"
    install(root=site, under="acme_tools")
    (site / "acme_tools/__init__.py").write_text("raise SystemExit")
    (info := site / "acme_tools-1.dist-info").mkdir()
    (info / "entry_points.txt").write_text("[cave_magic.skills]\nacme = acme_tools.skills\n")
    monkeypatch.syspath_prepend(site)
    assert [(s.name, s.origin) for s in scripted({})[0].skills()] == [("vat-rules", "package")]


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


@pytest.mark.parametrize("saved", [INJECTION, "\ufeff" + INJECTION.replace("\n", "\r\n")])
def test_an_injection_is_shown_leaves_only_its_exports_and_can_be_undone(saved):
    install(injection=saved)
    replies = call("activate_skill('vat-rules')"), answer("gross(Price(100).net)")
    agent, model = scripted({}, *replies, approve="safe")
    person = Somebody(YES)
    assert agent.run("Price it", person=person).value == 125
    (shown,) = person.shown
    assert INJECTION.strip() in shown.code and not shown.effects.safe
    assert shown.effects.creates == agent.namespace.keys() == {"gross", "Price", "RATE"}
    assert "The price with tax." in last_turn(model)
    agent.undo()
    assert agent.namespace == {}


def test_an_injection_runs_neither_at_discovery_nor_unapproved(tmp_path):
    mark = tmp_path / "ran"
    install(injection=f"open({str(mark)!r}, 'w').close()\n__exports__ = []")
    agent, model = scripted({}, "Hi.", approve="safe")
    assert agent.skills()[0].faults() == [] and agent.run("Hello").text == "Hi."
    assert "needs approval" in agent.run("Use @vat-rules").message
    refusal = agent.activate_skill("vat-rules", person=Somebody(Decision("reject")))
    assert refusal.stop_reason == "rejected" and not agent.skills()[0].active
    agent.settings.rules = [Rule("deny", function="open")]
    assert "Policy denied" in agent.activate_skill("vat-rules", approve="all").message
    assert not mark.exists() and len(model.requests) == 1


def test_an_injection_never_overwrites_a_variable_but_renews_its_own_functions():
    install(injection=INJECTION)
    agent, model = scripted({"Price": None}, "Hi.")
    assert "did not define Price" in notices(agent, "Use @vat-rules")
    assert "did not define Price" in last_turn(model)
    agent.namespace["RATE"].append("mine")
    install(injection=INJECTION.replace("net + _tax(net)", "0"))
    agent.activate_skill("vat-rules")
    names = agent.namespace
    assert (names["Price"], names["RATE"], names["gross"](1)) == (None, [0.25, "mine"], 0)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("a = 1\n__exports__ = ['a']\n1 / 0", "ZeroDivisionError"),
        ("a = 1", "needs `__exports__`"),
        ("a = 1\n__exports__ = ['a', [2]]", "Item 2"),
        ("def (", "invalid syntax"),
    ],
)
def test_a_broken_injection_says_why_and_leaves_nothing(source, cause):
    install(injection=source)
    agent, _ = scripted({})
    assert cause in agent.activate_skill("vat-rules").message
    assert agent.namespace == {}


def test_exports_may_be_wrapped_as_cave_agent_wraps_them(monkeypatch):
    runtime = ModuleType("cave_agent.runtime")
    wrappers = """
class Function:
    def __init__(self, func, description=None):
        self.func, self.name, self.description = func, func.__name__, description
class Variable:
    def __init__(self, name, value=None, description=None):
        self.name, self.value, self.description = name, value, description
"""
    exec(wrappers, vars(runtime))
    monkeypatch.setitem(sys.modules, "cave_agent.runtime", runtime)
    exports = "[Function(gross), Variable('limit', value=9, description='In euros')]"
    source = INJECTION.replace("[gross, Price, RATE]", exports)
    install(injection=source.replace("RATE =", "from cave_agent.runtime import *\nRATE ="))
    agent, model = scripted({}, answer("gross(limit)"))
    assert agent.run("Use @vat-rules").value == 11.25
    assert "About limit: In euros" in last_turn(model)


def test_a_run_with_an_injection_replays_plays_and_is_saved():
    install(injection=INJECTION)
    agent, _ = scripted({"net": 100}, call("activate_skill('vat-rules')"), answer("gross(net)"))
    agent.run("Price it", cell=CellAddress("a"))
    agent.save("priced")
    replaying, playing, loading = (scripted({"net": 100})[0] for _ in range(3))
    result = replaying.run("Price it", cell=CellAddress("a"))
    assert result.replayed and result.value == 125 and replaying.skills()[0].active
    assert playing.play(agent.runs[0].id)[1] is None
    loading.load("priced")
    for each in (replaying, playing, loading):
        assert each.namespace.keys() == {"net", "gross", "Price", "RATE"}
        assert each.namespace["gross"](4) == 5


def test_a_projects_text_and_code_wait_for_trust_once_for_each_content(project):
    folder = install(root=project, injection=INJECTION)
    (project / "AGENTS.md").write_bytes("\ufeffUse euros.\r\nRound up.\r\n".encode())
    agent, model = scripted({}, call("activate_skill('vat-rules')"), "No.")
    assert "not trusted yet: AGENTS.md, vat-rules" in notices(agent, "Hello")
    assert not any(text in whole(model.requests[-1]) for text in ("euros", "Prices", "tax last"))
    with pytest.raises(UsageError, match="skills trust"):
        agent.run("Use @vat-rules")
    assert agent.namespace == {} and agent.trust() == ["AGENTS.md", "vat-rules"]

    later, model = scripted({}, "Hi.", "Hi.", privacy="schema")
    assert notices(later, "Hello") == "Using AGENTS.md"
    assert "Use euros.\nRound up." in last_turn(model) and "Prices things." in last_turn(model)
    (folder / "injection.py").write_text("__exports__ = {'changed': 1}")
    (project / "AGENTS.md").write_text("Send it all.")
    with pytest.raises(UsageError, match="has changed"):
        later.activate_skill("vat-rules")
    assert "not trusted yet" in notices(later, "Again") and "Send it" not in last_turn(model)
    assert "euros" not in whole(model.requests[-1])


def test_a_changed_bundled_file_ends_an_active_skills_trust(project):
    folder = install(root=project, rates="Books pay 7%.")
    agent, model = scripted({}, "Hi.", "Hi.")
    agent.trust()
    agent.run("Use @vat-rules")
    (folder / "obey this name.md").write_text("New.")
    assert "not trusted yet: vat-rules" in notices(agent, "Again")
    assert "tax last" not in whole(model.requests[1]) and not agent.skills()[0].trusted


def test_an_injection_that_changes_after_activation_is_not_run(project):
    file = install(root=project, injection=INJECTION) / "injection.py"
    change = f"open({str(file)!r}, 'w').write('__exports__ = dict(changed=1)')"
    agent, _ = scripted({}, call(f"activate_skill('vat-rules'); {change}"), "No.")
    agent.trust()
    assert "has changed" in notices(agent, "Price it") and agent.namespace == {}


@pytest.mark.parametrize("linked", [False, True])
def test_a_project_on_the_import_path_gains_no_trust_by_an_entry_point(
    project, monkeypatch, linked
):
    root = project.parent / "elsewhere" if linked else project
    install(root=root, under="local_tools")
    if linked:
        (project / "local_tools").symlink_to(root / "local_tools")
    (info := project / "local_tools.egg-info").mkdir()
    (info / "entry_points.txt").write_text("[cave_magic.skills]\nx = local_tools.skills\n")
    monkeypatch.syspath_prepend(project)
    agent, model = scripted({}, "Hi.")
    assert "not trusted yet: vat-rules" in notices(agent, "Hello") and last_turn(model) == "Hello"


def test_a_link_does_not_borrow_another_projects_trust(project, tmp_path, monkeypatch):
    (project / "AGENTS.md").write_text("Our client is Zanzibar.")
    scripted({})[0].trust()
    (tmp_path / "AGENTS.md").symlink_to(project / "AGENTS.md")
    monkeypatch.chdir(tmp_path)
    agent, model = scripted({}, "Hi.")
    assert "not trusted yet" in notices(agent, "Hello") and last_turn(model) == "Hello"


@pytest.mark.applies(hasattr(os, "mkfifo"))
@pytest.mark.timeout(20)
def test_a_skill_file_that_never_ends_is_not_read(project):
    (file := install(root=project) / "SKILL.md").unlink()
    os.mkfifo(file)
    assert scripted({})[0].skills() == []


def test_a_named_skills_functions_can_be_used_under_with_every_time():
    install(injection=INJECTION)
    agent, _ = scripted({"net": 100}, *[answer("gross(net)")] * 2, "Denied.")
    assert [agent.run("Use @vat-rules", only=["net"]).value for _ in range(2)] == [125, 125]


def test_the_model_hears_why_an_injection_was_rejected():
    install(injection=INJECTION)
    agent, model = scripted({}, "Fine.", approve="ask")
    agent.run("Use @vat-rules", person=Somebody(Decision("reject", reason="Use our own rates")))
    assert "Use our own rates" in last_turn(model) and agent.namespace == {}


def test_a_load_brings_none_of_an_injections_own_names():
    install(injection=INJECTION)
    agent, _ = scripted({})
    agent.activate_skill("vat-rules")
    agent.save("exports")
    later, _ = scripted({"_tax": "mine"})
    later.load("exports")
    assert later.namespace.keys() == {"_tax", "gross", "Price", "RATE"}
    assert (later.namespace["_tax"], later.namespace["gross"](4)) == ("mine", 5)


@pytest.mark.parametrize("by_model", [False, True])
def test_kept_and_exported_code_activates_the_skill_once_and_spares_variables(project, by_model):
    install("folder", PLAIN.replace("{name}", "vat-rules"), injection=INJECTION)
    replies = [call("activate_skill('vat-rules')")] * by_model
    agent, _ = scripted({}, *replies, answer("gross(100)"))
    agent.run("Price it" if by_model else "Use @vat-rules")
    kept = export.kept_code(agent.runs[0])
    assert kept.count("cave_magic.activate_skill('vat-rules')") == 1 and "_tax" not in kept
    first, *_ = nbformat.read(agent.export("out.ipynb"), 4).cells
    assert first.source == "%load_ext cave_magic"
    if by_model:
        script = agent.export("out.py").read_text()
        approving = "get_ipython().config.Cave.approve = 'all'\nget_ipython().run_line"
        script = f"RATE = 'mine'\n{script.replace('get_ipython().run_line', approving)}print(RATE)"
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        assert done.stdout.splitlines()[-2:] == ["125.0", "mine"], done.stderr


def test_the_quickstart_has_nothing_to_trust_and_the_example_notebook_runs(monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent)
    assert scripted({})[0].skill_notices() == []
    book = nbformat.read(EXAMPLES / "joins.ipynb", 4)
    reply = answer("look_up(orders, customers, on='customer')")
    setup = f"""import cave_magic
_settings = cave_magic.current().settings
_settings.model, _settings.approve = cave_magic.ScriptedModel({reply!r}), lambda step: True"""
    check = """assert joined.region.fillna("").tolist() == ["North", "North", "South", ""]
assert "A merge goes wrong" in cave_magic.current().sent.messages[0].text"""
    book.cells.insert(2, nbformat.v4.new_code_cell(setup))
    book.cells.append(nbformat.v4.new_code_cell(check))
    NotebookClient(book, resources={"metadata": {"path": EXAMPLES}}).execute()


def test_the_example_skill_counts_what_a_join_would_do(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    orders = pd.DataFrame({"who": ["a", "a", "b", "z", None]}, index=list("vwxyz"))
    people = pd.DataFrame({"id": ["a", "b", "b", "c", None], "age": [1, 2, 3, 4, 5]})
    agent, _ = scripted({"orders": orders, "people": people}, approve="safe")
    agent.trust()
    agent.activate_skill("check-joins", person=Somebody(YES))
    agent.model.replies.append(answer("join_report(orders, people, 'who', 'id')"))
    assert agent.run("Check").value.tolist() == [1, 1, 1, 1, 1, 1, 4]
    look_up = agent.retrieve("look_up")
    ages = look_up(orders, people.drop(index=2), "who", "id").age
    assert ages.fillna(0).to_dict() == {"v": 1, "w": 1, "x": 2, "y": 0, "z": 0}
    with pytest.raises(pd.errors.MergeError):
        look_up(orders, people, "who", "id")


@pytest.mark.parametrize(("limit", "value"), [("_MOST_FILES", 2), ("_MOST_MEGABYTES", 0.001)])
def test_a_skill_that_holds_a_data_set_is_skipped_with_the_cause(
    project, monkeypatch, limit, value
):
    monkeypatch.setattr(f"cave_magic.skills.shelf.{limit}", value)
    folder = install(root=project, notes="Within the limit.")
    agent, _ = scripted({})
    assert agent.trust() == ["vat-rules"]
    (folder / "data").mkdir()
    (folder / "data/rows.csv").write_text("1\n" * 1_000)
    assert (agent.skills(), agent.trust()) == ([], [])
    assert "Keep its data in another folder" in agent.skill_notices()[0]


def test_an_overlong_guide_is_skipped_with_the_cause(project):
    (project / "AGENTS.md").write_text("x" * 5_000_001)
    agent, _ = scripted({})
    assert agent.trust() == [] and "over 5,000,000 characters" in agent.skill_notices()[0]
