import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from cave_magic.errors import StoreError, UsageError
from cave_magic.events import Notice, Progress, RequestSent, RunStarted, StepFinished, TextDelta
from cave_magic.messages import Image, Message, Request, Usage
from cave_magic.steps import Decision, Outcome, Step
from cave_magic.store.journal import Journal, playback
from tests.store.journaling import SECRET, USAGE, ask, journaled, opened, stored_bytes, tamper
from tests.support import Somebody, answer, scripted, step

DAY = 86_400


@pytest.fixture
def journal(tmp_path):
    journal = opened(tmp_path)
    yield journal
    journal.close()


def requests_of(journal, run_id):
    return [entry.request for entry in journal.entries(run_id) if entry.request]


def conversation(length):
    messages = ()
    for n in range(length):
        messages += (Message("user", f"question {n} " * 40),)
        yield Request("system " * 200, messages, "c")
        messages += (Message("assistant", f"reply {n} " * 40),)


def test_an_unused_journal_is_empty_and_makes_no_file(journal, tmp_path):
    journal.write("c", TextDelta("a"))
    journal.write("c", Progress("download"))
    assert (journal.runs(), journal.last_conversation("c"), journal.usage()) == ([], [], Usage())
    assert journal.verify().ok
    assert journal.erase("text") == 0
    assert not list(tmp_path.iterdir())


def test_a_real_run_is_kept_whole_and_redacted(journal, tmp_path):
    agent, model = scripted({}, step("x ="), step("x = 1"), answer("x = 2"), approve="ask")
    edit = f"x = 3; print('{SECRET}'); 'unseen'.upper() and x"
    person = Somebody(Decision("reject", reason=f"not {SECRET}"), Decision("approve", edit))
    run_id = journaled(journal, agent, f"Set x, with {SECRET}", person=person)
    entries = journal.entries(run_id[:6])
    assert " ".join(entry.kind for entry in entries) == (
        "started request replied withheld observed request replied proposed decided observed "
        "request replied proposed proposed decided ran observed finished record"
    )
    last = {entry.kind: entry.data for entry in entries}
    assert last["decided"]["edited"]
    assert last["ran"]["output"] == "[redacted]\n"
    assert [change["name"] for change in last["ran"]["changes"]] == ["x"]
    assert last["finished"]["usage"]["calls"] == len(model.requests)
    assert SECRET.encode() not in stored_bytes(tmp_path)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_a_secret_that_a_step_makes_and_prints_is_not_stored():
    agent, _ = scripted({}, answer("api_key = '-'.join(['zq81', 'mmkdhe7721x'])\nprint(api_key)"))
    run = agent.run("Log in")
    assert "zq81-mmkdhe7721x" in run.text
    entries = agent.journal.entries(agent.journal.runs()[0].id)
    assert [entry.kind for entry in entries if "zq81-mmkdhe7721x" in str(entry.data)] == []


def test_values_and_image_bytes_are_not_stored(journal, tmp_path):
    image = Image("image/png", "PIXELS")
    journal.write("c", RunStarted("r", "q", "m", "this machine", "values"))
    journal.write("c", RequestSent(Request("s", (Message("user", "q", (image,)),))))
    outcome = Outcome("ok", value="OBJECT", images=(image,))
    journal.write("c", StepFinished(Step("s", 1, "x", outcome=outcome)))
    assert requests_of(journal, "r")[0].messages[0].images == (Image("image/png", ""),)
    assert not any(word in stored_bytes(tmp_path) for word in (b"PIXELS", b"OBJECT"))


def test_requests_are_rebuilt_exactly(journal):
    *sent, last = conversation(6)
    sent += [
        replace(last, grammar="root", max_tokens=9),
        replace(last, system="other", messages=last.messages[4:]),
        replace(last, messages=(Message("user", "\0\ud800 温度"), *last.messages[::-1] * 2)),
        last,
    ]
    runs = [ask(journal, "q", request=request) for request in sent]
    assert [requests_of(journal, run.id)[0] for run in runs] == sent
    assert journal.verify().ok


@pytest.mark.parametrize("changing_system", [False, True])
def test_size_is_linear(tmp_path, changing_system):
    def size(length):
        journal = opened(tmp_path / str(length))
        for n, request in enumerate(conversation(length)):
            first = Message("user", str(n))
            other = replace(request, system=str(n), messages=(first, *request.messages))
            ask(journal, "q", request=other if changing_system else request)
        journal.close()
        return journal.path.stat().st_size

    assert size(120) < 2.1 * size(60)


def test_listing_and_projects(journal, tmp_path):
    first, other, last = ask(journal, "a"), ask(opened(tmp_path, "there"), "b"), ask(journal, "c")
    assert journal.runs() == [last, first]
    assert journal.runs(limit=2, all_projects=True) == [last, other]
    assert journal.usage() == USAGE + USAGE
    assert journal.usage(all_projects=True).cost == 0.75
    ask(journal, "d", model="unpriced", usage=Usage(1, cost=None))
    assert journal.usage().cost is None
    assert journal.usage_by_model()["m"].cost == 0.5


@pytest.mark.parametrize(
    "search", ["GRÖSSE", "温度", "100%", '"a" OR', "o'k", "a_b", "c:\\d", "(x*", "größe 100"]
)
def test_search_text_stays_text(journal, search):
    wanted = ask(journal, 'Größe 平均温度 100% "a" OR o\'k a_b C:\\d (x*')
    ask(journal, "100 a axb x")
    assert journal.runs(search) == [wanted]
    assert journal.runs("stop_reason") == []


def test_undo_and_redo_mark_a_run(journal):
    run = ask(journal, "q")
    for kind, undone in [("undo", True), ("keep", True), ("redo", False)]:
        journal.note("c", kind, SECRET, run.id)
        assert journal.runs()[0].undone is undone
    assert journal.entries(run.id)[-1].data == {"text": "[redacted]"}


def test_a_prefix_must_name_one_run(journal):
    ask(journal, "q", run_id="ab1")
    ask(journal, "q", run_id="ab2")
    with pytest.raises(UsageError, match="More than one"):
        journal.entries("ab")
    for prefix in ("", "%", "a_1", "\ud800"):
        with pytest.raises(UsageError, match="no run"):
            journal.entries(prefix)


def test_the_last_conversation_includes_a_run_that_was_cut_off(journal, tmp_path):
    ask(journal, "older", conversation="a")
    done = ask(journal, "done", conversation="b")
    agent, _ = scripted({}, step("x = 1"), step("y = 2"))
    events = list(agent.stream("cut off"))
    for event in events[: max(n for n, e in enumerate(events) if isinstance(e, StepFinished))]:
        journal.write("b", event)
    ask(opened(tmp_path, "there"), "elsewhere", conversation="d")
    ask(journal, "now", conversation="c")
    first, cut = journal.last_conversation(excluding="c")
    assert first == done
    assert (cut.question, cut.stop_reason, cut.variables) == ("cut off", "interrupted", ("x",))
    assert [(s.code, s.status) for s in cut.steps] == [("x = 1", "ok"), ("y = 2", "interrupted")]
    assert journal.usage().calls == 5


COPY = "SELECT {}, time, project, conversation, run, kind, base, body, salt, digest, link, seal"
SWAP = "UPDATE entries SET id = 99 WHERE id = 3; UPDATE entries SET id = 3 WHERE id = 4;"


@pytest.mark.parametrize(
    ("script", "entry", "word"),
    [
        *(
            (f"UPDATE entries SET {column} = {value} WHERE id IN (4, 9)", 4, "altered")
            for column in ("time", "project", "conversation", "run", "kind", "base", "body", "seal")
            for value in ("7", "CAST(x'31ff' AS TEXT)")
        ),
        ("UPDATE entries SET digest = 1 WHERE id = 4", 4, "replaced"),
        ("DELETE FROM entries WHERE id = 5", 5, "removed"),
        ("DELETE FROM entries WHERE id < 7", 1, "removed"),
        ("DELETE FROM entries WHERE id > 6", 7, "all that followed"),
        ("DELETE FROM entries", 1, "removed"),
        (SWAP + "UPDATE entries SET id = 4 WHERE id = 99", 3, "moved"),
        (f"INSERT INTO entries {COPY.format(13)} FROM entries WHERE id = 12", 13, "forged"),
    ],
)
def test_verify_names_the_first_wrong_entry(journal, script, entry, word):
    ask(journal, "a")
    ask(journal, "b")
    assert (journal.verify().ok, journal.verify().entries) == (True, 12)
    tamper(journal.path, script)
    found = journal.verify()
    assert (found.ok, found.entry) == (False, entry)
    assert word in str(found)


def test_later_writes_do_not_hide_a_cut(journal):
    ask(journal, "a")
    tamper(journal.path, "DELETE FROM entries WHERE id > 3")
    ask(journal, "b")
    assert journal.verify().entry == 4
    tamper(
        journal.path,
        "DELETE FROM entries WHERE id > 3;"
        "UPDATE ends SET last = 3, link = (SELECT link FROM entries WHERE id = 3)",
    )
    with pytest.raises(StoreError, match="cut from an end"):
        ask(journal, "c")
    assert not journal.verify().ok


def test_a_lost_key_is_not_replaced(journal, tmp_path):
    run = ask(journal, "a")
    (tmp_path / "journal.key").unlink()
    assert "missing" in journal.verify().problem
    with pytest.raises(StoreError, match="missing"):
        ask(opened(tmp_path), "b")
    assert not (tmp_path / "journal.key").exists()
    assert journal.runs() == [run]


def test_faults_are_store_errors(journal, tmp_path):
    ask(journal, "a")
    tamper(journal.path, "UPDATE entries SET body = '{' WHERE id = 6")
    with pytest.raises(StoreError, match="Entry 6"):
        journal.runs()
    with pytest.raises(StoreError, match="ZeroDivisionError"):
        Journal(tmp_path, project="", redact=lambda _: 1 / 0, days=float).write("c", Notice("n"))


def test_erasure_removes_every_copy_and_keeps_the_chain(journal, tmp_path):
    other = opened(tmp_path, "there")
    name = 'Zoë "Quill"\nVantongeren'
    for n in range(40):
        run = ask(other, f"{'padding ' * n * 20}{name}, {name.upper()}, {name!r} ok")
    assert journal.erase(name) == 120
    assert b"vantongeren" not in stored_bytes(tmp_path).lower()
    assert other.runs("vantongeren") == []
    assert requests_of(other, run.id)[0].messages[0].text.endswith("[erased], '[erased]' ok")
    assert (journal.verify().ok, journal.verify().erased) == (True, 120)
    tamper(journal.path, "UPDATE entries SET body = replace(body, 'ok', 'no') WHERE id = 7")
    assert journal.verify().entry == 7


def test_erasure_spares_fixed_words_and_does_not_excuse_tampering(journal):
    run = ask(journal, "user answered")
    journal.erase("user")
    tamper(journal.path, "UPDATE entries SET time = 5 WHERE id = 2")
    journal.erase("answered")
    assert journal.runs() == [replace(run, question="[erased] [erased]")]
    assert journal.verify().entry == 2


def test_old_entries_expire_and_later_requests_still_rebuild(journal, tmp_path, monkeypatch):
    now, sent, runs = time.time(), list(conversation(4)), []
    for day, request in zip((0, 1, 80, 95), sent, strict=True):
        monkeypatch.setattr(time, "time", lambda day=day: now + day * DAY)
        runs.append(ask(journal, f"on day {day}.", request=request))
    assert journal.runs() == [runs[3], runs[2]]
    assert [requests_of(journal, run.id)[0] for run in runs[2:]] == sent[2:]
    assert (journal.verify().ok, journal.verify().expired) == (True, 12)
    assert b"on day 1." not in stored_bytes(tmp_path)


def test_a_request_whose_base_another_kernel_expired(journal, tmp_path):
    first, second = conversation(2)
    ask(journal, "a", request=first)
    ask(opened(tmp_path, days=0), "b")
    assert journal.runs(all_projects=True) == []
    assert requests_of(journal, ask(journal, "c", request=second).id) == [second]
    assert journal.verify().ok


def test_backdating_does_not_get_an_entry_removed(journal):
    ask(journal, "a")
    tamper(journal.path, "UPDATE entries SET time = 1 WHERE id < 4")
    ask(journal, "b")
    assert journal.verify().entry == 1


def test_version_1_is_still_read(tmp_path):
    """The fixture is never regenerated: it stands for the journals that users already have."""
    folder = shutil.copytree(Path(__file__).parent / "fixtures" / "journal_v1", tmp_path / "v1")
    journal = opened(folder, days=float("inf"))
    second, first = journal.runs()
    assert (first.question, first.undone) == ("Total for [erased]", True)
    assert requests_of(journal, second.id)[0].messages[-1].text.endswith("Double it")
    played = playback(journal, first.id)
    agent, _ = scripted({"prices": [1, 2]})
    result = agent.run(played.question, model=played.model, listen=played.listen, **played.options)
    assert (result.value, played.divergence) == (3, None)
    ask(journal, "today")
    assert journal.verify().ok


def test_a_request_builds_on_a_bounded_number_of_earlier_prefixes(journal, monkeypatch):
    monkeypatch.setattr("cave_magic.store.journal.journal._LINEAGE", 3)
    growing = list(conversation(6))
    sent = growing + [Request("s", (Message("user", f"new {n}"),)) for n in range(6)]
    runs = [ask(journal, "q", request=request) for request in sent]
    assert [requests_of(journal, run.id)[0] for run in runs] == sent and journal.verify().ok
    with closing(sqlite3.connect(journal.path)) as raw:
        bases = raw.execute("SELECT base FROM entries WHERE kind = 'request' ORDER BY id")
        assert [n for n, (base,) in enumerate(bases) if not base] == [0, 6, 10]
