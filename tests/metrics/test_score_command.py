import json
import pickle

import numpy as np
import pytest

from benchmarks.metric_cases import noisy_rows, whole_grid
from daren.metrics import ALL, score_codes

GRID = whole_grid((2, 3))


class Unloadable:
    """Fails the test if it is ever unpickled."""

    def __reduce__(self):
        return pytest.fail, ("A pickle was loaded.",)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "codes.npz"


def test_json_is_what_python_gives(daren, file):
    np.savez(file, codes=GRID, factors=GRID, metadata=np.array(Unloadable()))
    printed = json.loads(daren("score", file, "--json", "--seed", 3, "--metrics", "mig,sap"))
    assert printed == score_codes(GRID, GRID, seed=3, metrics=("mig", "sap")).to_json()
    assert [name for name in ALL if printed[name] is not None] == ["mig", "sap"]


def test_the_table_gives_scores_and_reasons(daren, file):
    codes, factors = noisy_rows((4, 5, 6), 3, 90, mixing=0, noise=0.1)
    np.savez_compressed(file, codes=codes, factors=factors)
    lines = daren("score", file).splitlines()
    scores = score_codes(codes, factors, metrics="mig")
    assert lines[0].split() == ["score", "noise", "gets"]
    assert lines[4].split() == ["MIG", f"{scores.mig:.3f}", f"{scores.noise['mig']:.3f}"]
    assert lines[7].startswith("FactorVAE score: none.")
    assert "Encode the whole grid" in lines[7]
    assert lines[-1].startswith("90 rows of 3 latents.")
    assert "first two thirds train" in lines[-1]


def test_a_missing_file_or_array_is_named(daren, file):
    assert str(file) in daren.fails("score", file)
    np.savez(file, z=GRID, factors=GRID)
    assert "no array 'codes'; it holds: z, factors" in daren.fails("score", file)


def test_pickles_are_never_loaded(daren, file):
    np.savez(file, codes=np.array([Unloadable()]), factors=GRID)
    assert "is a pickle" in daren.fails("score", file)
    file.write_bytes(pickle.dumps(Unloadable()))
    assert "not a whole npz file" in daren.fails("score", file)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_cut_or_garbled_file_is_refused(daren, file, save):
    save(file, codes=np.random.default_rng(0).normal(size=(6, 100)), factors=GRID)
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    assert "not a whole npz file" in daren.fails("score", file)
    file.write_bytes(whole[:1000] + bytes(100) + whole[1100:])
    assert f"Cannot read {file}" in daren.fails("score", file)


def test_help_has_an_example(daren):
    assert "daren score codes.npz" in daren("score", "--help")
