"""Scores for any tool's topics. None of sktopic's code takes part."""

import numpy as np
import scipy.sparse as sp
from numba import njit

FOLD_IN_PASSES = 30


def perplexity(topics: np.ndarray, priors: np.ndarray, counts: sp.csr_array) -> float:
    """Predict half of each document from its other half. `priors` has one row, or one for each."""
    seen, hidden = halves(counts)
    priors = np.full((counts.shape[0], len(topics)), priors, dtype=np.float64)
    shares = _fold_in(seen.indptr, seen.indices, seen.data, _by_term(topics), priors)
    return perplexity_given(shares, topics, hidden)


def perplexity_given(shares: np.ndarray, topics: np.ndarray, hidden: sp.csr_array) -> float:
    """Predict the hidden tokens of documents from their shares of the topics."""
    by_term, total = _by_term(topics), 0.0
    for document, share in enumerate(shares):
        entries = slice(*hidden.indptr[document : document + 2])
        total += hidden.data[entries] @ np.log(by_term[hidden.indices[entries]] @ share)
    return float(np.exp(-total / hidden.sum()))


def halves(counts: sp.csr_array) -> tuple[sp.csr_array, sp.csr_array]:
    """Toss a coin for each token."""
    heads = np.random.default_rng(0).binomial(counts.data, 0.5)
    hidden = counts - sp.csr_array((heads, counts.indices, counts.indptr), shape=counts.shape)
    return counts - hidden, hidden


def npmi(topics: np.ndarray, counts: sp.csr_array) -> float:
    """Mean normalised PMI of the pairs among each topic's ten top terms, counted in documents."""
    occurs = sp.csc_array(counts > 0, dtype=np.int32)
    first, second = np.triu_indices(10, k=1)
    means = []
    for topic in topics:
        top = occurs[:, np.argpartition(topic, -10)[-10:]]
        log_p = np.log((top.T @ top).toarray() / counts.shape[0] + 1e-12)
        means.append(np.mean((log_p[first, first] + log_p[second, second]) / log_p[first, second]))
    return float(np.mean(means)) - 1


def _by_term(topics: np.ndarray) -> np.ndarray:
    return np.array(topics.T, dtype=np.float64, order="C")


@njit
def _fold_in(
    starts: np.ndarray,
    terms: np.ndarray,
    counts: np.ndarray,
    by_term: np.ndarray,
    priors: np.ndarray,
) -> np.ndarray:
    """Shares by CVB0 (Asuncion et al. 2009): a token's topics follow from the other tokens'."""
    shares = np.empty_like(priors)
    for document, prior in enumerate(priors):
        first, last = starts[document], starts[document + 1]
        beliefs = np.zeros((last - first, len(prior)))
        expected, weights = np.zeros(len(prior)), np.empty(len(prior))
        for _ in range(FOLD_IN_PASSES):
            for entry in range(first, last):
                belief, term = beliefs[entry - first], by_term[terms[entry]]
                for k in range(len(prior)):
                    weights[k] = term[k] * (prior[k] + max(expected[k] - belief[k], 0.0))
                scale = 1 / weights.sum()
                for k in range(len(prior)):
                    expected[k] += counts[entry] * (weights[k] * scale - belief[k])
                    belief[k] = weights[k] * scale
        shares[document] = (prior + expected) / (prior + expected).sum()
    return shares
