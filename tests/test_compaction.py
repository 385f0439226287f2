import re
from itertools import pairwise
from statistics import mean
from time import time

import pandas as pd
import pytest

from cave_magic import Agent, Decision, ScriptedModel
from cave_magic.errors import ContextOverflow, ProviderError
from cave_magic.events import Notice, Retrying, StreamEnded
from cave_magic.messages import Usage, estimate_tokens
from cave_magic.protocols import Traits
from cave_magic.providers.remote import whole_text
from cave_magic.semantic import prompt
from cave_magic.semantic.dialogue import Dialogue
from cave_magic.semantic.observation import opening
from tests.support import Somebody, answer, extends, scripted, step, whole

TIGHT = Traits(context_window=4096)
WORDY = answer("print('x y ' * 500)\n1")
KEY = "sk-ant-api03-" + "Zq8xT2mVb7" * 5


def size(request):
    return estimate_tokens(whole_text(request))


def is_summary(request):
    return request.system.startswith("Summarise")


def chat(agent, count, text="Question", **options):
    for number in range(count):
        assert agent.run(f"{text} {number} {'and so on ' * 40}", **options).value == 1


def talkative(summary="They asked many things.", namespace=None, traits=TIGHT, **settings):
    def reply(request):
        return summary if is_summary(request) else WORDY

    return scripted(namespace or {}, *[reply] * 300, traits=traits, **settings)


@pytest.mark.parametrize("small", [True, False])
def test_only_a_small_model_is_spared_a_long_past_that_it_has_not_read(small):
    agent, _ = talkative(traits=Traits())
    chat(agent, 12)
    newcomer = ScriptedModel(WORDY, WORDY, traits=Traits(context_window=100_000, small=small))
    chat(agent, 2, "Next", model=newcomer)
    first, second = newcomer.requests
    assert (size(first) < 1000, extends(second, first)) == (small, True)


@pytest.mark.parametrize("summary", ["Totals were computed.", step("x = 1")], ids=["model", "list"])
def test_500_questions_in_a_4096_token_window(summary):
    orders = pd.DataFrame({"region": list("NSN"), "total": [1.0, 2.0, 4.0]})

    def reply(request):
        assert size(request) + (request.max_tokens or 0) <= 4096
        if is_summary(request):
            return summary
        question = request.messages[-1].text.rpartition("\n")[2]
        if question.startswith("Keep"):
            return answer("northern = orders[orders.region == 'N']")
        if question.startswith("Sum"):
            # The variable is found in what was sent, and not known beforehand.
            described = re.search(r"(?m)^(\w+): pandas DataFrame, 2 rows", whole(request))
            return answer(f"{described[1]}.total.sum()")
        return answer(f"orders.groupby('region').total.sum() * {question.split()[-1]}")

    agent, model = scripted({"orders": orders}, *[reply] * 700, traits=TIGHT)
    questions = [f"Totals by region, times {n}" for n in range(1, 500)] + ["Sum what I set aside"]
    questions[1] = "From now on, give amounts in euros. Totals by region, times 2"
    questions[2] = "Keep the rows of the north aside"
    results = [agent.run(question) for question in questions]

    assert {result.stop_reason for result in results} == {"answered"}
    assert results[-1].value == 5
    assert "From now on, give amounts in euros." in whole(model.requests[-1])
    costs = [result.usage.total_tokens for result in results]
    assert mean(costs[-100:]) <= mean(costs[50:150]) * 1.05
    asked = [request for request in model.requests if not is_summary(request)]
    assert sum(not extends(later, earlier) for earlier, later in pairwise(asked)) <= 500 / 15
    assert "northern = " in agent.recall("rows of the north aside")[0].text


def test_old_results_go_before_any_question_and_can_be_recalled():
    replies = [answer(f"print('giraffe{n} ' + 'x y ' * 500)\n1") for n in range(30)]
    agent, model = scripted({}, *replies, traits=TIGHT)
    for number in range(30):
        agent.run(f"Count {number}")
        if prompt.RESULT_LEFT_OUT in (sent := whole(model.requests[-1])):
            break
    assert "Count 0\n" in sent and not any(map(is_summary, model.requests))
    assert "Output:\ngiraffe0 " not in sent and f"Output:\ngiraffe{number - 1} " in sent
    assert "Output:\ngiraffe0 " in agent.recall("giraffe0")[0].text


def test_what_was_dropped_joins_a_later_question():
    agent, model = talkative()
    agent.run("Which zebra weighs most?")
    chat(agent, 25)
    assert "zebra" not in whole(model.requests[-1])
    agent.run("And that zebra again?")
    assert "Which zebra weighs most?" in model.requests[-1].messages[-1].text


def remembered(agent):
    return "\n".join(entry.text for entry in agent.memories())


def test_code_that_did_not_take_effect_is_not_filed():
    agent, model = talkative()
    model.replies.extendleft(map(answer, ["gone = 4", "good = 3", "broken = 1 / 0", "bad = 1"]))
    no, yes = Decision("reject", reason="Not so"), Decision("approve")
    agent.run("Weigh the zebra", approve="ask", person=Somebody(no, yes, yes))
    agent.run("Weigh the okapi")
    agent.undo()
    chat(agent, 25)
    filed = remembered(agent)
    assert "Not so" in filed and "good = 3" in filed
    assert [code for code in ("bad = ", "broken = ", "gone = ") if code in filed] == []


def test_undo_takes_a_run_out_of_memory_after_it_was_filed():
    agent, model = talkative()
    model.replies.appendleft(answer("weight = 4"))
    agent.run("Weigh the okapi")
    chat(agent, 25)
    assert "weight = 4" in remembered(agent)
    agent.undo()
    assert "weight = 4" not in remembered(agent)
    agent.redo()
    assert "weight = 4" in remembered(agent)


@pytest.mark.parametrize(("days", "stays"), [(30, True), (1, False)])
def test_filed_runs_end_with_a_reset_and_do_not_outlast_the_journal(days, stays, monkeypatch):
    agent, model = talkative()
    agent.remember("Taught by the user", kind="summary")
    agent.run("Which zebra weighs most?")
    chat(agent, 25)
    agent.reset()
    agent.run("And that zebra again?")
    assert "weighs most" not in whole(model.requests[-1])
    monkeypatch.setattr("cave_magic.store.memory.memory.time", lambda: time() + 2 * 86_400)
    later, _ = talkative(journal_days=days, approve=lambda step: True)
    later.run("Go on")
    left = "\n".join(entry.text for entry in later.memories(everywhere=True))
    assert ("weighs most" in left) == stays and "Taught by the user" in left


@pytest.mark.parametrize("tokens", [3000, 3100, 3200])
def test_a_question_that_nearly_fills_the_window_keeps_the_instructions(tokens):
    agent, model = talkative()
    agent.run("From now on, give all amounts in euros, and round every one of them to cents.")
    chat(agent, 5)
    assert agent.run(opening("word " * 9000, tokens)).value == agent.run("Go on").value == 1
    assert "give all amounts in euros" in whole(model.requests[-1])


def test_a_step_that_can_never_fit_does_not_cost_the_past():
    agent, model = talkative()
    agent.run("Always round to cents. The very first")
    model.replies.appendleft(step("# word\n" * 3000 + "1"))
    assert "window of 4,096" in agent.run("Write a lot").message
    assert agent.run("Go on").value == 1 and "The very first" in whole(model.requests[-1])


def test_the_users_latest_cells_outlast_the_compaction_that_their_question_causes(monkeypatch):
    monkeypatch.setattr(Dialogue, "_new_cells", lambda dialogue: "In [7]: latest()")
    agent, model = talkative()
    chat(agent, 20)
    asked = [request for request in model.requests if not is_summary(request)]
    assert not extends(asked[-1], asked[0])
    assert all("latest()" in request.messages[-1].text for request in asked)


def test_the_summary_model_is_set_apart_paid_for_journaled_and_sent_no_secret():
    apart = ScriptedModel(*["A fine summary."] * 9, destination="elsewhere.example")
    agent, model = talkative(namespace={"api_key": KEY}, summary_model=apart)
    events = []
    chat(agent, 20, f"Use {KEY}", listen=events.append)
    assert apart.requests and not any(map(is_summary, model.requests))
    assert "A fine summary." in whole(model.requests[-1])
    assert not any(KEY in whole(request) for request in apart.requests)
    assert agent.usage.calls == 20 + len(apart.requests)
    assert any("elsewhere.example" in e.text for e in events if isinstance(e, Notice))
    (run, *_) = (run for run in agent.runs if run.usage.calls == 2)
    assert apart.requests[0] in [entry.request for entry in agent.journal.entries(run.id)]
    assert agent.play(run.id)[1] is None


def test_a_model_named_for_one_cell_keeps_the_summary_from_going_elsewhere():
    apart = ScriptedModel(destination="elsewhere.example")
    agent, model = talkative(summary_model=apart)
    chat(agent, 20, model=model)
    assert not apart.requests and any(map(is_summary, model.requests))


class Flaky(ScriptedModel):
    def stream(self, request):
        yield Retrying("Overloaded.", 1, 60)
        raise AssertionError("The retry was waited for.")


@pytest.mark.parametrize(
    "apart", [ScriptedModel(*[ProviderError("Down.")] * 9), Flaky(), "nowhere:x"], ids=type
)
def test_a_summary_that_fails_becomes_a_list(apart):
    agent, model = scripted(
        {}, answer("kept = 1"), *[WORDY] * 20, traits=TIGHT, summary_model=apart
    )
    agent.run("Make it")
    chat(agent, 20)
    assert "- Asked: Make it → made kept" in whole(model.requests[-1])


def test_a_small_model_is_not_asked_for_a_summary():
    agent, model = talkative(traits=Traits(context_window=4096, small=True))
    chat(agent, 25)
    assert prompt.SUMMARY in whole(model.requests[-1]) and not any(map(is_summary, model.requests))


@pytest.mark.parametrize("limit", [{"privacy": "schema"}, {"only": ["other"]}], ids=str)
def test_a_summary_is_as_sensitive_as_what_it_summarises(limit):
    agent, model = talkative("Ann earns 91234.", {"other": 1})
    chat(agent, 20, "Always hide 91234. Ann")
    assert "Ann earns 91234." in whole(model.requests[-1])
    agent.run("What does Ann earn?", **limit)
    assert "91234" not in whole(model.requests[-1])


class Counting(ScriptedModel):
    """Its tokenizer makes `factor` times the estimate."""

    def stream(self, request):
        real = int(size(request) * self.factor)
        assert real <= 4096
        for event in super().stream(request):
            ended = isinstance(event, StreamEnded)
            yield StreamEnded("complete", Usage(1, real)) if ended else event


@pytest.mark.parametrize(("factor", "fullest"), [(2.0, range(1, 2048)), (0.5, range(5000, 8192))])
def test_the_providers_count_decides_when_the_window_is_full(factor, fullest):
    model = Counting(*[WORDY] * 60, traits=TIGHT)
    model.factor = factor
    chat(Agent({}, model=model, approve="all", summary_model=ScriptedModel()), 30)
    assert max(map(size, model.requests)) in fullest


def test_an_overflow_compacts_retries_and_is_not_repeated():
    overflows = []

    def reply(request):
        if size(request) > 4096:
            overflows.append(request)
            raise ContextOverflow("Too long.", 4096)
        return WORDY

    chat(scripted({}, *[reply] * 99)[0], 50)
    assert len(overflows) == 1


def test_one_long_run_fits_and_keeps_its_question():
    replies = [step(f"print('x y ' * 500)\nn = {n}") for n in range(30)]
    agent, model = scripted({}, *replies, answer("n"), traits=TIGHT, max_steps=40)
    assert agent.run("Count up slowly").value == 29
    assert all(size(r) < 4096 and "Count up slowly" in whole(r) for r in model.requests)
    assert len(agent.runs[0].turns) == 62


def test_neither_a_huge_question_nor_an_interrupted_summary_costs_the_past():
    apart = ScriptedModel(KeyboardInterrupt(), lambda request: request.messages[0].text[:40])
    agent, model = talkative(summary_model=apart)
    agent.run("The very first")
    assert "window of 4,096" in agent.run("word " * 9000).message
    while agent.run("More " * 200).stop_reason == "answered":
        assert "The very first" in whole(model.requests[-1])
    assert agent.runs[-1].stop_reason == "interrupted"
    assert agent.run("Go on").value == 1
    assert f"{prompt.SUMMARY}\nUser: The very first" in whole(model.requests[-1])


@pytest.mark.parametrize("way", ["resume", "load"])
def test_a_long_conversation_comes_back_whole_and_fits_again(way):
    agent, _ = talkative()
    agent.run("Always round to cents.")
    chat(agent, 25)
    agent.save("long")
    later, model = talkative()
    later.resume() if way == "resume" else later.load("long")
    assert len(later.runs) == 26 and later.run("Go on").value == 1
    assert max(map(size, model.requests)) < 4096
    assert "Always round to cents." in whole(model.requests[-1])
