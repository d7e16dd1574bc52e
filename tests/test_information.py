"""The structured covariance of DMR's coefficients, against a dense matrix built by enumeration."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import polygamma
from scipy.stats import betabinom, dirichlet_multinomial

from sktopic.inspection._information import CoefficientCovariance, _own_information


def own_information(priors, length):
    counts = np.arange(length + 1)[:, None]
    chances = betabinom.pmf(counts, length, priors, priors.sum() - priors)
    return priors**2 * (chances * (polygamma(1, priors) - polygamma(1, priors + counts))).sum(0)


def document_information(priors, length):
    coupling = polygamma(1, priors.sum()) - polygamma(1, priors.sum() + length)
    return np.diag(own_information(priors, length)) - coupling * np.outer(priors, priors)


def test_the_reference_is_the_variance_of_the_score():
    priors, length, step = np.array([0.2, 1.5, 0.05]), 5, 1e-5
    counts = np.array([(i, j, length - i - j) for i in range(6) for j in range(6 - i)])

    def log_chances(shift):
        return np.array([dirichlet_multinomial.logpmf(c, priors * shift, length) for c in counts])

    scores = np.array([log_chances(np.exp(e)) - log_chances(np.exp(-e)) for e in step * np.eye(3)])
    scores /= 2 * step
    variance = scores * np.exp(log_chances(1)) @ scores.T
    np.testing.assert_allclose(document_information(priors, length), variance, atol=1e-7)


@given(st.lists(st.floats(-7, 5), min_size=2, max_size=6), st.integers(1, 3000))
def test_truncated_sum_is_close_to_the_whole(log_priors, length):
    priors = np.exp(log_priors)
    found = _own_information(priors[None], np.array([length]))[0]
    tolerance = 1e-6 if length <= 64 else 0.01
    np.testing.assert_allclose(found, own_information(priors, length), rtol=tolerance)


@pytest.mark.parametrize("alpha", [[0.1, 0.1, 0.1], [5, 0.05, 0.05], [2, 4, 9]])
@pytest.mark.parametrize("n_groups", [3, 25])
@pytest.mark.parametrize("with_numbers", [False, True])
def test_variances_match_the_dense_inverse(alpha, n_groups, with_numbers):
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(75), np.eye(n_groups)[np.arange(75) % n_groups]])
    if with_numbers:
        design = np.column_stack([design, rng.normal(size=75)])
    n_features = design.shape[1]
    priors = alpha * np.exp(design @ rng.normal(0, 0.4, (n_features, 3)))
    lengths = rng.integers(1, 60, 75)
    precision = rng.uniform(0.5, 2, (3, n_features))
    dense = np.diag(precision.ravel())
    for row, prior, length in zip(design, priors, lengths, strict=True):
        dense += np.kron(document_information(prior, length), np.outer(row, row))
    gradient = rng.normal(size=(3, 8, n_features))
    flat = gradient.transpose(1, 0, 2).reshape(8, -1)
    expected = np.einsum("qi,iq->q", flat, np.linalg.solve(dense, flat.T))

    covariance = CoefficientCovariance(sp.csr_array(design), priors, lengths, precision)
    found = covariance.variance(gradient, np.arange(n_features))
    np.testing.assert_allclose(found, expected, rtol=0.05 if with_numbers else 1e-6)
