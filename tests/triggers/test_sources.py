"""What makes a watch fire: variables, files, queues, iterators and servers."""

import asyncio
import json
import shutil
import socket
import subprocess
import threading

import pandas as pd
import pytest
import redis
import redis.asyncio
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from tests.support import answer, scripted, whole
from tests.triggers.helpers import PATIENCE, approved, filled, serve


def test_rebinding_fires_once_for_a_burst_and_the_watch_never_triggers_itself():
    agent, model, watch, _ = approved({"n": 48213}, "n", answer("n += 1\nn"))
    assert "48213" not in whole(model.requests[0])
    for agent.namespace["n"] in (10, 20, 30):
        pass
    serve(agent, lambda: watch.answered == 2)
    assert not watch.fire(None)
    del agent.namespace["n"]
    assert not watch.fire(None)
    assert (watch.result.value, watch.state) == (31, "watching")


def test_watches_may_feed_each_other_but_not_in_a_circle():
    agent, _ = scripted({"a": 1, "b": 0}, answer("a + 1"), answer("b + 1"))
    first, second = agent.watch("a", "Next", into="b"), agent.watch("b", "Back", into="a")
    agent.namespace["a"] = 10
    serve(agent, lambda: second.answered == 2)
    assert not first.fire(None)
    assert agent.namespace == {"a": 12, "b": 11}
    assert "started no firing" in first.message


def test_a_watch_that_fills_its_own_queue_pauses():
    agent, _ = scripted({"jobs": filled(1)}, answer("jobs.put(event)"))
    watch = agent.watch("jobs", "Do it again")
    assert (watch.state, watch.answered) == ("paused", 1)
    assert "its own queue" in watch.message


def test_a_file_is_read_again_when_it_is_written_replaced_or_comes_back(tmp_path):
    (path := tmp_path / "sales.csv").write_text("amount\n48213\n")
    reply = answer("int(pd.read_csv(event)['amount'].sum())")
    agent, model, watch, _ = approved({"pd": pd}, "sales.csv", reply)
    assert "'amount'" in whole(model.requests[0])
    assert "48213" not in whole(model.requests[0])
    for rows in (2, 3, 4):
        path.write_text("amount\n" + "1\n" * rows)
    serve(agent, lambda: watch.result.value == 4)
    path.unlink()
    assert not watch.fire(None)
    (other := tmp_path / "new").write_text("amount\n7\n")
    other.replace(path)
    serve(agent, lambda: watch.result.value == 7)
    assert (watch.answered, watch.asked) == (3, 1)


def test_a_file_changed_by_the_firing_does_not_fire_but_one_changed_beside_a_reader_does(tmp_path):
    (path := tmp_path / "log").write_text("a")
    _, _, writer, _ = approved({}, path, answer("event.write_text(event.read_text() + 'b')"))
    assert writer.resume() is None
    assert path.read_text() == "ab"
    writer.cancel()

    def meddle(event):
        if type(event).__name__ == "StepFinished" and path.read_text() == "ab":
            path.write_text("abc")

    agent, _, reader, _ = approved({}, path, answer("event.read_text()"), listen=meddle)
    serve(agent, lambda: reader.result.value == "abc")


def test_an_iterator_is_read_only_as_fast_as_it_is_answered_and_its_error_is_shown():
    def numbers():
        for number in range(1, 4):
            assert namespace["done"] == list(range(1, number))
            yield number
        raise ConnectionError("gone away")

    agent, _ = scripted(namespace := {"done": []}, answer("done.append(event)"))
    watch = agent.watch(numbers(), "Note it")
    agent.serve(timeout=PATIENCE)
    assert (namespace["done"], watch.state) == ([1, 2, 3], "ended")
    assert "ConnectionError: gone away" in watch.message


def test_a_read_that_is_under_way_goes_to_the_next_watch_or_is_kept():
    inbox = filled(1)
    items = iter(inbox.get, None)
    agent, _ = scripted({}, answer("event"), answer("-event"))
    first = agent.watch(items, "Echo")
    serve(agent, lambda: first.answered and first.order.source.is_reading)
    first.cancel()
    second = agent.watch(items, "Negate")
    assert agent.watches == [second]
    inbox.put(2)
    serve(agent, lambda: second.answered and second.order.source.is_reading)
    second.cancel()
    inbox.put(3)
    for thread in threading.enumerate():
        if thread.name == "cave_magic source":
            thread.join(1)
    assert (second.result.value, second.unanswered, agent.watches) == (-2, [3], [second])
    assert second.resume().value == -3
    assert agent.serve(timeout=PATIENCE)


def test_async_sources_and_approval_are_served_without_blocking_the_loop():
    async def ticks():
        for number in range(3):
            await asyncio.sleep(0)
            yield number

    async def approve(step):
        await asyncio.sleep(0)
        return True

    async def main():
        inbox = asyncio.Queue(maxsize=1)
        agent, _ = scripted({"got": []}, *[answer("got.append(event)")] * 2, approve=approve)
        ticking = agent.watch(ticks(), "Note it")
        agent.watch(inbox, "Note it")
        serving = asyncio.create_task(agent.aserve())
        for letter in "abc":
            await inbox.put(letter)
        await inbox.join()
        while ticking.state != "ended":
            await asyncio.sleep(0.01)
        serving.cancel()
        await asyncio.wait([serving])
        return agent.retrieve("got")

    got = asyncio.run(asyncio.wait_for(main(), PATIENCE))
    assert sorted(got, key=lambda each: isinstance(each, str)) == [0, 1, 2, "a", "b", "c"]


@pytest.fixture
def server(tmp_path):
    program = shutil.which("redis-server")
    assert program, "These tests need redis-server on PATH."
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        try:
            with redis.Redis("127.0.0.1", port, retry=Retry(ConstantBackoff(0.05), 600)) as first:
                assert first.info()["process_id"] == process.pid
            yield process, port
        finally:
            process.terminate()


def test_a_redis_channel_feeds_a_watch_until_the_server_goes(server):
    process, port = server
    client = redis.Redis("127.0.0.1", port, retry=Retry(ConstantBackoff(0), 0))
    channel = client.pubsub()
    channel.subscribe("orders")
    assert channel.get_message(timeout=PATIENCE)["type"] == "subscribe"
    for amount in range(1, 21):
        client.publish("orders", json.dumps({"amount": amount, "note": "HIJACK"}))
    reply = answer("import json\ntotal += json.loads(event['data'])['amount']\ntotal")
    agent, model = scripted({"total": 0}, reply, approve="safe")
    watch = agent.watch(channel.listen(), "Keep the total")
    serve(agent, lambda: watch.answered == 20)
    assert (agent.retrieve("total"), len(model.requests)) == (210, 1)
    assert "'amount': int" in whole(model.requests[0])
    assert "HIJACK" not in whole(model.requests[0])
    process.terminate()
    agent.serve(timeout=PATIENCE)
    assert "ConnectionError" in watch.message


def test_a_redis_list_is_read_by_an_async_generator_with_no_loop_running(server):
    async def jobs():
        async with redis.asyncio.Redis(host="127.0.0.1", port=server[1]) as client:
            while (job := (await client.blpop("jobs"))[1]) != b"end":
                yield int(job)

    redis.Redis("127.0.0.1", server[1]).rpush("jobs", 1, 2, 3, "end")
    agent, _ = scripted({"total": 0}, answer("total += event"))
    agent.watch(jobs(), "Keep the total")
    assert agent.serve(timeout=PATIENCE)
    assert agent.retrieve("total") == 6
