import os
import random
import signal
import time

import pytest

from tests.store.journaling import ask, fork, opened, succeeds

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def test_eight_kernels_write_at_once(tmp_path):
    def write(name):
        journal = opened(tmp_path)
        for n in range(25):
            ask(journal, f"{name} {n}", conversation=name)

    children = [fork(lambda name=name: write(name)) for name in "abcdefgh"]
    assert [succeeds(child) for child in children] == [True] * 8
    journal = opened(tmp_path)
    runs = journal.runs(limit=1000)
    assert len({run.question for run in runs}) == 200
    assert all(journal.entries(r.id)[1].request.messages[0].text == r.question for r in runs)
    assert (journal.verify().ok, journal.verify().entries) == (True, 1200)


def test_what_was_acknowledged_survives_100_kills(tmp_path):
    chance, acknowledged = random.Random(0), {}

    def write(folder, pipe):
        journal = opened(folder)
        os.write(pipe, b" ")
        while True:
            os.write(pipe, f"{ask(journal, 'q' * 3000).id} ".encode())

    for kill in range(100):
        folder = tmp_path / str(kill // 10)  # So that some kills land during creation.
        reader, writer = os.pipe()
        child = fork(lambda folder=folder, writer=writer: write(folder, writer))
        os.close(writer)
        with open(reader, "rb") as pipe:
            heard = pipe.read(34 if kill % 2 else 1)
            time.sleep(chance.uniform(0, 0.005))
            os.kill(child, signal.SIGKILL)
            assert os.WTERMSIG(os.waitpid(child, 0)[1]) == signal.SIGKILL
            acknowledged.setdefault(folder, set()).update((heard + pipe.read()).decode().split())
        journal = opened(folder)
        kept = {run.id for run in journal.runs(limit=10_000) if run.stop_reason == "answered"}
        assert kept >= acknowledged[folder]
        assert journal.verify().ok
        journal.close()
    assert sum(map(len, acknowledged.values())) >= 50
