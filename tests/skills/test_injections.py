"""The code that a skill brings: its approval, its exports and its replay."""

import subprocess
import sys
from types import ModuleType

import nbformat
import pytest

from cave_magic import Decision, Rule, export
from cave_magic.transcript import CellAddress
from tests.skills.helpers import INJECTION, PLAIN, YES, install
from tests.support import Somebody, answer, call, last_turn, notices, scripted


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
