"""Short ways to script a model and read what it was sent."""

from cave_magic import Agent, ScriptedModel
from cave_magic.events import Notice


def step(code):
    return f"```python\n{code}\n```"


def answer(code):
    return f"```python answer\n{code}\n```"


def scripted(namespace, *replies, traits=None, **settings):
    model = ScriptedModel(*replies, traits=traits)
    return Agent(namespace, **{"model": model, "approve": "all", **settings}), model


def call(code):
    return step(f"import cave_magic\ncave_magic.{code}")


def notices(agent, question, **options):
    events = []
    agent.run(question, listen=events.append, **options)
    return "\n".join(event.text for event in events if isinstance(event, Notice))


def whole(request):
    return "\n".join([request.system, *(message.text for message in request.messages)])


def last_turn(model):
    return model.requests[-1].messages[-1].text


def extends(request, earlier):
    return (
        request.system == earlier.system
        and request.messages[: len(earlier.messages)] == earlier.messages
    )


class Somebody:
    """A person who gives the decisions in turn, and remembers what they were shown."""

    def __init__(self, *decisions):
        self.decisions = list(decisions)
        self.shown = []

    def decide(self, step):
        self.shown.append(step)
        decision = self.decisions.pop(0)
        if isinstance(decision, BaseException):
            raise decision
        return decision

    def confirm(self, question):
        return False
