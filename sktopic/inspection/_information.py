"""How well DMR's coefficients would be known if every token's topic were observed.

With ``a_dk = exp(x_d . b_k)``, a document's topic counts are Dirichlet-multinomial, and their
Fisher information about ``log a_d`` is ``diag(w_d) - c_d a_d a_d'``. The first part gives one
block per topic. The second couples all topics, through the concentration ``A_d = sum_k a_dk``,
and would make the matrix (topics x features) squared. It is projected on the span of the features,
which is exact for a single label per document and leaves one more block to invert.
"""

import math

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh
from scipy.special import polygamma

from sktopic._sampling.compiling import kernel

# Counts up to this are summed exactly; the rest, which add little, enter through their mean.
_EXACT_COUNTS = 64


class CoefficientCovariance:
    """Inverse of the Fisher information plus the prior precision.

    The covariance of topics k and l is ``(k == l) * blocks[k] + factors[k] @ factors[l].T``.

    Parameters
    ----------
    design : documents x features
    priors : documents x topics
    lengths : tokens in each document, at least 1
    precision : topics x features, of the coefficients' priors
    """

    def __init__(
        self, design: sp.csr_array, priors: np.ndarray, lengths: np.ndarray, precision: np.ndarray
    ) -> None:
        n_topics, n_features = precision.shape
        rows = design.toarray() if design.nnz > 0.1 * math.prod(design.shape) else design

        def gram(weights: np.ndarray) -> np.ndarray:
            product = rows.T @ (sp.diags_array(weights) @ rows)
            return product.toarray() if sp.issparse(product) else product

        totals = priors.sum(axis=1)
        coupling = totals * (polygamma(1, totals) - polygamma(1, totals + lengths))
        own = _own_information(priors, lengths)

        self.blocks = np.empty((n_topics, n_features, n_features))
        self.factors = np.empty_like(self.blocks)
        schur = gram(coupling * totals)
        for topic in range(n_topics):
            self.blocks[topic] = np.linalg.inv(gram(own[:, topic]) + np.diag(precision[topic]))
            cross = gram(coupling * priors[:, topic])
            self.factors[topic] = self.blocks[topic] @ cross
            schur -= cross @ self.factors[topic]
        variances, directions = eigh(schur)
        kept = variances > 1e-12 * variances[-1]  # collinear features leave zeros
        inverse_root = directions * np.where(kept, variances, np.inf) ** -0.5
        for factor in self.factors:
            factor[:] = factor @ inverse_root

    def variance(self, gradient: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Variances of quantities whose gradient is topics x quantities x `features`."""
        blocks = self.blocks[:, features[:, None], features]
        shared = np.tensordot(gradient, self.factors[:, features], axes=([0, 2], [0, 1]))
        return ((gradient @ blocks) * gradient).sum(axis=(0, 2)) + (shared**2).sum(axis=1)


def _own_information(priors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """``w = a^2 E[sum over j < n of 1 / (a + j)^2]``, for a beta-binomial topic count n."""
    information = np.empty_like(priors)
    _fill_information(priors, priors.sum(axis=1), lengths, information)
    return information


@kernel
def _fill_information(
    priors: np.ndarray, totals: np.ndarray, lengths: np.ndarray, information: np.ndarray
) -> None:
    for document in range(len(priors)):
        length, total = lengths[document], totals[document]
        exact = min(length, _EXACT_COUNTS)
        log_scale = math.lgamma(total) - math.lgamma(total + length)
        for topic in range(priors.shape[1]):
            a = priors[document, topic]
            rest = max(total - a, 1e-12)
            chance = math.exp(log_scale + math.lgamma(rest + length) - math.lgamma(rest))
            above, excess, expected = 1.0, length * a / total, 0.0
            for count in range(exact):
                above -= chance  # now P(n > count)
                excess -= above  # now E[max(n - count - 1, 0)]
                expected += above / (a + count) ** 2
                chance *= (length - count) * (a + count)
                chance /= (count + 1) * (rest + (length - count - 1))
            if exact < length and above > 1e-9 and excess > 0:
                start = a + exact - 0.5
                expected += above * (1 / start - 1 / (start + excess / above))
            information[document, topic] = a * a * max(expected, 0.0)
