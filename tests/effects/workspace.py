"""A small notebook's namespace, and ways to analyse and run steps in it."""

import ast
import linecache
from itertools import count
from pathlib import Path

from IPython.core.inputtransformer2 import TransformerManager

from cave_magic.runtime.effects import analyse

_cell_numbers = count()

SETUP = """
import math, re, json
from IPython.display import display
import numpy as np, pandas as pd, polars as pl
import matplotlib.pyplot as plt, seaborn as sns
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler
rng = np.random.default_rng(0)
df = pd.DataFrame({
    "a": np.arange(12), "b": np.linspace(1, 5, 12), "region": list("nsew") * 3,
    "day": pd.date_range("2024-01-01", periods=12, freq="10D"),
    "n": pd.array([1, None, 3] * 4, dtype="Int64"), "name": ["Ann Lee", "bo ", "Cy-3"] * 4,
})
tagged = pd.DataFrame({"a": [1, 2], "l": [[1], [2, 3]], "d": [{"k": 1}, {"k": 2}]})
regions = pd.DataFrame({"region": list("nsew"), "rate": [0.1, 0.2, 0.3, 0.4]})
s = pd.Series([3.0, 1.0, None, 2.0], name="s")
pf = pl.DataFrame({"a": [1, 2, 3, 4], "b": [1.0, None, 3.0, 4.0], "g": list("xxyy")})
lazy = pl.DataFrame({"a": [1, 2], "g": ["x", "y"]}).lazy()
arr = np.arange(12.0).reshape(4, 3)
X = rng.normal(size=(20, 3)); y = X @ [1.0, 2.0, 3.0]; labels = np.arange(20) % 2
model = LinearRegression(); scaler = StandardScaler()
frames = [regions.copy(), regions.copy()]
tables = {"one": regions.copy(), "two": regions.copy()}
items = [3, 1, 2]; config = {"limit": 3, "tags": ["x"]}; limit = 3; text = "a b a"
records = [{"k": i, "v": [i]} for i in range(40)]

def double(x):
    return x * 2

def add_total(frame):
    frame["total"] = frame["a"] + limit

def remember(x):
    items.append(x)

class Account:
    def __init__(self):
        self.balance, self.log = 0, []
    def deposit(self, amount):
        self.balance += amount
        self.log.append(amount)
    @property
    def doubled(self):
        return self.balance * 2

account = Account()
"""


# Each function calls the last one twice, so following them all would take a million calls.
ENDLESS = "f0 = print\n" + "".join(f"f{n + 1} = lambda: (f{n}(), f{n}())\n" for n in range(20))
ENDLESS += "f20()"


def run_cell(source, namespace):
    """Run code so that its source can be found again, as a notebook does."""
    filename = f"<cell {next(_cell_numbers)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    exec(compile(source, filename, "exec"), namespace)
    return namespace


def notebook(source=SETUP):
    return run_cell(source, {"__name__": "__main__"})


def parse(source):
    code = TransformerManager().transform_cell(source)
    return code, ast.parse(code)


def effects_of(source, namespace):
    return analyse(parse(source)[1], namespace)


def corpus(name):
    """Model-labelled steps, one to a line, with ⏎ for a line break."""
    lines = Path(__file__).with_name(f"{name}.txt").read_text("utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if line]
