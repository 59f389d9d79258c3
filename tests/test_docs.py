"""The manual's examples: Python runs, the tour runs, and every other command line at least parses."""

import importlib
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from daren.sweep.plan import read_sweep
from tests.toy import toy_pictures

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def command_lines(text):
    return [
        shlex.split(line, comments=True)
        for line in re.findall(r"^ *((?:rpmgen|daren) [a-z][^>\n]*)", text, re.MULTILINE)
    ]


def parse(command, words):
    command.main.commands[words[0]].make_context(words[0], words[1:])


@pytest.fixture(scope="module")
def store(build_toy):
    """With several shards of panels, as a real store has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rpmgen.store.writer.SHARD_BYTES", 2**14)
        store = build_toy()
    assert len(store.record("panels").shards) > 2
    return store


@pytest.fixture
def folder(store, tmp_path, monkeypatch):
    shutil.copytree(store.path, tmp_path / "sprites.zarr")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(folder, store, page):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert names.keys() > {"__builtins__"}
    if "zarr" in names:
        first = store.puzzles("test", 0, 1)
        np.testing.assert_array_equal(names["context"], toy_pictures(store.take("factors", first.context[0])))


def test_the_tour_runs(folder, rpmgen, daren):
    for program, *words in command_lines(blocks(ROOT / "docs/commands.md", "sh")[0]):
        output = {"rpmgen": rpmgen, "daren": daren}[program](*words)
    assert "test_fair" in output


def test_every_command_line_parses_and_every_help_has_one(rpmgen, daren, monkeypatch):
    monkeypatch.setattr("daren_cli.common.allow", lambda module: None)  # Parsing --allow would import the module.
    commands = {"rpmgen": rpmgen, "daren": daren}
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in command_lines(block)]
    for program, command in commands.items():
        for name in command.main.commands:
            examples = command_lines(command(name, "--help").partition("Example")[2])
            assert [program, name] in [example[:2] for example in examples]
            lines += examples
    for program, *words in lines:
        parse(commands[program], words)


def test_help_needs_no_slow_import():
    code = "import sys, daren_cli.daren, daren_cli.rpmgen; print({'numpy', 'torch', 'zarr'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_summary_fits_its_line(rpmgen, daren):
    for command in (rpmgen, daren):
        summaries = command("--help").partition("Commands:")[2].strip().splitlines()
        assert len(summaries) == len(command.main.commands)
        assert [line for line in summaries if line.endswith("...")] == []


def test_the_commands_page_has_exactly_each_commands_options(rpmgen, daren):
    listed = defaultdict(set)
    name = None
    for line in (ROOT / "docs/commands.md").read_text().splitlines():
        if not line.startswith("| |"):  # Such a row goes on with the command above.
            match = re.match(r"\| `((?:rpmgen|daren) [a-z]+)", line)
            name = match and match[1]
        if name:
            cells = line.split("|")
            # A command's first row ends with its shared options. In its later rows, the options come second.
            option_cells = cells[2] if name in listed else cells[1] + cells[-2]
            listed[name].update(re.findall(r"--[a-z-]+", option_cells))
    actual = {
        f"{program} {name}": {
            flag for option in command.params for flag in option.opts + option.secondary_opts if flag.startswith("--")
        }
        for program, group in {"rpmgen": rpmgen, "daren": daren}.items()
        for name, command in group.main.commands.items()
    }
    assert listed == actual


@pytest.mark.parametrize("package", ["rpmgen", "daren"])
def test_the_api_page_has_every_public_name(package):
    named = re.findall(r"`(\w+)[`(]", (ROOT / "docs/api.md").read_text())
    assert set(importlib.import_module(package).__all__) - set(named) == set()


def test_the_readme_links_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"{page.relative_to(ROOT)})" not in readme] == []


def test_every_public_name_of_rpmgen_has_a_docstring():
    package = importlib.import_module("rpmgen")
    docstrings = {name: getattr(package, name).__doc__ for name in package.__all__}
    # A dataclass with none gets its signature.
    assert [name for name, text in docstrings.items() if not text or text.startswith(f"{name}(")] == []


def test_the_example_sweep_is_valid(folder, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/examples")
    (folder / "sweep.toml").write_text(blocks(ROOT / "docs/experiments.md", "toml")[1])
    assert len(read_sweep(folder / "sweep.toml")) == 18


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_store_may_be_given_as_its_path(store):
    package = importlib.import_module("rpmgen")
    assert package.shortcut_score(str(store.path), "test") == package.shortcut_score(store, "test")
