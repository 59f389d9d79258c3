import pytest

from rpmgen import RavenSpec, build_store


@pytest.fixture(scope="session")
def raven_store(tmp_path_factory):
    """Shared: do not change it."""
    return build_store(RavenSpec(train=49, val=0, test=21), tmp_path_factory.mktemp("raven") / "raven.zarr", workers=1)
