import pandas as pd

from cave_magic import Agent, ScriptedModel
from tests.support import answer, whole

ASK = answer("helper.inject('t', orders)\nhelper.run('Total?').value")
KEY = "plum-kettle-4417-orbit"


def member(*replies, namespace=None, **settings):
    return Agent(namespace, model=ScriptedModel(*replies), **settings)


def orders():
    return pd.DataFrame({"city": ["Tromsø", "Bergen"], "total": [3, 4]})


def sent(agent):
    return "\n".join(map(whole, agent.model.requests))
