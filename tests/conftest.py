import os
import shutil
import signal
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from rpmgen.build import build_store
from rpmgen.grid.spec import GridSpec
from rpmgen.pgm.spec import PgmSpec
from tests.toy import write_toy

# Tests run side by side, and their tensors are tiny.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell starts a background job with Ctrl-C ignored, and many tests stop a command with it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


class Command:
    """Runs an installed command in this process."""

    def __init__(self, name):
        (entry,) = entry_points(group="console_scripts", name=name)
        self.main = entry.load()

    def run(self, *arguments):
        return CliRunner().invoke(self.main, [str(argument) for argument in arguments], catch_exceptions=False)

    def __call__(self, *arguments):
        """Its stdout; it must succeed."""
        result = self.run(*arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    def fails(self, *arguments):
        """Its one error message; it must fail and print no result."""
        result = self.run(*arguments)
        assert result.exit_code != 0, result.output
        assert result.stdout == ""
        assert result.stderr.count("Error: ") == 1, result.stderr
        return result.stderr.split("Error: ")[1].strip()


@pytest.fixture(scope="session")
def rpmgen():
    return Command("rpmgen")


@pytest.fixture(scope="session")
def daren():
    return Command("daren")


@pytest.fixture(scope="session")
def catalog(tmp_path_factory):
    return write_toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def build_toy(catalog, tmp_path_factory):
    def build(out=None, workers=1, **options):
        spec = GridSpec("toy", **({"train": 2000, "val": 200, "test": 300} | options))
        return build_store(spec, out or tmp_path_factory.mktemp("store") / "toy.zarr", catalog=catalog, workers=workers)

    return build


@pytest.fixture(scope="session")
def store(build_toy):
    """Shared: do not change it."""
    return build_toy()


@pytest.fixture
def store_copy(store, tmp_path):
    return Path(shutil.copytree(store.path, tmp_path / "copy.zarr"))


@pytest.fixture(scope="session")
def pgm_store(tmp_path_factory):
    return build_store(PgmSpec(train=600, val=20, test=40), tmp_path_factory.mktemp("pgm") / "pgm.zarr", workers=1)
