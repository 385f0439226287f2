"""Model-labelled steps on each engine, as `what it must be found to do: code`."""

import ast
from pathlib import Path

from cave_magic.runtime.effects import analyse


def labelled(name):
    lines = Path(__file__).with_name(f"{name}.txt").read_text("utf-8").splitlines()
    return [tuple(line.replace("⏎", "\n").split(": ", 1)) for line in lines]


def findings(code, namespace):
    effects = analyse(ast.parse(code), namespace)
    found = {each.kind for each in effects.outside}
    found |= {name for name in ("collects", "unknown") if getattr(effects, name)}
    return {"safe"} if effects.safe else found


def check(label, code, namespace):
    """A safe step is run as well, to show that it is one that the engine accepts."""
    found = findings(code, namespace)
    assert found == {label} if label in ("safe", "collects") else label in found, (found, code)
    if label == "safe":
        exec(code, dict(namespace))


def check_held(query, small, collect, namespace):
    """A query that an earlier step left in a variable."""
    held = {"held": eval(query, namespace)}
    assert findings(f"held.{collect}()", held) == {"safe" if small else "collects"}, query
