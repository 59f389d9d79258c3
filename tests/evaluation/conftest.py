import pytest

from daren.training.train import train
from tests.learning.helpers import QUICK


@pytest.fixture(scope="session")
def run(store, tmp_path_factory):
    """Ten steps of warm start, then twenty with the reasoner. Shared: do not change its weights."""
    return train(store, tmp_path_factory.mktemp("run") / "run", steps=30, settings=QUICK, device="cpu")
