import pytest

from tests.effects.workspace import effects_of, notebook

TEAM = """
import copy, operator
import pandas as pd
from cave_magic import Agent, Result
from cave_magic.protocols import Teammate

class Helper(Teammate):
    def __init__(self):
        self.log = []
    def run(self, question):
        self.log.append(open(question))
    def undo(self):
        pass

df, items = pd.DataFrame({"a": [1], "q": ["why"]}), [1]
helper = Helper()
team, desks, ask, back = [Helper(), Helper()], {"tax": Helper()}, helper.run, helper.undo
earlier = Result("answered", df)
"""


@pytest.fixture(scope="module")
def namespace():
    return notebook(TEAM)


@pytest.mark.parametrize(
    "step",
    [
        "helper.inject('orders', df); helper.run('total?', max_steps=3); helper.retrieve('t')",
        "print(helper, helper.run('total?').value.sum())",
        "r = helper.run('a'); said = r.text; said += r.stop_reason; print(r, said)",
        "t = helper.retrieve('t').groupby('a').sum().reset_index(); t.head()",
        "t = helper.retrieve('t').copy(); t['b'] = 1",
        "[member.run('a').value for member in team]",
        "for name, desk in desks.items():\n    desk.inject('x', items); desk.run(name)",
        "desks['tax'].inject('x', helper.retrieve('x'))",
        "list(map(helper.run, df.q)); ask('b').value",
        "print(earlier, earlier.value.a.sum(), earlier.text)",
    ],
)
def test_working_with_a_teammate_is_safe_and_changes_nothing(step, namespace):
    effects = effects_of(step, namespace)
    assert effects.safe, effects
    assert not effects.mutates


@pytest.mark.parametrize(
    "step",
    [
        "helper.retrieve('x').append(1)",
        "helper.run('a').value['b'] = 1",
        "helper.run('a').value.dropna(inplace=True)",
        "for r in map(helper.run, ['a']):\n    r.value.clear()",
        "helper.run('make x'); x.append(1)",
    ],
)
def test_what_comes_back_may_be_any_variable(step, namespace):
    effects = effects_of(step, namespace)
    assert effects.mutates >= {"df", "items"}
    assert effects.writes_through >= {"df", "items"}
    assert "helper" not in effects.mutates
    assert effects.irreversible == ("changes a value in helper",)


@pytest.mark.parametrize(
    "step",
    [
        "helper.undo()",
        "back()",
        "helper.log",
        "team[0]._workspace",
        "helper.settings.approve = 'all'",
        "helper.settings = None",
        "getattr(helper, 'namespace')",
        "operator.attrgetter('settings')(helper).approve = 'all'",
        "helper.run('a', model='elsewhere:large')",
        "helper.run('a', **earlier.value)",
        "helper.retrieve('f')()",
        "helper.retrieve('t').to_csv('t.csv')",
        "helper.retrieve('lazy').collect()",
        "Helper()",
        "Agent()",
        "type(helper)()",
    ],
)
def test_nothing_else_about_a_teammate_is_safe(step, namespace):
    effects = effects_of(step, namespace)
    assert not effects.safe
    assert all(outside.source != "open(question) in run" for outside in effects.outside)
