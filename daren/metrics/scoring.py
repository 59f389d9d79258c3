"""Scores a function, a table of codes or a dataset.

1. Check the input and leave out the factors that do not vary.
2. Make a population: a whole grid to draw from, a pool drawn from one, or else the rows as given.
3. Run each metric on it. One that has no value leaves its reason.
4. If there are few rows, score noise too, for comparison.
"""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import compress
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from daren.metrics.beta_vae import beta_vae_score
from daren.metrics.dci import dci_scores
from daren.metrics.factor_vae import factor_vae_score
from daren.metrics.inputs import MAX_FACTORS, check_value_counts, checked_rows, checked_values, value_counts
from daren.metrics.lookup import BatchedCalls, Represent, table_lookup
from daren.metrics.mig import mig_score
from daren.metrics.modularity import modularity_score
from daren.metrics.pool import POOL_SIZE, Pool
from daren.metrics.samples import TEST_COUNT, TRAIN_COUNT, GivenRows, Population, WholeGrid
from daren.metrics.sap import sap_score
from daren.metrics.scores import ALL, NOT_ASKED_FOR, NotComputable, Scores
from rpmgen.draws import scramble
from rpmgen.errors import UserError, unknown

log = logging.getLogger(__name__)

# Training and test draws share cells. On fewer than this, a classifier memorizes them: on four factors, noise has an
# informativeness of 0.58 with 3,072 cells, and 0.33 with 10,000.
MIN_TRUSTED_ROWS = 10_000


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
    _check_whole("seed", seed, minimum=0)
    _check_whole("batch size", batch_size, minimum=1)
    for size in factor_sizes:
        _check_whole("size of a factor", size, minimum=1)
    sizes = tuple(map(int, factor_sizes))
    if len(sizes) > MAX_FACTORS:
        raise UserError(f"There are {len(sizes)} factor sizes; the limit is {MAX_FACTORS}. Give one size per factor.")
    check_value_counts(sizes)
    varying = _varying(sizes)
    calls = BatchedCalls(represent, varying, batch_size)
    grid = WholeGrid(calls, tuple(compress(sizes, varying)), seed)
    found, reasons = _measure(grid, names)
    cell_count = math.prod(sizes)
    noise = {}
    if found and cell_count < MIN_TRUSTED_ROWS:
        every_cell = np.indices(grid.sizes).reshape(len(grid.sizes), -1).T
        noise = _noise_scores(every_cell, calls.latent_count, names, seed)
    return Scores(
        **found,
        not_computed=reasons,
        sampling="protocol",
        seed=int(seed),
        factor_sizes=sizes,
        rows=cell_count,
        latents=calls.latent_count,
        pool=None,
        noise=noise,
    )


def score_codes(codes: ArrayLike, factors: ArrayLike, *, seed: int = 0, metrics: Iterable[str] = ALL) -> Scores:
    """Score codes (N, D) against the true factors (N, K), whose distinct numbers are each factor's values.

    Where the rows cover a whole grid, in any order, each metric samples by its own protocol. Otherwise the first two
    thirds train and the rest test.
    """
    names = _checked_names(metrics)
    _check_whole("seed", seed, minimum=0)
    codes, values = checked_rows(codes, factors)
    sizes = value_counts(values)
    values = values[:, _varying(sizes)]
    population = _population(codes, values, seed)
    found, reasons = _measure(population, names)
    rows, latents = codes.shape
    if found and isinstance(population, GivenRows) and population.tests_unseen_values():
        log.warning("Some factor values occur only in the test rows, which lowers the scores. Shuffle the rows.")
    return Scores(
        **found,
        not_computed=reasons,
        sampling="protocol" if isinstance(population, WholeGrid) else "rows",
        seed=int(seed),
        factor_sizes=sizes,
        rows=rows,
        latents=latents,
        pool=None,
        noise=_noise_scores(values, latents, names, seed) if found and rows < MIN_TRUSTED_ROWS else {},
    )


def score_dataset(
    encode: Callable[[np.ndarray], ArrayLike], factors: ArrayLike, *, seed: int = 0, metrics: Iterable[str] = ALL
) -> Scores:
    """Score a slow encoder on N pictures with the true factors (N, K), encoding at most 50,000 of them.

    `encode` is called once, with the ascending numbers (n,) of the pictures that are needed, and returns their codes
    (n, D). A smaller whole grid gets the scores of `score_codes`, and a larger one is sampled into a pool. Of pictures
    that miss part of their grid, up to 15,000 are taken in `shuffled_rows` order.
    """
    names = _checked_names(metrics)
    _check_whole("seed", seed, minimum=0)
    values = checked_values(factors)
    sizes = value_counts(values)
    row_numbers = np.arange(len(values))
    numbered = _population(row_numbers[:, None], values[:, _varying(sizes)], seed)

    def codes_of(rows: np.ndarray) -> np.ndarray:
        return checked_rows(encode(rows), values[rows])[0]

    if isinstance(numbered, GivenRows):
        rows = shuffled_rows(len(values))[: TRAIN_COUNT + TEST_COUNT]
        ascending, places = np.unique(rows, return_inverse=True)
        return score_codes(codes_of(ascending)[places], values[rows], seed=seed, metrics=names)
    if len(values) <= POOL_SIZE:
        return score_codes(encode(row_numbers), values, seed=seed, metrics=names)
    pool = Pool.draw(numbered, codes_of)
    found, reasons = _measure(pool, names)
    return Scores(
        **found,
        not_computed=reasons,
        sampling="protocol",
        seed=int(seed),
        factor_sizes=sizes,
        rows=len(values),
        latents=pool.drawn.codes.shape[1],
        pool=POOL_SIZE,
        noise={},
    )


def shuffled_rows(count: int) -> np.ndarray:
    """The numbers below `count` in a fixed, random order, so that the first two thirds are like the rest."""
    return np.argsort(scramble(np.arange(count)))


def _population(codes: np.ndarray, values: np.ndarray, seed: int) -> WholeGrid | GivenRows:
    sizes = value_counts(values)
    look_up = table_lookup(codes, values, sizes)
    return WholeGrid(look_up, sizes, seed) if look_up else GivenRows(codes, values, sizes)


def _measure(population: Population, names: set[str]) -> tuple[dict[str, float], dict[str, str]]:
    """The scores, and for each metric that has none, the reason."""
    split = cache(population.split)
    metrics: dict[str, Callable[[], dict[str, float]]] = {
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
            found |= metrics[name]()
        except NotComputable as reason:
            reasons[name] = str(reason)
    # Rounding can leave a perfect or an empty code a hair outside the range.
    return {name: float(np.clip(score, 0, 1)) for name, score in found.items()}, reasons


def _noise_scores(values: np.ndarray, latents: int, names: set[str], seed: int) -> dict[str, float]:
    """What codes score that are drawn from a standard normal, one for each row of `values`."""
    log.warning(
        f"With only {len(values):,} rows, codes that are pure noise can score well. "
        "Read each score against what noise gets."
    )
    codes = np.random.default_rng(seed).normal(size=(len(values), latents))
    population = _population(codes, values, seed)
    if isinstance(population, WholeGrid):
        # No score of a whole grid depends on the order of its rows.
        population = _population(codes, values[np.lexsort(values.T)], seed)
    return _measure(population, names)[0]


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


def _check_whole(name: str, number: int, minimum: int) -> None:
    if not isinstance(number, Integral) or number < minimum:
        raise UserError(f"The {name} must be a whole number of at least {minimum}, not {number!r}.")
