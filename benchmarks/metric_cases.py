"""Synthetic codes, and the scores that disentanglement_lib gives those in `metric_references/`."""

import json
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).with_name("metric_references")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())["cases"]


class Reference:
    """A code that is the sum of one table row per factor, and the 15,000 rows that the library scored."""

    def __init__(self, name):
        self.expected = EXPECTED[name]
        with np.load(FOLDER / self.expected["file"]) as arrays:
            self.sizes = tuple(arrays["factor_sizes"])
            self.tables = [arrays[f"table_{factor}"] for factor in range(len(self.sizes))]
            self.factors = np.concatenate([arrays["factors_train"], arrays["factors_test"]])
        self.codes = self.represent(self.factors)

    def represent(self, values):
        return sum(table.take(column, axis=0) for table, column in zip(self.tables, values.T, strict=True))

    @property
    def scores(self):
        """The library's scores under our names; the sampled ones are means over three seeds."""
        expected = self.expected
        scores = {
            "mig": expected["mig"]["discrete_mig"],
            "sap": expected["sap"]["SAP_score"],
            "modularity": expected["modularity"]["modularity_score"],
            "factor_vae": expected["factor_vae"]["eval_accuracy"]["mean"],
            "beta_vae": expected["beta_vae"]["eval_accuracy"]["mean"],
        }
        if "dci" in expected:
            scores["dci"] = expected["dci"]["disentanglement"]
            scores["dci_completeness"] = expected["dci"]["completeness"]
            scores["dci_informativeness"] = expected["dci"]["informativeness_test"]
        return scores


def whole_grid(sizes):
    """Every combination of values, (cells, K), in C order."""
    return np.indices(sizes).reshape(len(sizes), -1).T


def noisy_rows(sizes, latents, rows, *, mixing, noise, seed=0):
    """Codes and factors. Latent k holds factor k; `mixing` bends every factor into every latent."""
    random = np.random.default_rng(seed)
    factors = random.integers(sizes, size=(rows, len(sizes)))
    scaled = (factors - factors.mean(axis=0)) / factors.std(axis=0)
    mixed = np.tanh(scaled @ random.normal(size=(len(sizes), latents)))
    return scaled @ np.eye(len(sizes), latents) + mixing * mixed + noise * random.normal(size=mixed.shape), factors
