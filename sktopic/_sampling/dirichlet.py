"""The Dirichlet-multinomial likelihood of a tally, and the priors alpha and beta learnt from it.

A learnt prior has a Gamma hyperprior of shape 2. Without one, a tiny corpus drives it to infinity
and all topics become the same.
"""

import math

import numpy as np

from .compiling import kernel, step
from .tables import Tally

ALPHA_MODE, BETA_MODE = 0.1, 0.01
SMALLEST_PRIOR, LARGEST_PRIOR = 1e-10, 1e10  # products of priors and counts stay within float32
_FIXED_POINT_STEPS = 10


@step
def _log_rising(prior: float, count: float) -> tuple[float, float]:
    """lgamma(prior + count) - lgamma(prior), and its derivative in the prior."""
    product, slope = 1.0, 0.0
    if count <= 8 and count == math.floor(count):
        for i in range(int(count)):
            slope = slope * (prior + i) + product
            product *= prior + i
        return math.log(product), slope / product
    while prior < 6:  # up to where Stirling's series holds
        product *= prior / (prior + count)
        slope += count / (prior * (prior + count))
        prior += 1
    growth, low, high = math.log1p(count / prior), 1 / prior, 1 / (prior + count)
    value = (prior - 0.5) * growth + count * (math.log(prior + count) - 1) + math.log(product)
    value += high * (1 / 12 - high**2 * (1 / 360 - high**2 / 1260))
    value -= low * (1 / 12 - low**2 * (1 / 360 - low**2 / 1260))
    slope += growth - high * (0.5 + high * (1 / 12 - high**2 * (1 / 120 - high**2 / 252)))
    slope += low * (0.5 + low * (1 / 12 - low**2 * (1 / 120 - low**2 / 252)))
    return value, slope


@kernel
def _evidence(
    tally: Tally, priors: np.ndarray, sums: np.ndarray, ups: np.ndarray, downs: np.ndarray
) -> float:
    n_topics, total = priors.shape[1], 0.0
    for group in range(len(priors)):
        for i in range(tally.starts[group], tally.starts[group + 1]):
            topic, repeats = tally.topics[i], tally.repeats[i]
            prior = sums[group] if topic == n_topics else priors[group, topic]
            value, slope = _log_rising(prior, tally.values[i])
            if topic == n_topics:
                total -= repeats * value
                downs[group] += repeats * slope
            else:
                total += repeats * value
                ups[group, topic] += repeats * slope
    return total


def evidence(
    tally: Tally, priors: np.ndarray, sums: np.ndarray | None = None
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood of a tally under groups x topics priors, and its gradient in two parts.

    The gradient is `ups - downs[:, None]`; both are non-negative.
    """
    ups, downs = np.zeros(priors.shape), np.zeros(len(priors))
    sums = priors.sum(axis=1) if sums is None else sums
    return _evidence(tally, np.array(priors, order="C"), sums, ups, downs), ups, downs


class Alpha:
    """One prior over topics for all documents, fixed or learnt by Minka's fixed point.

    `strength` is the hyperprior's shape less one: how firmly it holds alpha to `mode`.
    """

    rows: np.ndarray | None = None  # each document's row of `table`

    def __init__(
        self,
        alpha: np.ndarray,
        learnt: bool,
        mode: np.ndarray | float = ALPHA_MODE,
        strength: np.ndarray | float = 1.0,
    ) -> None:
        self.alpha, self.learnt, self.mode, self.strength = alpha, learnt, mode, strength
        self.draws: list[np.ndarray] = []  # of what is learnt, once the chain has settled

    @property
    def table(self) -> np.ndarray:
        return self.alpha[None]

    @property
    def estimate(self) -> np.ndarray:
        """The alpha that the fitted model keeps: like its topics, a mean over late sweeps."""
        return np.mean(self.draws, axis=0) if self.learnt and self.draws else self.alpha

    @property
    def names_topics(self) -> bool:
        """Unequal alphas that are given, not learnt, say which topic is which."""
        return not self.learnt and bool(np.ptp(self.alpha) > 0)

    def update(self, tally: Tally, settled: bool) -> None:
        for _ in range(_FIXED_POINT_STEPS if self.learnt else 0):
            _, ups, downs = evidence(tally, self.table)
            alpha = (self.alpha * ups[0] + self.strength) / (downs[0] + self.strength / self.mode)
            self.alpha = np.clip(alpha, SMALLEST_PRIOR, LARGEST_PRIOR)
        if settled:
            self.draws.append(self.alpha)


class TermTally:
    """A tally of the terms x topics table, read as topics that each draw their terms."""

    def __init__(self, tally: Tally, n_topics: int, n_terms: int) -> None:
        cells = tally.topics < n_topics
        topics, values, repeats = tally.topics[cells], tally.values[cells], tally.repeats[cells]
        totals = np.bincount(topics, values * repeats, n_topics)
        values, pooled = np.unique(values, return_inverse=True)  # beta is the same for all topics
        self._tally = Tally(
            starts=np.array([0, len(values) + n_topics], np.int64),
            topics=np.repeat(np.array([0, 1], np.uint32), [len(values), n_topics]),
            values=np.r_[values, totals],
            repeats=np.r_[np.bincount(pooled, repeats), np.ones(n_topics)].astype(np.uint32),
        )
        self._n_terms, self.n_tokens = n_terms, totals.sum()

    def _evidence(self, beta: float) -> tuple[float, np.ndarray, np.ndarray]:
        return evidence(self._tally, np.array([[beta]]), np.array([beta * self._n_terms]))

    def log_likelihood(self, beta: float) -> float:
        """log p(terms | topics of the tokens)."""
        return self._evidence(beta)[0]

    def learn_beta(self, beta: float) -> float:
        for _ in range(_FIXED_POINT_STEPS):
            _, ups, downs = self._evidence(beta)
            beta = (beta * ups.item() + 1) / (self._n_terms * downs.item() + 1 / BETA_MODE)
        return max(beta, SMALLEST_PRIOR)
