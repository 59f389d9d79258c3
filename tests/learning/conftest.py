import pytest

from daren.batch import DataShape
from daren.data.loader import PuzzleLoader


@pytest.fixture(scope="session")
def shape(store):
    return DataShape.of(store)


@pytest.fixture(scope="session")
def batch(store):
    return PuzzleLoader(store, batch_size=8)[0]
