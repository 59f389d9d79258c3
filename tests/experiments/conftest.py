from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.fixture(scope="package", autouse=True)
def examples_on_the_path():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        yield


@pytest.fixture(scope="package")
def other_store(build_toy, tmp_path_factory):
    """The same dataset as `store`, with other puzzles."""
    return build_toy(tmp_path_factory.mktemp("other") / "other.zarr", train=100, val=20, test=40, seed=9)
