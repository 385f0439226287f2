"""What recent Pythons added, as it meets describing, judging, undoing and saving."""

import sys

import pytest

from tests.describe.helpers import described
from tests.effects.workspace import effects_of
from tests.store.checkpointing import load, save
from tests.support import answer, scripted, step, whole

DEFINITIONS = """
def rate(table: NotImported, by: str = "region") -> float:
    return 1.5
def first[T](values: list[T]) -> T:
    return values[0]
class Order:
    buyer: NotDefinedYet
    total: float
type Prices = list[float]
"""
newest = pytest.mark.applies(sys.version_info >= (3, 15))


def defined(source):
    exec(source, namespace := {"__name__": "__main__"})
    return namespace


def test_an_annotation_may_name_what_is_not_defined():
    namespace = defined(DEFINITIONS)
    assert "(table: NotImported, by: str='region') -> float" in described(namespace["rate"])
    assert "buyer" in described(namespace["Order"])
    agent, _ = scripted(namespace, answer("rate(None) + first([1])"))
    check = defined("def ok(variables: Later): return variables['_'] > 2")["ok"]
    assert agent.run("What is the rate?", check=check).value == 2.5


def test_definitions_with_such_annotations_are_saved():
    namespace = defined(DEFINITIONS)
    save(namespace)
    back = load(namespace=(live := {"NotImported": int}))
    assert not back.left_out
    live |= back.variables
    assert live["rate"].__annotations__ == {"table": int, "by": str, "return": float}
    assert live["first"]([4]) == 4 and live["Order"].__name__ == "Order"
    assert live["Prices"].__value__ == list[float]


def test_an_annotated_assignment_leaves_only_its_variable():
    agent, _ = scripted(namespace := {}, answer("limit: int = 3\nlimit"))
    assert agent.run("Set a limit").value == 3
    assert [name for name in namespace if name != "_"] == ["limit"]


@newest
def test_unpacking_in_a_comprehension_keeps_what_is_shared():
    namespace = defined("parts = [{'a': [1]}]")
    assert effects_of("{**part for part in parts}", namespace).safe
    for code in ("{**p for p in parts}['a'].append(2)", "[*p.values() for p in parts][0].pop()"):
        assert effects_of(code, namespace).mutates == {"parts"}


@newest
def test_a_frozendict_is_described_guarded_and_rolled_back():
    namespace = defined("config = frozendict(password='tr0ub4dor-x9', sizes=[1])")
    code = "config['sizes'].append(2)\nprint([*config.values()])\n1 / 0"
    agent, model = scripted(namespace, step(code), answer("config"))
    agent.run("What is in config?")
    assert namespace["config"]["sizes"] == [1]
    assert "sizes" in whole(model.requests[0]) and "tr0ub4dor" not in whole(model.requests[-1])
    assert "config" in save(namespace).left_out


@newest
def test_a_lazy_import_is_used_as_its_module():
    namespace = defined("lazy import statistics\nlazy import os\nlazy import os.path as paths")
    assert effects_of("statistics.mean([1, 3])", namespace).safe
    for code in ("os.remove('x')", "paths.os.remove('x')"):
        assert not effects_of(code, namespace).safe
    agent, _ = scripted(namespace, answer("statistics.mean([1, 3])"))
    assert agent.run("What is the mean?").value == 2
