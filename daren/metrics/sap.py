"""Separated attribute predictability (Kumar et al., 2018): does a single latent predict each factor?"""

import numpy as np
from sklearn.svm import LinearSVC

from daren.metrics.gap import top_two_gap
from daren.metrics.samples import Sample, require_classifier_size


def sap_score(train: Sample, test: Sample) -> float:
    """The mean over factors of the top-two gap in accuracy."""
    require_classifier_size(train)
    return float(top_two_gap(accuracy_matrix, train, test).mean())


def accuracy_matrix(train: Sample, test: Sample) -> np.ndarray:
    """(D, K): the test accuracy of a linear classifier that sees one unscaled latent."""
    matrix = np.empty((train.codes.shape[1], train.factors.shape[1]))
    for latent, factor in np.ndindex(matrix.shape):
        classifier = LinearSVC(C=0.01, class_weight="balanced", random_state=0)
        classifier.fit(train.codes[:, [latent]], train.factors[:, factor])
        matrix[latent, factor] = np.mean(classifier.predict(test.codes[:, [latent]]) == test.factors[:, factor])
    return matrix
