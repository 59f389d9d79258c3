import shutil
import sys
import sysconfig
from pathlib import Path

from tests.processes import finish

ROOT = Path(__file__).parents[1]


def test_the_wheel_works_outside_the_checkout(tmp_path):
    source, target = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "demo", "*.zarr"))
    finish(
        "python",
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--no-compile",
        "--target",
        target,
        source,
    )
    assert {path.name for path in target.iterdir() if not path.name.endswith("dist-info")} == {
        "bin",
        "rpmgen",
        "daren",
        "daren_cli",
        "datasets.toml",
    }
    assert (target / "rpmgen/py.typed").exists()
    # -S leaves out the editable install's import hook.
    path = {"PYTHONPATH": f"{target}:{sysconfig.get_path('purelib')}"}
    build = ("build", "sprites", "--train", 9, "--val", 0, "--test", 0, "--no-grid", "--out", "a.zarr")
    assert "9 train" in finish(Path(sys.executable).name, "-S", target / "bin/rpmgen", *build, cwd=tmp_path, env=path)
