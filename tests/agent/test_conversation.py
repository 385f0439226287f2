"""Questions, replies, endings and history."""

import subprocess
import sys
from itertools import pairwise

import pytest

from cave_magic import Agent, Decision, ScriptedModel
from cave_magic.errors import ContextOverflow, ProviderError, UsageError
from cave_magic.events import (
    StepWithheld,
    StreamEnded,
    TextDelta,
)
from cave_magic.messages import Usage, estimate_tokens
from cave_magic.protocols import Traits
from tests.loopback import Loopback
from tests.support import Somebody, answer, extends, last_turn, scripted, step, whole

YES = Decision("approve")


def test_a_simple_question_takes_one_call_and_returns_the_object(orders):
    agent, model = scripted({"orders": orders}, answer("orders.groupby('region').total.sum()"))
    result = agent.run("Total by region", into="by_region")
    assert result.stop_reason == "answered" and result.computed
    assert result.value.to_dict() == {"N": 5.0, "S": 2.0}
    assert agent.retrieve("by_region") is result.value
    assert result.usage.calls == 1
    assert "'region'" in last_turn(model)
    assert set(agent.namespace) == {"orders", "by_region"}


def test_an_error_goes_back_to_the_model(orders):
    agent, model = scripted({"orders": orders}, answer("orders['totl']"), answer("len(orders)"))
    result = agent.run("How many?")
    assert result.value == 3
    assert [each.outcome.status for each in result.steps] == ["failed", "ok"]
    assert "KeyError at line 1: 'totl'" in last_turn(model)


def test_prose_with_no_step_is_not_computed_and_binds_nothing():
    agent, _ = scripted({"kept": 1}, "About 7.")
    result = agent.run("Guess", into="kept")
    assert (result.text, result.computed, agent.retrieve("kept")) == ("About 7.", False, 1)


def test_a_last_step_that_assigns_answers_with_that_value():
    agent, _ = scripted({}, answer("total = 6 * 7"))
    assert agent.run("Work it out").value == 42


@pytest.mark.parametrize(
    "question",
    [
        'Use {k: v for k, v in d.items()} and {"a": 1} for $total',
        "Mail ann@example.com about a @ b and `@cache`",
        "Fix this:\n@dataclass\nclass A: ...",
        "Count the rows that end in '@gmail.com'",
    ],
)
def test_the_question_is_sent_as_typed(question):
    agent, model = scripted({}, "Yes.")
    agent.run(question)
    assert last_turn(model).endswith(question)


@pytest.mark.parametrize(
    ("question", "options", "cause"),
    [
        (" \n", {}, "no question"),
        pytest.param("x" * 1_000_001, {}, "the limit is 1,000,000", id="a pasted table"),
        ("Sum @ordres", {}, "Did you mean @orders?"),
        ("Sum", {"only": ["ordres"]}, "Did you mean orders?"),
        ("Sum @orders", {"only": []}, "not among"),
        ("Sum", {"into": "a b"}, "cannot be the name"),
        ("Sum", {"max_steps": 0}, "max_steps"),
        ("Sum", {"aprove": "all"}, "Did you mean approve?"),
        ("Sum", {"approve": "ask"}, "Nobody can approve"),
    ],
)
def test_bad_input_costs_no_model_call(orders, question, options, cause):
    agent, model = scripted({"orders": orders})
    with pytest.raises(UsageError) as error:
        agent.run(question, **options)
    assert cause in str(error.value)
    assert not model.requests


def test_a_syntax_error_is_never_shown_for_approval():
    agent, model = scripted({}, answer("x = ("), answer("return 1"), answer("1"), approve="ask")
    person, events = Somebody(YES), []
    assert agent.run("One", person=person, listen=events.append).value == 1
    assert [each.code for each in person.shown] == ["1"]
    assert sum(isinstance(event, StepWithheld) for event in events) == 2
    assert "SyntaxError" in last_turn(model)


def test_invented_output_is_dropped_from_history():
    agent, model = scripted({}, step("x = 2") + "\nOutput: 999\n" + step("y = 999"), "Done.")
    agent.run("Go")
    assert "999" not in whole(model.requests[-1])
    assert agent.namespace == {"x": 2}


def test_a_model_that_runs_on_is_cut_short():
    agent, _ = scripted({}, answer("1") + "\nand so on" * 100_000)
    result = agent.run("Go")
    assert result.value == 1
    assert result.usage.output_tokens < 1_000


def test_a_cut_reply_is_asked_for_again_and_no_part_runs():
    agent, model = scripted({}, "```python\nlost = 1\nx = (", answer("2"))
    assert agent.run("Go").value == 2
    assert "cut off" in last_turn(model)
    assert "lost" not in agent.namespace


class Ending(ScriptedModel):
    def __init__(self, reason):
        super().__init__()
        self.reason = reason

    def stream(self, request):
        yield TextDelta("The total is 12")
        yield StreamEnded(self.reason, Usage(1, 10, 0, 10))


@pytest.mark.parametrize(
    ("model", "settings", "reason"),
    [
        (lambda: ScriptedModel(*[step("1")] * 3), {"max_steps": 2}, "step_limit"),
        (lambda: ScriptedModel(*[step("1")] * 3), {"max_tokens": 10}, "budget"),
        (lambda: ScriptedModel("", "  ", "", "late"), {}, "provider_error"),
        (lambda: ScriptedModel(ProviderError("Down.")), {}, "provider_error"),
        (lambda: ScriptedModel(KeyboardInterrupt()), {}, "interrupted"),
        (lambda: ScriptedModel(step("1")), {"approve": lambda step: False}, "rejected"),
        (lambda: ScriptedModel(step("open('x', 'w')")), {"approve": "safe"}, "rejected"),
        (lambda: Ending("refusal"), {}, "refusal"),
        (lambda: Ending("length"), {}, "step_limit"),
    ],
)
def test_every_ending_has_a_name_and_the_conversation_goes_on(model, settings, reason):
    agent = Agent(model=model(), **{"approve": "all", **settings})
    result = agent.run("Go")
    assert result.stop_reason == reason
    assert result.message
    assert agent.run("Again", model=ScriptedModel(answer("5")), approve="all").value == 5
    roles = [message.role for message in agent.sent.messages]
    assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]


def test_every_request_extends_the_last_whatever_happens(orders):
    agent, model = scripted(
        {"orders": orders},
        step("n = len(orders)"),
        answer("n"),
        ProviderError("Down."),
        KeyboardInterrupt(),
        answer("1 / 0"),
        "Cannot.",
        "Fine.",
    )
    agent.run("Count")
    agent.undo()
    agent.run("Fails")
    agent.redo()
    agent.namespace["orders"] = orders.head(1)
    agent.run("Stopped")
    agent.settings.instructions = "Use euros."
    agent.inject("rate", 1.1, "dollars to the euro")
    agent.run("Divide")
    agent.run("Thanks")
    assert len(model.requests) == 7
    assert all(extends(later, earlier) for earlier, later in pairwise(model.requests))
    for told in ("undid", "redid", "Use euros.", "dollars to the euro", "stopped"):
        assert whole(model.requests[-1]).count(told) == 1


def test_the_model_is_told_only_what_changed_between_questions(orders):
    agent, model = scripted({"orders": orders, "old": [1]}, "A.", "B.", "C.")
    agent.run("One")
    agent.run("Two")
    assert last_turn(model) == "Two"
    orders.loc[0, "total"] = 777.0
    del agent.namespace["old"]
    agent.run("Three")
    assert "orders" in last_turn(model) and "old" in last_turn(model)


def test_reset_clears_the_conversation_and_no_variable():
    agent, model = scripted({}, answer("x = 1"), "Hello.")
    agent.run("A first question")
    agent.reset()
    agent.run("Hi")
    assert "A first question" not in whole(model.requests[-1])
    assert agent.namespace == {"x": 1}


@pytest.mark.parametrize("announced", [True, False])
def test_a_long_conversation_fits_a_small_window(orders, announced):
    def reply(request):
        if estimate_tokens(whole(request)) > 4096:
            assert not announced
            raise ContextOverflow("Too long.", 4096)
        assert "'region'" in whole(request)
        return answer("print('x y ' * 500)\nlen(orders)")

    traits = Traits(context_window=4096 if announced else None)
    brief = ScriptedModel(*["Rows were counted."] * 20)
    agent, model = scripted({"orders": orders}, *[reply] * 200, traits=traits, summary_model=brief)
    assert [agent.run(f"Question {n}").value for n in range(60)] == [3] * 60
    breaks = sum(not extends(later, earlier) for earlier, later in pairwise(model.requests))
    assert 0 < breaks <= 10


def test_a_question_larger_than_the_window_is_refused_and_forgotten():
    agent, model = scripted({}, "Hi.", traits=Traits(context_window=1024))
    assert "window of 1,024" in agent.run("word " * 2000).message
    assert agent.run("Hello").text == "Hi."
    assert "word word" not in whole(model.requests[0])


def test_undo_takes_back_a_whole_run_with_its_into(orders):
    agent, _ = scripted({"orders": orders}, step("orders['big'] = orders.total > 1"), answer("5"))
    agent.run("Flag", into="five")
    agent.undo()
    assert list(orders) == ["region", "total"] and list(agent.namespace) == ["orders"]
    agent.redo()
    assert "big" in orders and agent.retrieve("five") == 5


def test_a_scripted_run_imports_no_sdk_widget_or_shell():
    code = (
        "import sys, cave_magic as c\n"
        "c.Agent(model=c.ScriptedModel('Hi.'), approve='all').run('Hi')\n"
        "print([m for m in ('openai', 'anthropic', 'anywidget', 'IPython', 'pandas')"
        " if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_full_window_keeps_the_latest_instructions_and_the_need_for_an_object():
    replies = [answer("print('x y ' * 500)\n1")] * 30
    agent, model = scripted({}, *replies, traits=Traits(context_window=1024))
    agent.run("First")
    agent.settings.instructions = "Use euros."
    for number in range(20):
        agent.run(f"Question {number}", into="n")
        assert "Use euros." in whole(model.requests[-1]) and "as an object" in last_turn(model)
    assert "First" not in whole(model.requests[-1])


def test_a_corrected_key_is_used_with_no_restart(monkeypatch):
    with Loopback() as server:
        server.default = "Hi."
        agent = Agent(model="openai:x", approve="all")
        for key in ("mistyped-key", "corrected-key"):
            for name, value in (server.environment | {"OPENAI_API_KEY": key}).items():
                monkeypatch.setenv(name, value)
            agent.run("Hello")
        agent.close()
    assert "corrected-key" in str(server.requests[-1].headers)
