"""A fit starts with spare topics, and later merges the most alike.

Gibbs sampling seldom undoes an early mistake that puts two themes in one topic and spreads another
over two. With topics to spare only the second happens, and merging repairs it.
"""

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from .allocating import padded
from .compiling import kernel

_MOST_TOPICS = 400  # finding the pairs takes time cubic in their number
_MOST_SPARES = 44  # more cost more than they gain


def with_spares(n_topics: int) -> int:
    """How many topics to start with: about twice as many if they are few, in whole vectors."""
    if not 1 < n_topics < _MOST_TOPICS:
        return n_topics
    return min(padded(n_topics + max(2, min(n_topics - 4, _MOST_SPARES))), 2 * n_topics + 4)


def spare_stage_beta(n_tokens: float, n_topics: int, n_terms: int) -> float:
    """High, so that terms move easily, but short of drowning a topic's few tokens."""
    return float(np.clip(n_tokens / (4 * n_topics * n_terms), 0.1, 0.3))


def merged_labels(term_topic: np.ndarray, n_topics: int, alpha: np.ndarray) -> np.ndarray:
    """Each topic's number after Ward's method, on Hellinger distances, has left len(alpha).

    The counts may be padded. Larger topics get the numbers with larger alphas.
    """
    overlaps = _overlaps(term_topic, term_topic, n_topics)
    sizes = overlaps.diagonal() + 1e-9
    overlaps /= np.sqrt(np.outer(sizes, sizes))
    costs = (1 - overlaps) * np.outer(sizes, sizes) / np.add.outer(sizes, sizes)
    np.fill_diagonal(costs, np.inf)
    labels = np.arange(len(sizes))
    for _ in range(len(sizes) - len(alpha)):
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        joined = (sizes[a] + sizes) * costs[a] + (sizes[b] + sizes) * costs[b] - sizes * costs[a, b]
        sizes[a] += sizes[b]
        costs[a] = costs[:, a] = joined / (sizes[a] + sizes)
        costs[b] = costs[:, b] = np.inf
        labels[labels == b] = a
    kept = np.unique(labels)
    numbers = np.zeros(len(sizes), np.uint16)
    numbers[kept[np.argsort(sizes[kept], kind="stable")]] = np.argsort(alpha, kind="stable")
    return numbers[labels]


def matched_labels(term_topic: np.ndarray, n_topics: int, earlier: np.ndarray) -> np.ndarray:
    """The numbering of the topics that agrees best with earlier counts."""
    overlaps = _overlaps(term_topic, earlier, n_topics)
    return linear_sum_assignment(overlaps, maximize=True)[1].astype(np.uint16)


def _overlaps(left: np.ndarray, right: np.ndarray, n_topics: int) -> np.ndarray:
    """sqrt(left).T @ sqrt(right), with no copy of either and no BLAS, whose rounding varies."""
    overlaps = np.zeros((n_topics, n_topics))
    _add_overlaps(left, right, np.empty(n_topics), overlaps)
    return overlaps


@kernel
def _add_overlaps(left: np.ndarray, right: np.ndarray, roots: np.ndarray, out: np.ndarray) -> None:
    for term in range(len(left)):
        for k in range(len(roots)):
            roots[k] = np.sqrt(right[term, k])
        for topic in range(len(roots)):
            if left[term, topic] > 0:
                root = np.sqrt(left[term, topic])
                for k in range(len(roots)):
                    out[topic, k] += root * roots[k]
