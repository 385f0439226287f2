import pandas as pd
import pytest

from cave_magic import Decision
from cave_magic.errors import UsageError
from cave_magic.transcript import CellAddress
from tests.support import Somebody, answer, scripted

YES, NO = Decision("approve"), Decision("reject")
A, B, HEADLESS = CellAddress("a"), CellAddress("b"), CellAddress()
TOTAL = answer("df['price'].sum()")


def table(*prices):
    prices = prices or (1.0, 2.0)
    return pd.DataFrame({"city": ["Oslo", "Lima"], "price": prices})


def kernel(*replies, df=None, **settings):
    """A new kernel in the same folder. Nobody can approve in it unless a person is passed."""
    namespace = {"df": table() if df is None else df}
    return scripted(namespace, *replies, **{"approve": "ask", **settings})


def approve(agent, question, cell=A, **options):
    return agent.run(question, cell=cell, person=Somebody(*[YES] * 5), **options)


def refusal(agent, question, cell=A, **options):
    with pytest.raises(UsageError) as error:
        agent.run(question, cell=cell, **options)
    return str(error.value)
