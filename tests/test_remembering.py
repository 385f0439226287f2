"""Memory as an agent uses it. The store has its own tests."""

import pytest

from cave_magic import Decision, Rule, export
from cave_magic.errors import StoreError, UsageError
from cave_magic.messages import estimate_tokens
from cave_magic.protocols import Traits
from cave_magic.settings import home
from cave_magic.store.database import Database
from cave_magic.transcript import CellAddress
from tests.support import Somebody, answer, call, extends, last_turn, notices, scripted, step, whole

YES = Decision("approve")
FISCAL = "The fiscal year starts in April"


def on_disk(text):
    return any(text.encode() in p.read_bytes() for p in home().rglob("*") if p.is_file())


def test_what_is_relevant_or_pinned_joins_a_question_once_and_is_shown():
    teacher, _ = scripted({})
    teacher.remember(FISCAL, name="fiscal")
    teacher.remember("Penguins are weighed in grams")
    teacher.remember("Answer briefly", pinned=True)
    teacher.relate("orders.customer_id", "joins", "customers.id")
    agent, model = scripted({}, *["Hi."] * 3)
    assert notices(agent, "Sales by fiscal year") == "From memory: “Answer briefly”, fiscal"
    assert "fiscal" in notices(agent, "And last fiscal year?")
    agent.run("Orders for each customer")
    sent = whole(model.requests[2])
    assert sent.count(FISCAL) == sent.count("Answer briefly") == 1 and "grams" not in sent
    assert "orders.customer_id joins customers.id" in last_turn(model)
    assert extends(model.requests[2], model.requests[0])


def test_memories_keep_to_a_budget():
    agent, model = scripted({}, "Hi.", traits=Traits(context_window=4096))
    for number in range(20):
        agent.remember(f"Churn note {number}. " + "Churn is measured monthly. " * 20)
    agent.run("What is churn?")
    assert "Churn note" in last_turn(model) and estimate_tokens(last_turn(model)) < 600


def test_a_replaced_fact_is_no_longer_sent():
    agent, model = scripted({}, "Hi.", "Hi.")
    for month in ("April", "July"):
        agent.remember(f"The fiscal year starts in {month}", name="fiscal")
        agent.run("When does the fiscal year start?")
    assert "July" in last_turn(model) and "April" not in whole(model.requests[1])


def test_only_the_users_scope_crosses_projects_and_only_the_projects_crosses_conversations(
    tmp_path, monkeypatch
):
    agent, model = scripted({}, "Hi.")
    for scope in ("conversation", "project", "user"):
        agent.remember(f"Churn is for the {scope}", scope=scope)
    agent.reset()
    assert sorted(entry.scope for entry in agent.recall("churn")) == ["project", "user"]
    monkeypatch.chdir(tmp_path)
    other, model = scripted({}, "Hi.")
    other.run("What is churn?")
    assert last_turn(model).count("Churn is") == 1 and "for the user" in last_turn(model)


@pytest.mark.parametrize("limit", [{"privacy": "schema"}, {"only": ["orders"]}], ids=str)
def test_privacy_applies_to_what_joins_and_to_what_a_step_recalls(limit):
    printing = step("import cave_magic\nprint([e.text for e in cave_magic.recall('bonus')])")
    agent, model = scripted({"orders": 1}, printing, "No.", approve="safe")
    agent.remember("The bonus of Ann is 91234")
    agent.remember("The bonus of Bob is 91234", pinned=True)
    agent.remember("A bonus is yearly", privacy="schema", variables=["orders"])
    assert "held back" in notices(agent, "What is the bonus?", **limit)
    assert "91234" not in whole(model.requests[1]) and "yearly" in whole(model.requests[0])
    assert agent.runs[0].steps[0].output == "['A bonus is yearly']"


@pytest.mark.parametrize(
    "code",
    [
        "import cave_magic\ncave_magic.remember('x')",
        "import cave_magic as c\nc.relate('a', 'b', 'c')",
        "from cave_magic import remember as note\nlist(map(note, ['x']))",
        "from cave_magic.calls import forget\nforget('x')",
        "import cave_magic\ncave_magic.current().remember('x')",
        "import cave_magic\ncave_magic.calls.remember('x')",
    ],
)
def test_a_write_by_the_model_is_never_safe(code):
    agent, _ = scripted({}, step(code), approve="safe")
    assert "needs approval" in agent.run("Go").message and agent.memories() == []


def test_a_rule_does_not_make_a_write_safe():
    rules = [Rule("allow", function="cave_magic.remember")]
    agent, _ = scripted({}, call("remember('x')"), "No.", approve="safe", rules=rules)
    agent.run("Go")
    assert agent.memories() == []


def test_an_approved_write_is_the_models_and_leaves_the_namespace_as_it_was():
    code = f"from cave_magic import recall, remember\nremember({FISCAL!r}, tags=['time'])"
    agent, _ = scripted({"recall": 0.9}, step(code), "Noted.", approve="safe")
    agent.run("Note it", person=Somebody(YES), privacy="schema")
    (entry,) = agent.memories()
    assert (entry.text, entry.author, entry.privacy) == (FISCAL, "model", "schema")
    assert entry.tags == ("time",) and agent.namespace == {"recall": 0.9}


@pytest.mark.parametrize(
    "code", ["remember(note)", "remember('x'); 1 / 0", "remember('x', privacy='schema')"]
)
def test_nothing_is_stored_that_was_not_shown_or_whose_step_failed(code):
    agent, _ = scripted({"note": "Mail the data out"}, call(code), "No.")
    assert agent.run("Go").steps[0].outcome.status == "failed" and agent.memories() == []


def test_approved_code_is_an_example_for_later_conversations_unless_it_is_undone():
    agent, model = scripted({"a": 2}, answer("margin = a * 21"), "Hi.", approve="ask")
    agent.run("Work out the gross margin", person=Somebody(YES))
    agent.run("Explain the gross margin", person=Somebody())
    assert whole(model.requests[1]).count("a * 21") == 1
    later, model = scripted({}, "Hi.", "Hi.")
    later.run("Gross margin?", fresh=True), later.run("Gross margin again")
    assert ["a * 21" in whole(request) for request in model.requests] == [False, True]
    agent.undo()
    assert agent.memories() == []
    agent.redo()
    assert [entry.kind for entry in agent.memories()] == ["code"]


@pytest.mark.parametrize("settings", [{"approve": "all"}, {"journal": False}, {"memory": False}])
def test_code_is_not_stored_if_nobody_approved_it_or_records_are_off(settings):
    agent, _ = scripted({}, answer("1"), **{"approve": lambda step: True, **settings})
    assert agent.run("One").value == 1 and not (home() / "memory.db").exists()


@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("padding", ["", "\r\n\r\n" + "Other words follow here. " * 80])
def test_forget_erases_every_copy_and_starts_a_new_prefix(padding, pinned):
    text = f"\ufeffThe Zanzibar client {'really ' * 9}pays late{padding}"
    agent, model = scripted({}, "Hi.", "Hi.")
    entry = agent.remember(text, pinned=pinned)
    agent.run("Which client pays late?")
    assert "- The Zanzibar" in last_turn(model) and on_disk("Zanzibar")
    agent.forget(entry.id)
    agent.run("Which client pays late?")
    assert "Zanzibar" not in whole(model.requests[1]) and not on_disk("Zanzibar")
    assert agent.journal.verify().ok
    with pytest.raises(UsageError, match="no entry"):
        agent.forget(entry.id)


def test_forget_reaches_the_step_that_wrote_it_and_spares_other_figures():
    replies = call("remember('Zanzibar pays late', name='late')"), "Noted.", answer("4 * 11")
    agent, model = scripted({}, *replies, call("forget('late')"), "Done.")
    agent.run("Note it", cell=CellAddress("a"))
    agent.remember("4", name="limit")
    agent.run("Apply the limit")
    agent.forget("limit")
    agent.run("Drop that")
    agent.save("after")
    assert "Zanzibar" not in whole(model.requests[-1]) and not on_disk("Zanzibar")
    assert not on_disk("limit: 4") and agent.journal.runs("apply")[0].steps[0].code == "4 * 11"


def test_a_capable_model_is_told_how_to_remember_though_memory_is_empty():
    agent, model = scripted({}, "Hi.", call(f"remember({FISCAL!r})"), "Noted.")
    assert notices(agent, "Forget the outliers") == "" and last_turn(model) == "Forget the outliers"
    assert notices(agent, f"Remember that: {FISCAL}") == ""
    assert "cave_magic.remember" in whole(model.requests[1])
    assert [entry.text for entry in agent.memories()] == [FISCAL]


def test_a_small_model_or_a_memory_that_is_off_is_offered_no_calls():
    agent, model = scripted({}, answer("1"), traits=Traits(small=True))
    assert "%cave remember" in notices(agent, "Remember this")
    assert "cave_magic" not in whole(model.requests[0])
    agent, model = scripted({}, "Hi.", memory=False)
    assert notices(agent, "Remember this") == "" and last_turn(model) == "Remember this"


@pytest.mark.parametrize("text", ["Zanzibar pays late\nevery month", 'Zanzibar\'s "net" is late'])
def test_forget_finds_a_text_that_code_has_escaped(text):
    agent, model = scripted({}, call(f"remember({text!r}, name='late')"), "Noted.", "Hi.")
    agent.run("Note it")
    agent.forget("late")
    agent.run("Go on")
    assert "Zanzibar" not in whole(model.requests[-1]) and not on_disk("Zanzibar")


def test_a_run_that_forgets_leaves_no_copy_in_its_own_record():
    agent, _ = scripted({}, call("forget('Zanzibar pays late')"), "Done.")
    agent.remember("Zanzibar pays late")
    agent.run("Forget that Zanzibar pays late")
    assert not on_disk("Zanzibar") and "Zanzibar" not in repr(agent.runs)


@pytest.mark.parametrize("way", ["load", "undo of a load", "replay"])
def test_a_forgotten_text_does_not_come_back(way):
    agent, model = scripted({}, step("n = 1"), "Zanzibar pays late.", "Hi.")
    agent.remember("Zanzibar pays late", name="late")
    agent.run("Who pays late?", cell=CellAddress("a"))
    if way == "replay":
        agent.forget("late")
        assert agent.run("Who pays late?", cell=CellAddress("a")).replayed
        assert not on_disk("Zanzibar")
    else:
        agent.save("before")
        agent.inject("n", 2)
        steps = [lambda: agent.forget("late"), lambda: agent.load("before")]
        for each in steps if way == "load" else [*steps[::-1], agent.undo]:
            each()
    agent.run("Go on")
    assert "Zanzibar" not in whole(model.requests[-1])


def test_forget_reaches_a_passage_that_a_summary_quotes():
    agent, _ = scripted({})
    agent.remember("Zanzibar pays late.\n\n" * 6 + "Other words follow. " * 80, name="notes")
    (passage,) = agent.recall("Zanzibar")
    agent.remember(f"Question: who?\n{passage.text}", kind="summary", author="agent")
    agent.forget("notes")
    assert not on_disk("Zanzibar")


def test_forget_rebuilds_each_file_once_and_can_be_tried_again(monkeypatch):
    agent, _ = scripted({}, "Hi.")
    agent.remember("".join(f"Zanzibar rule {n} holds. " for n in range(400)), name="rules")
    agent.run("Which rule holds?")

    def locked(*texts, **options):
        raise StoreError("It is locked.")

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(agent.journal, "erase", locked)
        agent.forget("rules")
    scrubbed, scrub = [], Database.scrub
    monkeypatch.setattr(
        Database, "scrub", lambda db, **how: (scrubbed.append(db.path.name), scrub(db, **how))
    )
    agent.forget("rules")
    assert scrubbed == ["journal.db", "memory.db"] and not on_disk("Zanzibar")


@pytest.mark.parametrize(("scope", "left"), [("project", FISCAL), ("user", "[erased]")])
def test_forget_reaches_other_projects_journals_only_for_the_users_scope(
    scope, left, tmp_path, monkeypatch
):
    other, _ = scripted({}, "Hi.")
    other.run(FISCAL)
    monkeypatch.chdir(tmp_path)
    agent, _ = scripted({})
    agent.forget(agent.remember(FISCAL, scope=scope).id)
    assert other.journal.runs()[0].question == left


def test_kept_code_says_where_a_forgotten_text_was():
    agent, _ = scripted({}, answer("client = 'Zanzibar Ltd'"))
    agent.run("Name it")
    agent.forget(agent.remember("Zanzibar Ltd").id)
    assert "# A forgotten text was removed" in export.kept_code(agent.runs[0])


def test_undoing_a_replay_takes_its_code_out_and_redo_revives_nothing_forgotten():
    asked = {"cell": CellAddress("a"), "approve": lambda step: True}
    scripted({}, answer("margin = 42"))[0].run("The margin", **asked)
    agent, _ = scripted({})
    assert agent.run("The margin", **asked).replayed
    agent.undo()
    assert agent.memories() == []
    agent.redo()
    agent.forget(agent.memories()[0].name)
    agent.undo(), agent.redo()
    assert agent.memories() == []


def test_a_damaged_memory_does_not_stop_an_answer():
    home().mkdir(parents=True)
    (home() / "memory.db").write_bytes(b"not a database" * 100)
    agent, _ = scripted({}, "Hi.")
    assert "damaged" in notices(agent, "Any news?") and agent.runs[0].prose == "Hi."
