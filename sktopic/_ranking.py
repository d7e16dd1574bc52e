"""Pick the best few of many scores."""

import math

import numpy as np


def largest(scores: np.ndarray, n: int) -> np.ndarray:
    """Positions of the `n` largest scores, largest first; ties go to the earlier position."""
    n = min(n, len(scores))
    if n == 0:
        return np.empty(0, dtype=np.intp)
    scores = np.ascontiguousarray(scores)
    # n stretches reach this floor. np.partition crawls on the tied zero counts of a topic.
    starts = np.arange(0, len(scores), math.isqrt(len(scores) // n))
    floor = np.sort(np.maximum.reduceat(scores, starts))[-n]
    candidates = np.flatnonzero(scores >= floor)
    return candidates[np.argsort(-scores[candidates], kind="stable")[:n]]


def relevance_scores(components: np.ndarray, term_counts: np.ndarray, weight: float) -> np.ndarray:
    """``p(word | topic) / p(word) ** (1 - weight)``, the exponential of LDAvis's relevance."""
    # A term that training never saw would have an infinite ratio in every topic.
    overall = np.where(term_counts > 0, term_counts / term_counts.sum(), np.inf)
    return components / overall ** (1 - weight)
