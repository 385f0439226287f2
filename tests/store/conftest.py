import pytest

from tests.store.checkpointing import Counted


@pytest.fixture(autouse=True)
def _uncounted():
    Counted.pickled = Counted.unpickled = 0
