"""Bad input gets one message that names the cause."""

import numpy as np
import pytest

from benchmarks.metric_cases import whole_grid
from daren.metrics import score_codes, score_representation
from rpmgen.errors import UserError

GRID = whole_grid((2, 3))


def with_entry(value):
    spoiled = GRID.astype(float)
    spoiled[4, 1] = value
    return spoiled


@pytest.mark.parametrize(
    ("codes", "factors", "message"),
    [
        (with_entry(np.nan), GRID, "codes hold NaN or infinity, first at row 4, column 1"),
        (GRID, with_entry(np.inf), "factors hold NaN or infinity"),
        (with_entry(-1e30), GRID, "codes reach 1e\\+30"),
        (GRID.T, GRID, "one row per image"),
        (GRID[:, 0], GRID, r"codes have shape \(6,\)"),
        (GRID, GRID[..., None], r"factors have shape \(6, 2, 1\)"),
        (GRID[:0], GRID[:0], "non-empty"),
        ([[1, 2], [3]], GRID, "differ in length"),
        (GRID.astype(complex), GRID, "real numbers, not complex128"),
        (GRID, GRID.astype(str), "real numbers"),
        (np.zeros((6, 1025)), GRID, "limit is 1024 latents"),
        (GRID, np.zeros((6, 65)), "limit is 64 factors"),
        (GRID, np.ones_like(GRID), "No factor has more than one value"),
        (np.zeros((300, 1)), np.linspace(0, 1, 300)[:, None], "column 0 has 300 distinct values.*bin a continuous"),
    ],
)
def test_bad_arrays_are_refused(codes, factors, message):
    with pytest.raises(UserError, match=message):
        score_codes(codes, factors)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metrics": ["migg"]}, "Did you mean 'mig'"),
        ({"metrics": []}, "No metric is named"),
        ({"seed": -1}, "seed must be a whole number of at least 0"),
        ({"batch_size": 0}, "batch size must be"),
        ({"factor_sizes": (2, 0)}, "size of a factor must be"),
        ({"factor_sizes": (2, 2.5)}, "size of a factor must be"),
        ({"factor_sizes": (2, 1000)}, "limit is 256"),
        ({"factor_sizes": (2,) * 65}, "limit is 64"),
        ({"factor_sizes": ()}, "No factor has more than one value"),
        ({"represent": lambda values: values[1:]}, "one row for each"),
        ({"represent": lambda values: np.zeros((len(values), len(values) // 100))}, "always of the same length"),
        ({"represent": lambda values: values * np.nan}, "NaN"),
    ],
)
def test_bad_arguments_are_refused(changes, message):
    with pytest.raises(UserError, match=message):
        score_representation(**{"represent": lambda values: values, "factor_sizes": (2, 3)} | changes)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, ">f4"])
def test_any_real_type_gives_the_same_scores(dtype):
    grid = whole_grid((2, 2))
    assert score_codes(grid.astype(dtype), grid.astype(dtype), metrics="mig") == score_codes(grid, grid, metrics="mig")
