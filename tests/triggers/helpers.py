import queue

from cave_magic import Decision
from tests.support import Somebody, answer, scripted

PATIENCE = 60
YES = Decision("approve")
ADD = answer("total += event['amount']\ntotal")


def filled(*items):
    inbox = queue.Queue()
    for item in items:
        inbox.put(item)
    return inbox


def orders(*amounts):
    return filled(*({"amount": amount} for amount in amounts))


def serve(agent, until):
    assert agent.serve(until=until, timeout=PATIENCE), agent.watches


def approved(namespace, source, *replies, **options):
    """A watch whose first step a person approves, and which then has nobody."""
    agent, model = scripted(namespace, *replies, approve="ask")
    watch = agent.watch(source, "Add it up", start=False, **options)
    watch.resume(person=(person := Somebody(*[YES] * len(replies))))
    return agent, model, watch, person
