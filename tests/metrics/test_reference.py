"""Agreement with disentanglement_lib."""

import numpy as np
import pytest

from benchmarks.metric_cases import EXPECTED, Reference
from daren.metrics import mutual_information, score_codes, score_representation
from daren.metrics.dci import concentration, importance_and_accuracy
from daren.metrics.samples import Sample

WITH_DCI = [name for name, case in EXPECTED.items() if "dci" in case]


@pytest.mark.parametrize("name", EXPECTED)
def test_mig_sap_and_modularity_match_on_the_stored_rows(name):
    case = Reference(name)
    scores = score_codes(case.codes, case.factors, metrics=("mig", "sap", "modularity"))
    for metric in ("mig", "sap", "modularity"):
        assert getattr(scores, metric) == pytest.approx(case.scores[metric], abs=1e-3)
    matrix = mutual_information(case.codes[:10_000], case.factors[:10_000])
    np.testing.assert_allclose(matrix, case.expected["mig"]["mutual_information"], atol=1e-9)


@pytest.mark.parametrize("name", ["shapes3d_rotated", "shapes3d_collapsed", "dsprites_collapsed"])
def test_sampled_scores_match(name):
    case = Reference(name)
    scores = score_representation(case.represent, case.sizes, metrics=("factor_vae", "beta_vae"), batch_size=16_000)
    assert scores.factor_vae == pytest.approx(case.scores["factor_vae"], abs=0.025)
    assert scores.beta_vae == pytest.approx(case.scores["beta_vae"], abs=0.025)


def test_dci_matches_on_an_entangled_code():
    case = Reference("shapes3d_rotated")
    scores = score_codes(case.codes, case.factors, metrics="dci")
    for metric in ("dci", "dci_completeness", "dci_informativeness"):
        assert getattr(scores, metric) == pytest.approx(case.scores[metric], abs=0.002)


@pytest.mark.parametrize(("name", "factor"), [("shapes3d_aligned", 4), ("dsprites_collapsed", 3)])
def test_importances_match(name, factor):
    case = Reference(name)
    labels = case.factors[:, [factor]]
    train, test = Sample(case.codes[:10_000], labels[:10_000]), Sample(case.codes[10_000:], labels[10_000:])
    importance, _ = importance_and_accuracy(train, test)
    expected = np.array(case.expected["dci"]["importance_matrix"])
    np.testing.assert_allclose(importance, expected[:, [factor]], atol=0.005)


@pytest.mark.parametrize("name", WITH_DCI)
def test_the_librarys_importances_give_its_scores(name):
    expected = EXPECTED[name]["dci"]
    importance = np.array(expected["importance_matrix"])
    assert concentration(importance) == pytest.approx(expected["disentanglement"])
    assert concentration(importance.T) == pytest.approx(expected["completeness"])
