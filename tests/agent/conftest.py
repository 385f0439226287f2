import pandas as pd
import pytest


@pytest.fixture
def orders():
    return pd.DataFrame({"region": ["N", "S", "N"], "total": [1.0, 2.0, 4.0]})
