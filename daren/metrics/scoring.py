"""Scores a function or a table of codes.

1. Check the input and leave out the factors that do not vary.
2. Make a population: a whole grid to draw from, or else the rows as given.
3. Run each metric on it. One that has no value leaves its reason.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import compress
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from daren.metrics.beta_vae import beta_vae_score
from daren.metrics.dci import dci_scores
from daren.metrics.encoders import BatchedEncoder, Represent, table_encoder
from daren.metrics.factor_vae import factor_vae_score
from daren.metrics.inputs import MAX_FACTORS, check_value_counts, checked_rows, value_counts
from daren.metrics.mig import mig_score
from daren.metrics.modularity import modularity_score
from daren.metrics.samples import Grid, Rows, Sample
from daren.metrics.sap import sap_score
from daren.metrics.scores import ALL, NOT_ASKED_FOR, NotComputable, Scores
from rpmgen.errors import UserError, unknown

log = logging.getLogger(__name__)


def score_representation(
    represent: Represent,
    factor_sizes: Sequence[int],
    *,
    seed: int = 0,
    metrics: Iterable[str] = ALL,
    batch_size: int = 1024,
) -> Scores:
    """Score a function from value indices (n, K) to codes (n, D), where n is at most `batch_size`.

    All six metrics ask for about three million codes. If the grid has fewer cells and encoding is slow, encode it
    once and use `score_codes`, which gives the same scores.
    """
    names = _checked_names(metrics)
    _check_whole("seed", seed, least=0)
    _check_whole("batch size", batch_size, least=1)
    for size in factor_sizes:
        _check_whole("size of a factor", size, least=1)
    sizes = tuple(map(int, factor_sizes))
    if len(sizes) > MAX_FACTORS:
        raise UserError(f"There are {len(sizes)} factor sizes; the limit is {MAX_FACTORS}. Give one size per factor.")
    check_value_counts(sizes)
    varying = _varying(sizes)
    grid = Grid(BatchedEncoder(represent, varying, batch_size), tuple(compress(sizes, varying)), seed)
    return _score(grid, names, seed, sizes)


def score_codes(codes: ArrayLike, factors: ArrayLike, *, seed: int = 0, metrics: Iterable[str] = ALL) -> Scores:
    """Score codes (N, D) against the true factors (N, K), whose distinct numbers are each factor's values.

    Where the rows cover a whole grid, in any order, each metric samples by its own protocol. Otherwise the first two
    thirds train and the rest test.
    """
    names = _checked_names(metrics)
    _check_whole("seed", seed, least=0)
    codes, values = checked_rows(codes, factors)
    sizes = value_counts(values)
    varying = _varying(sizes)
    values, kept_sizes = values[:, varying], tuple(compress(sizes, varying))
    encode = table_encoder(codes, values, kept_sizes)
    population = Grid(encode, kept_sizes, seed) if encode else Rows(codes, values, kept_sizes)
    return _score(population, names, seed, sizes)


def _score(population: Grid | Rows, names: set[str], seed: int, factor_sizes: tuple[int, ...]) -> Scores:
    @cache
    def split() -> tuple[Sample, Sample]:
        train, test = population.split()
        if not all(map(np.all, map(np.isin, test.factors.T, train.factors.T))):
            log.warning("Some factor values occur only in the test rows, which lowers the scores. Shuffle the rows.")
        return train, test

    runs: dict[str, Callable[[], dict[str, float]]] = {
        "factor_vae": lambda: {"factor_vae": factor_vae_score(population.sampler("factor_vae"))},
        "dci": lambda: dci_scores(*split()),
        "mig": lambda: {"mig": mig_score(split()[0])},
        "sap": lambda: {"sap": sap_score(*split())},
        "beta_vae": lambda: {"beta_vae": beta_vae_score(population.sampler("beta_vae"))},
        "modularity": lambda: {"modularity": modularity_score(split()[0])},
    }
    found: dict[str, float] = {}
    reasons: dict[str, str] = {}
    for name in ALL:
        if name not in names:
            reasons[name] = NOT_ASKED_FOR
            continue
        try:
            found |= runs[name]()
        except NotComputable as reason:
            reasons[name] = str(reason)
    return Scores(
        # Rounding can leave a perfect or an empty code a hair outside the range.
        **{name: float(np.clip(score, 0, 1)) for name, score in found.items()},
        not_computed=reasons,
        sampling="protocol" if isinstance(population, Grid) else "rows",
        seed=int(seed),
        factor_sizes=factor_sizes,
    )


def _varying(sizes: tuple[int, ...]) -> np.ndarray:
    varying = np.array(sizes) > 1
    if not varying.any():
        raise UserError("No factor has more than one value. Give codes of images whose factors differ.")
    return varying


def _checked_names(metrics: Iterable[str]) -> set[str]:
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    if not names:
        raise UserError(f"No metric is named. Choose from: {', '.join(ALL)}.")
    for name in names:
        if name not in ALL:
            raise unknown("metric", name, ALL)
    return set(names)


def _check_whole(name: str, number: int, least: int) -> None:
    if not isinstance(number, Integral) or number < least:
        raise UserError(f"The {name} must be a whole number of at least {least}, not {number!r}.")
