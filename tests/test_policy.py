import pytest

from cave_magic.errors import UsageError
from cave_magic.runtime.policy import Rule, judge
from cave_magic.steps import Verdict
from tests.effects.workspace import ENDLESS, notebook, parse

SETUP = """
import os, re, subprocess as sp, pandas as pd
from os import remove as rm
df = pd.DataFrame({"a": [1]}); salaries = pd.DataFrame({"a": [2]}); rate = 2
def scaled(frame):
    return frame * rate
def launch():
    sp.run(["true"])
def refund(order):
    open("ledger", "a").write(order)
"""


def judged(step, *rules, scope=None):
    return judge(*parse(step), notebook(SETUP), rules=rules, scope=scope)


def test_nothing_is_denied_by_default():
    effects, verdict = judged("rm('x')")
    assert effects.outside
    assert verdict == Verdict("allow")


@pytest.mark.parametrize("action", ["ask", "deny"])
@pytest.mark.parametrize(
    ("subject", "step"),
    [
        ({"imports": "subprocess"}, "import subprocess as s"),
        ({"imports": "subprocess"}, "from subprocess import run"),
        ({"imports": "subprocess"}, "sp.run([])"),
        ({"imports": "subprocess"}, "launch()"),
        ({"imports": "subprocess"}, "def later():\n    import subprocess"),
        ({"imports": "subprocess"}, "__import__('subprocess')"),
        ({"imports": "subprocess"}, "exec('import subprocess')"),
        ({"imports": "urllib"}, "import urllib.request"),
        ({"function": "os.remove"}, "rm('x')"),
        ({"function": "os.remove"}, "f = os.remove\nlist(map(f, ['x']))"),
        ({"function": "os.*"}, "os.rmdir('x')"),
        ({"function": "open"}, "from io import open as o\no('x')"),
        ({"function": "eval"}, "e = eval\ne('1')"),
        ({"function": "refund"}, "refund('a')"),
        ({"function": "pandas.read_csv"}, "from pandas import read_csv as r\nr('x')"),
        ({"function": "pandas.DataFrame.to_csv"}, "df.to_csv()"),
        ({"function": "pandas.DataFrame.to_csv"}, "df.head().to_csv()"),
        ({"function": "to_csv"}, "df.agg('to_csv')"),
        ({"attribute": "__class__"}, "df.__class__"),
        ({"attribute": "iloc"}, "getattr(df, 'iloc')"),
        ({"attribute": "columns"}, "df.columns = ['b']"),
        ({"attribute": "os.environ"}, "from os import environ as e"),
        ({"pattern": r"(?i)drop\s+table"}, "q = 'DROP  TABLE t'"),
    ],
)
def test_a_rule_matches_resolved_names(action, subject, step):
    _, verdict = judged(step, Rule(action, **subject, reason="Ask Sam."))
    assert verdict.action == action
    (reason,) = verdict.reasons
    assert next(iter(subject.values())) in reason
    assert reason.endswith(". Ask Sam.")


@pytest.mark.parametrize(
    ("subject", "step"),
    [
        ({"function": "eval"}, "df.eval('a + 1')"),
        ({"function": "compile"}, "re.compile('a')"),
        ({"function": "os.remove"}, "[1].remove(1)"),
        ({"imports": "os"}, "df.head().os; 'import os'"),
        ({"imports": "re"}, "import reprlib"),
    ],
)
def test_a_rule_leaves_lookalikes_alone(subject, step):
    assert judged(step, Rule("deny", **subject))[1] == Verdict()


def test_deny_beats_ask_beats_allow():
    allow, ask, deny = (Rule(action, function="os.remove") for action in ("allow", "ask", "deny"))
    assert judged("rm('x')", deny, ask, allow)[1].reasons == ("A rule forbids calling os.remove.",)
    assert judged("rm('x')", allow, ask)[1].action == "ask"


@pytest.mark.parametrize("subject", [{"function": "mylib.clean"}, {"function": "mylib.*"}])
@pytest.mark.parametrize(
    "step", ["import mylib as m\nm.clean(df)", "from mylib import clean\nclean(df)"]
)
def test_an_allow_rule_vouches_and_the_arguments_stay_protected(subject, step):
    assert not judged(step)[0].safe
    effects, _ = judged(step, Rule("allow", **subject))
    assert effects.safe
    assert effects.writes_through == {"df"}


@pytest.mark.parametrize(
    ("subject", "vouched", "other"),
    [
        ({"function": "refund"}, "refund('a')", "refund(open('x').read())"),
        ({"function": "refund"}, "refund('a')", "def refund():\n    rm('x')\nrefund()"),
        ({"function": "mylib.each"}, "import mylib\nmylib.each(1)", "import mylib\nmylib.each(rm)"),
        ({"function": "pandas.read_csv"}, "pd.read_csv('x')", "pd.read_csv('x').to_csv('y')"),
        ({"pattern": r"pd\.read_csv"}, "pd.read_csv('x')", "pd.read_csv('x').to_csv('y')"),
        ({"attribute": "savefig"}, "df.plot().figure.savefig('x')", "df.to_csv('x')"),
        ({"imports": "mylib"}, "import mylib", "import mylib\nmylib.clean()"),
    ],
)
def test_an_allow_rule_vouches_for_nothing_else(subject, vouched, other):
    assert judged(vouched, Rule("allow", **subject))[0].safe
    assert not judged(other, Rule("allow", **subject))[0].safe


def test_a_step_too_involved_to_follow_does_not_get_past_a_rule():
    step = ENDLESS + "\nrm('x')"
    assert judged(step, Rule("deny", function="os.remove"))[1].action == "deny"


@pytest.mark.parametrize(
    ("action", "subject"),
    [
        ("block", {"imports": "os"}),
        ("deny", {}),
        ("deny", {"imports": "os", "function": "open"}),
        ("deny", {"imports": ["os"]}),
        ("deny", {"imports": ""}),
        ("deny", {"function": "os.remove()"}),
        ("deny", {"pattern": "("}),
    ],
)
def test_a_bad_rule_is_a_usage_error(action, subject):
    with pytest.raises(UsageError):
        Rule(action, **subject)


def test_something_that_is_no_rule_is_a_usage_error():
    with pytest.raises(UsageError, match="Rule or a function"):
        judged("1", "subprocess")


def test_a_function_is_a_rule():
    def keep_frames(step):
        return "deny" if "df" in step.effects.deletes else None

    assert judged("df", keep_frames)[1] == Verdict()
    denied = Verdict("deny", ("The rule keep_frames forbids this step.",))
    assert judged("del df", keep_frames)[1] == denied
    assert judged("1", lambda step: Verdict("ask", (step.code,)))[1] == Verdict("ask", ("1\n",))


@pytest.mark.parametrize("rule", [lambda step: {}["secret"], lambda step: True, lambda step: "no"])
def test_a_broken_rule_denies(rule):
    _, verdict = judged("1", rule)
    assert verdict.action == "deny"
    assert "secret" not in verdict.reasons[0]


@pytest.mark.parametrize(
    "step",
    [
        "salaries.head()",
        "salaries = 1",
        "del salaries",
        "df.apply(lambda c: c * salaries.a)",
        "def later():\n    return salaries",
        "df.query('a > @salaries.a.max()')",
        "df.query('a > @' + df.columns[0])",
        "pd.eval('salaries.a')",
        "globals()['salaries']",
        "vars()",
        "dir()",
        "eval('1')",
        "get_ipython().user_ns",
        "!echo $salaries",
        "%who",
        "import __main__",
        "from __main__ import salaries as s",
        "import sys\nsys.modules['__main__']",
        "import sys\nsys._getframe()",
        "import inspect\ninspect.currentframe()",
        "scaled.__globals__",
        "import duckdb\nduckdb.sql('select * from salaries')",
        "import duckdb\nduckdb.connect().execute('select * from salaries')",
        "import statsmodels.formula.api as smf\nsmf.ols('a ~ salaries.a', df)",
    ],
)
def test_scope_denies_other_variables_without_naming_them(step):
    _, verdict = judged(step, scope=["df", "scaled"])
    assert verdict.action == "deny"
    assert "salaries" not in " ".join(verdict.reasons)


@pytest.mark.parametrize(
    "step",
    [
        "total = pd.concat([df]).a.sum()",
        "import pandas as pd\nimport numpy as re",
        "scaled(df)",
        "[salaries for salaries in df.a]",
        "df.query('a > @df.a.min()')",
    ],
)
def test_scope_allows_its_variables_modules_and_new_names(step):
    assert judged(step, scope=["df", "scaled"])[1] == Verdict()
