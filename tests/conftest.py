from importlib.metadata import entry_points

import pytest
from click.testing import CliRunner
from hypothesis import settings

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
