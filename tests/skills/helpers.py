"""A skill for the tests, and a way to install it."""

import os
from pathlib import Path

from cave_magic import Decision

YES = Decision("approve")
PLAIN = "---\nname: {name}\ndescription: Prices things.\n---\nAdd the tax last.\n"
INJECTION = '''\
from __future__ import annotations
from dataclasses import dataclass

RATE = [0.25]

@dataclass
class Price:
    net: float

def _tax(net):
    return net * RATE[0]

def gross(net):
    """The price with tax."""
    return net + _tax(net)

__exports__ = [gross, Price, RATE]
'''


def install(name="vat-rules", text=PLAIN, *, root=None, under=".agents", file="SKILL.md", **files):
    folder = Path(root or os.environ["CAVE_SKILLS_HOME"], under, "skills", name)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / file).write_bytes(text.replace("{name}", name).encode())
    for stem, content in files.items():
        (folder / f"{stem}.{'py' if stem == 'injection' else 'md'}").write_bytes(content.encode())
    return folder
