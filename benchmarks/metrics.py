"""The six metrics against disentanglement_lib's method: python -m benchmarks.metrics [--agreement]

The baseline follows the library step by step: scikit-learn's estimators, and one group drawn at a time. It looks codes
up in the same table as ours, and leaves out the library's extra work (explicitness, training accuracies).
"""

import argparse
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score

from benchmarks.measure import report
from benchmarks.metric_cases import EXPECTED, Reference, noisy_rows, whole_grid
from daren.metrics import ALL, score_codes, score_dataset, score_representation
from daren.metrics.dci import concentration
from daren.metrics.samples import GROUP_SIZE, TEST_COUNT, TRAIN_COUNT, Sample
from daren.metrics.sap import sap_score

Result = TypeVar("Result")

# Factor sizes, latents, rows, mixing and noise.
FRESH_CASES = {
    "entangled, 40 values": ((3, 6, 40), 10, 4500, 1.0, 0.1),
    "aligned and noisy, 40 values": ((2, 5, 40), 6, 4500, 0.0, 0.3),
    "64 latents": ((2, 4, 10), 64, 3000, 0.5, 0.3),
    "2 latents, 4 factors": ((3, 4, 5, 8), 2, 4500, 1.0, 0.05),
}


def plain_dci(train: Sample, test: Sample) -> dict[str, float]:
    models = [GradientBoostingClassifier(random_state=0).fit(train.codes, labels) for labels in train.factors.T]
    importance = np.column_stack([model.feature_importances_ for model in models])
    accuracies = [model.score(test.codes, labels) for model, labels in zip(models, test.factors.T, strict=True)]
    return {
        "dci": concentration(importance),
        "dci_completeness": concentration(importance.T),
        "dci_informativeness": float(np.mean(accuracies)),
    }


class PlainMetrics:
    """The library's method on the codes (cells, D) of a whole grid."""

    def __init__(self, table: np.ndarray, sizes: tuple[int, ...]) -> None:
        self.table, self.sizes, self.random = table, sizes, np.random.default_rng(0)

    def scores(self) -> dict[str, float]:
        return {
            "factor_vae": self.factor_vae(),
            **plain_dci(self.sample(TRAIN_COUNT), self.sample(TEST_COUNT)),
            "mig": self.mig(),
            "sap": sap_score(self.sample(TRAIN_COUNT), self.sample(TEST_COUNT)),
            "beta_vae": self.beta_vae(),
            "modularity": self.modularity(),
        }

    def values(self, count: int) -> np.ndarray:
        return np.column_stack([self.random.integers(size, size=count) for size in self.sizes])

    def codes(self, values: np.ndarray) -> np.ndarray:
        return self.table[np.ravel_multi_index(tuple(values.T), self.sizes)]

    def sample(self, count: int) -> Sample:
        values = self.values(count)
        return Sample(self.codes(values), values)

    def information(self, sample: Sample) -> np.ndarray:
        binned = [np.digitize(latent, np.histogram(latent, 20)[1][:-1]) for latent in sample.codes.T]
        return np.array([[mutual_info_score(factor, bins) for factor in sample.factors.T] for bins in binned])

    def mig(self) -> float:
        sample = self.sample(TRAIN_COUNT)
        *_, second, first = np.sort(self.information(sample), axis=0)
        return np.mean((first - second) / [mutual_info_score(factor, factor) for factor in sample.factors.T])

    def modularity(self) -> float:
        squares = self.information(self.sample(TRAIN_COUNT)) ** 2
        others = len(self.sizes) - 1
        return np.mean([1 - (row.sum() - row.max()) / (row.max() * others) if row.any() else 0 for row in squares])

    def factor_vae(self) -> float:
        variances = self.sample(TRAIN_COUNT).codes.var(axis=0, ddof=1)
        active = variances**0.5 >= 0.05
        train, test = np.zeros((2, active.sum(), len(self.sizes)))
        for votes in [train] * TRAIN_COUNT + [test] * TEST_COUNT:
            fixed, values = self.random.integers(len(self.sizes)), self.values(GROUP_SIZE)
            values[:, fixed] = values[0, fixed]
            votes[np.argmin(self.codes(values).var(axis=0, ddof=1)[active] / variances[active]), fixed] += 1
        return test[np.arange(len(test)), train.argmax(axis=1)].sum() / TEST_COUNT

    def beta_vae(self) -> float:
        shared = self.random.integers(len(self.sizes), size=TRAIN_COUNT + TEST_COUNT)
        points = []
        for fixed in shared:
            first, second = self.values(GROUP_SIZE), self.values(GROUP_SIZE)
            second[:, fixed] = first[:, fixed]
            points.append(np.abs(self.codes(first) - self.codes(second)).mean(axis=0))
        model = LogisticRegression().fit(points[:TRAIN_COUNT], shared[:TRAIN_COUNT])
        return model.score(points[TRAIN_COUNT:], shared[TRAIN_COUNT:])


def timed(function: Callable[[], Result]) -> tuple[Result, float, float]:
    """One call's result, its seconds, and its CPU seconds over all threads."""
    wall, cpu = time.perf_counter(), time.process_time()
    return function(), time.perf_counter() - wall, time.process_time() - cpu


def speed(name: str) -> None:
    case = Reference(name)
    factors = whole_grid(case.sizes)
    codes = case.represent(factors)
    ours, our_wall, our_cpu = timed(lambda: score_codes(codes, factors))
    plain, plain_wall, plain_cpu = timed(PlainMetrics(codes, case.sizes).scores)
    report(f"Six metrics on {name}, ours, compilation included", our_wall, "s")
    report(f"Six metrics on {name}, disentanglement_lib's method", plain_wall, "s")
    report("Speed-up", plain_wall / our_wall, "x")
    report("Speed-up in CPU time", plain_cpu / our_cpu, "x")
    print("\nScores on independent draws: ours, then the library's method")
    for metric in ALL:
        print(f"{metric:<12}{getattr(ours, metric):8.3f}{plain[metric]:8.3f}")


def print_differences(title: str, ours: dict[str, float], theirs: dict[str, float]) -> None:
    print(title)
    for metric, score in theirs.items():
        print(f"  {metric:<22}{ours[metric]:8.4f}{score:8.4f}{abs(ours[metric] - score):10.1e}", flush=True)


def agreement() -> None:
    print("Ours, theirs, and the difference")
    for name in EXPECTED:
        case = Reference(name)
        stored = score_codes(case.codes, case.factors, metrics=case.expected.keys() & ALL).to_json()
        sampled = score_representation(case.represent, case.sizes, metrics=("factor_vae", "beta_vae"))
        ours = stored | {"factor_vae": sampled.factor_vae, "beta_vae": sampled.beta_vae}
        print_differences(f"{name}, against disentanglement_lib", ours, case.scores)
    for name, (sizes, latents, rows, mixing, noise) in FRESH_CASES.items():
        codes, factors = noisy_rows(sizes, latents, rows, mixing=mixing, noise=noise)
        # Without one cell the rows are the sample, so both sides train on the same ones.
        codes, factors = codes[factors.any(axis=1)], factors[factors.any(axis=1)]
        cut = 2 * len(codes) // 3
        theirs = plain_dci(Sample(codes[:cut], factors[:cut]), Sample(codes[cut:], factors[cut:]))
        print_differences(f"{name}, against scikit-learn", score_codes(codes, factors, metrics="dci").to_json(), theirs)


def pool_agreement() -> None:
    print("From a pool, from the whole grid, and the difference")
    metrics = ("factor_vae", "beta_vae")
    for name in EXPECTED:
        case = Reference(name)
        factors = whole_grid(case.sizes)
        codes = case.represent(factors)
        pooled = score_dataset(codes.__getitem__, factors, metrics=metrics).to_json()
        whole = score_codes(codes, factors, metrics=metrics)
        print_differences(name, pooled, {metric: getattr(whole, metric) for metric in metrics})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=EXPECTED, default="shapes3d_rotated", help="the code to time")
    parser.add_argument("--agreement", action="store_true", help="compare scores instead of times")
    arguments = parser.parse_args()
    if arguments.agreement:
        agreement()
        pool_agreement()
    else:
        speed(arguments.case)
