import pytest

from cave_magic.errors import ProviderError
from cave_magic.events import Replaying, Replied, RequestSent, StepDecided
from cave_magic.protocols import Traits
from cave_magic.steps import Decision
from cave_magic.store.journal import playback
from tests.store.journaling import SECRET, journaled, opened
from tests.support import Somebody, answer, scripted, step


@pytest.fixture
def journal(tmp_path):
    return opened(tmp_path / "journal")


def record(journal, namespace, *replies, traits=None, **options):
    agent, _ = scripted(namespace, *replies, traits=traits)
    return journaled(journal, agent, "What is the total?", **options)


def play(journal, run_id, namespace, **options):
    played = playback(journal, run_id[:8])
    agent, _ = scripted(namespace)
    options |= {"model": played.model, "listen": played.listen, **played.options}
    return played.conclude(agent.run(played.question, **options)), played.divergence


def test_the_same_data_gives_the_same_run(journal):
    replies = step("x ="), "", step("1 / 0"), step("y = x + 1\ny"), answer("len('''\n```\n''') + y")
    run_id = record(journal, {"x": 1}, *replies, into="total", only=("x",))
    today = {"x": 1}
    result, divergence = play(journal, run_id, today)
    assert (result.stop_reason, today["total"], divergence) == ("answered", 7, None)
    assert [each.outcome.status for each in result.steps] == ["failed", "ok", "ok"]


@pytest.mark.parametrize(
    ("code", "where"),
    [
        ("print(x)", "Step 2's output differs: it was '1', and today it is '2'."),
        ("x * 10", "Step 2's result differs: it was 'Result: 10', and today it is 'Result: 20'."),
        ("1 / (x - 2)", "Step 2's outcome differs: it was 'ok', and today it is 'ZeroDivision"),
        ("pass", "The answer differs: it was '1', and today it is '2'."),
    ],
)
def test_the_first_difference_is_named(journal, code, where):
    run_id = record(journal, {"x": 1}, step("z = 0"), step(code), answer("x"))
    assert play(journal, run_id, {"x": 2})[1].startswith(where)


def test_prose_about_other_figures_is_left_out(journal):
    run_id = record(journal, {"x": 41}, step("print(x)"), "It is 41.")
    same, divergence = play(journal, run_id, {"x": 41})
    assert (same.text, divergence) == ("It is 41.", None)
    assert "41" not in play(journal, run_id, {"x": 2})[0].text


def test_nothing_runs_after_a_step_that_now_fails(journal):
    run_id = record(journal, {"x": [1]}, step("first = x[0]"), answer("x.append(5)"))
    today = {"x": []}
    result, divergence = play(journal, run_id, today)
    assert (today["x"], result.stop_reason) == ([], "provider_error")
    assert divergence in result.message


def test_edits_and_rejections_hold_even_when_all_is_approved(journal):
    person = Somebody(
        Decision("reject", reason="keep x"), Decision("approve", "y = 5\ny"), Decision("reject")
    )
    replies = step("del x"), step("y = 2"), answer("x = 0")
    run_id = record(journal, {"x": 1}, *replies, approve="ask", person=person)
    today = {"x": 1}
    result, divergence = play(journal, run_id, today, approve="all")
    assert (today["x"], today["y"], result.stop_reason, divergence) == (1, 5, "rejected", None)
    assert "keep x" in next(playback(journal, run_id).model.prepare()).text


def test_approval_still_applies(journal):
    run_id = record(journal, {}, step("y = 1"), answer("z = 2"))
    today, person = {}, Somebody(Decision("reject", reason="no"))
    _, divergence = play(journal, run_id, today, approve="ask", person=person)
    assert not {"y", "z"} & set(today)
    assert divergence == "Step 1 ran then, but was rejected today."


def test_a_small_models_repaired_code_is_what_plays(journal):
    run_id = record(journal, {"x": [1, 2]}, step("print(sum(x))"), traits=Traits(small=True))
    (ran,) = (each.data["code"] for each in journal.entries(run_id) if each.kind == "decided")
    assert "print" not in ran
    result, divergence = play(journal, run_id, {"x": [1, 2]})
    assert (result.steps[0].code, result.value, divergence) == (ran, 3, None)


def test_a_replayed_run_has_steps_but_no_replies(journal):
    agent, _ = scripted({}, step("y = 2"), answer("y * 2"))
    start, *events = agent.stream("q")
    for event in (start, Replaying(1.0), *events):
        if not isinstance(event, Replied | RequestSent):
            journal.write("c", event)
    result, divergence = play(journal, start.run_id, {})
    assert (result.value, divergence) == (4, None)


def test_the_step_that_a_crash_cut_off_is_left_out(journal):
    agent, _ = scripted({}, answer("y = 2"))
    for event in (events := list(agent.stream("q"))):
        journal.write("c", event)
        if isinstance(event, StepDecided):
            break
    result, _ = play(journal, events[0].run_id, {})
    assert (result.stop_reason, result.steps) == ("interrupted", ())


@pytest.mark.parametrize("text", [SECRET, "forgotten"])
def test_redacted_or_erased_code_never_runs(journal, text):
    run_id = record(journal, {}, answer(f"word = '{text}'"))
    journal.erase("forgotten")
    today = {"word": "mine"}
    assert "redacted or erased" in play(journal, run_id, today)[1]
    assert today["word"] == "mine"


def test_a_long_run_and_its_ending_are_played_in_full(journal):
    replies = [step(f"print({n})") for n in range(10)]
    run_id = record(journal, {}, *replies, ProviderError("It is down."), max_steps=20)
    result, divergence = play(journal, run_id, {})
    assert (len(result.steps), result.stop_reason, divergence) == (10, "provider_error", None)
    assert "It is down." in result.message
