"""A fit starts with spare topics, and later merges the most alike.

Gibbs sampling seldom undoes an early mistake that puts two themes in one topic and spreads another
over two. With topics to spare only the second happens, and merging repairs it.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from .lanes import padded

_MOST_TOPICS = 400  # finding the pairs takes time cubic in their number


def with_spares(n_topics: int) -> int:
    """How many topics to start with: a quarter more, and those that fill the last vector."""
    if not 1 < n_topics < _MOST_TOPICS:
        return n_topics
    return min(padded(n_topics + n_topics // 4 + 2), 2 * n_topics + 4)


def merged_labels(term_topic: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Each topic's number after Ward's method, on Hellinger distances, has left len(alpha).

    Larger topics get the numbers with larger alphas.
    """
    counts = csr_array(term_topic).astype(np.float64)  # sparse products round alike on any thread
    sizes = counts.sum(axis=0) + 1e-9
    roots = counts.sqrt()
    overlaps = (roots.T @ roots).toarray() / np.sqrt(np.outer(sizes, sizes))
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


def matched_labels(term_topic: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """The numbering of the topics that agrees best with earlier counts, which may be padded."""
    overlaps = csr_array(term_topic).sqrt().T @ np.sqrt(earlier[:, : term_topic.shape[1]])
    return linear_sum_assignment(overlaps, maximize=True)[1].astype(np.uint16)
