"""Runs for the journal's tests, and child processes to write them from."""

import os
import signal
import sqlite3
import traceback
import uuid
from contextlib import closing

from cave_magic.events import Observed, Replied, RequestSent, Result, RunFinished, RunStarted
from cave_magic.messages import Message, Request, Usage
from cave_magic.store.journal import Journal
from cave_magic.transcript import RunRecord

SECRET = "hunter2-hunter2"
USAGE = Usage(1, 100, 10, 20, 0.25)


def hide(text):
    return text.replace(SECRET, "[redacted]")


def opened(folder, project="here", days=90):
    return Journal(folder, project=project, redact=hide, days=lambda: days)


def ask(journal, question, *, conversation="c", request=None, run_id=None, model="m", usage=USAGE):
    """Writes a run of six entries, and gives its record."""
    run_id = run_id or uuid.uuid4().hex
    for event in (
        RunStarted(run_id, question, model, "this machine", "values"),
        RequestSent(request or Request("system", (Message("user", question),))),
        Replied("reply", "", "reply", usage),
        Observed("seen"),
        RunFinished(Result("answered", usage=usage)),
    ):
        journal.write(conversation, event)
    turns = (("assistant", "reply"), ("user", "seen"))
    record = RunRecord(run_id, 1.0, question, model, "values", "answered", turns=turns, usage=usage)
    journal.finish(conversation, record)
    return record


def journaled(journal, agent, question, **options):
    """Runs a real agent into the journal, and gives the run's id."""
    events = list(agent.stream(question, **options))
    for event in events:
        journal.write("c", event)
    start, result = events[0], events[-1].result
    chosen = {"scope": options.get("only"), "into": options.get("into")}
    head = start.run_id, 1.0, question, start.model, start.privacy, result.stop_reason
    journal.finish("c", RunRecord(*head, **chosen))
    return start.run_id


def tamper(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def fork(work):
    if pid := os.fork():
        return pid
    status = 1
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(120)
        work()
        status = 0
    except BaseException:
        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(status)


def succeeds(pid):
    return os.waitpid(pid, 0)[1] == 0
