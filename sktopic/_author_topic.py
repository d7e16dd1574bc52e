"""The author-topic model."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from sktopic import _limits
from sktopic._authors import author_positions, encode_authors, warn_of_joined_names
from sktopic._base import SampledTopicModel, Setup
from sktopic._corpus import Corpus
from sktopic._sampling.dirichlet import SMALLEST_PRIOR, Alpha
from sktopic._sampling.entries import Rows
from sktopic._sampling.fitting import Outcome
from sktopic._sampling.starting import Start

_CELLS_PER_BLOCK = 2**23  # terms x candidates

_FORGOTTEN = (
    "This AuthorTopic was fitted with authors, so it needs them here too: pass "
    "Corpus(dtm, authors=...) or the keyword authors=. Give [] for a document whose authors are "
    "unknown."
)


class AuthorTopic(SampledTopicModel):
    """The author-topic model (Rosen-Zvi et al. 2004), fitted by collapsed Gibbs sampling.

    Each author has a distribution over topics. A token of term w takes topic k, jointly with one
    of its document's authors a, in proportion to
    ``(n_ak + alpha_k) / (n_a + sum(alpha)) * (n_kw + beta) / (n_k + V * beta)``.

    Authors come in a `Corpus` or as the keyword ``authors=``. One that `fit` never saw has the
    prior `alpha_`, and so has a document without any. Shares from `transform` reflect the
    authors, so do not go on to predict the authors from them.

    Parameters
    ----------
    n_components : int, default=10
        Number of topics, K.
    alpha : "auto", float or array-like of shape (n_components,), default="auto"
        Prior weight of each topic for an author. "auto" learns it; numbers are used as given.
    beta, max_iter, n_jobs, warm_start, random_state, verbose
        As in `LDA`.

    Attributes
    ----------
    authors_ : ndarray of shape (n_authors,)
        Names, sorted; `partial_fit` appends new ones.
    author_topic_ : ndarray of shape (n_authors, n_components)
        Each author's distribution over topics.
    author_counts_ : ndarray of shape (n_authors,)
        Training tokens of each author, averaged over late sweeps.
    components_ : ndarray of shape (n_components, n_terms)
        This and the other attributes are as in `LDA`.

    Examples
    --------
    >>> from sktopic import AuthorTopic
    >>> counts = [[9, 6, 0, 0], [8, 7, 0, 0], [0, 0, 4, 6], [3, 2, 2, 3]]
    >>> model = AuthorTopic(2, random_state=0).fit(counts, authors=["A", "A", "B", ["A", "B"]])
    >>> model.author_topic_.round(1)
    array([[1., 0.],
           [0., 1.]])
    >>> model.authors_[model.author_log_likelihood([[0, 0, 1, 2]]).argmax()]
    'B'
    """

    authors_: np.ndarray
    author_topic_: np.ndarray
    author_counts_: np.ndarray

    def author_log_likelihood(self, X: Any, candidates: Iterable[Any] | None = None) -> np.ndarray:
        """Ask who wrote each document: its log-likelihood if each candidate wrote it alone.

        Parameters
        ----------
        X : Corpus, sparse matrix, array or data frame of shape (n_documents, n_terms)
            Any authors that it holds are not used.
        candidates : list of names, default=None
            Some of `authors_`; by default all.

        Returns
        -------
        ndarray of shape (n_documents, n_candidates)
            Summed over tokens, with columns in the order of the candidates.
        """
        dtm = self._check_input(X, reset=False).dtm
        if not len(self.authors_):
            raise ValueError("This AuthorTopic was fitted without authors, so it knows none.")
        mixtures = self.author_topic_[author_positions(candidates, self.authors_)]
        _limits.check_result(dtm.shape[0], len(mixtures))
        terms, columns = np.unique(dtm.indices, return_inverse=True)
        weights = dtm.data * np.float64(self.weight_scale_)
        dtm = csr_array((weights, columns, dtm.indptr), shape=(dtm.shape[0], len(terms)))
        term_topic, step = self.components_.T[terms], 1 + _CELLS_PER_BLOCK // (1 + len(terms))
        result = np.empty((dtm.shape[0], len(mixtures)))
        for first in range(0, len(mixtures), step):
            block = slice(first, first + step)
            result[:, block] = dtm @ np.log(term_topic @ mixtures[block].T)
        return result

    def _set_up(self, corpus: Corpus, alpha: Alpha, start: Start) -> Setup:
        known = [] if start is Start.FRESH else self.authors_.tolist()
        if corpus.authors is None and known:
            raise ValueError(_FORGOTTEN)
        names: list[Any] = []
        if corpus.authors is not None:
            names, bylines = encode_authors(corpus.authors, known, growing=True)
        if not names:
            warnings.warn(
                "AuthorTopic was given no authors, so it is LDA. Pass Corpus(dtm, authors=...) "
                "or the keyword authors=.",
                stacklevel=4,
            )
            self.authors_ = np.array([], dtype=object)
            return Setup(alpha)
        warn_of_joined_names(names)
        _limits.check_bylines(bylines)
        bylines = _with_anonymous_authors(bylines)
        _limits.check_tables(self.n_components, authors=bylines.shape[1])
        earlier = None
        if start is not Start.FRESH:
            earlier = np.zeros((bylines.shape[1], self.n_components))
            earlier[: len(known)] = np.maximum(self._author_priors() - self.alpha_, 0)
        self.authors_ = np.array(names, dtype=object)
        return Setup(alpha, bylines, earlier)

    def _keep_side_results(
        self, setup: Setup, outcome: Outcome, order: np.ndarray, start: Start
    ) -> None:
        counts = np.zeros((len(self.authors_), len(order)))
        if outcome.means.authors is not None:
            counts += np.maximum(outcome.means.authors[: len(counts), order], 0)
        if start is Start.STREAM and setup.earlier_authors is not None:
            counts += setup.earlier_authors[: len(counts)]
        self.author_counts_ = counts.sum(axis=1)
        counts += setup.alpha.estimate[order]
        self.author_topic_ = counts / counts.sum(axis=1, keepdims=True)

    def _author_priors(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Counts plus alpha."""
        return self.author_topic_[rows] * (self.author_counts_[rows, None] + self.alpha_.sum())

    def _signatories(self, corpus: Corpus) -> tuple[np.ndarray, csr_array]:
        """Counts plus alpha of those who sign these documents, and bylines over them."""
        if corpus.authors is None:
            raise ValueError(_FORGOTTEN)
        bylines = _with_anonymous_authors(encode_authors(corpus.authors, self.authors_)[1])
        authors, columns = np.unique(bylines.indices, return_inverse=True)
        priors, known = np.tile(self.alpha_, (len(authors), 1)), authors < len(self.authors_)
        priors[known] = self._author_priors(authors[known])
        return priors, csr_array((bylines.data, columns, bylines.indptr))

    def _priors(self, corpus: Corpus) -> tuple[np.ndarray, Rows]:
        if not len(self.authors_):
            return super()._priors(corpus)
        # With their full counts, all the documents of a prolific author would look alike.
        priors, bylines = self._signatories(corpus)
        priors *= self.alpha_.sum() / priors.sum(axis=1, keepdims=True)
        means = (bylines @ priors) / np.diff(bylines.indptr)[:, None]
        return np.maximum(means, SMALLEST_PRIOR), Rows.one_each(np.arange(len(corpus)))

    def _completion_priors(self, corpus: Corpus) -> tuple[np.ndarray, Rows]:
        if not len(self.authors_):
            return super()._priors(corpus)
        priors, bylines = self._signatories(corpus)
        return priors, Rows.of(bylines)


def _with_anonymous_authors(bylines: csr_array) -> csr_array:
    """Give each unsigned document an author of its own, in a new column."""
    unsigned = np.flatnonzero(np.diff(bylines.indptr) == 0)
    cells = np.ones(len(unsigned), np.int32), (unsigned, np.arange(len(unsigned)))
    return csr_array(hstack([bylines, csr_array(cells, shape=(bylines.shape[0], len(unsigned)))]))
