"""Measures of topic quality, and scorers for scikit-learn's searches.

Every function takes a fitted model, a pipeline that ends in one or a search that refitted one,
and numbers topics as `components_` does.
"""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.parallel import Parallel, delayed

from sktopic._cooccurrence import count_together
from sktopic._fitted import final_model, known_vocabulary, model_corpus, term_distributions
from sktopic._ranking import largest

__all__ = [
    "coherence",
    "coherence_scorer",
    "diversity",
    "exclusivity",
    "make_coherence_scorer",
    "match_topics",
    "neg_perplexity_scorer",
    "stability",
]

# The probability given to a pair of words that never meet; gensim uses the same.
_NEVER = 1e-12


def coherence(model: Any, X: Any, measure: str = "npmi", n_words: int = 10) -> np.ndarray:
    """Measure how often each topic's top words occur in the same documents.

    Parameters
    ----------
    model : fitted topic model, pipeline or search
        The model.
    X : input of `model`
        Documents in which to count. Only the presence of a word matters.
    measure : {"npmi", "umass"}, default="npmi"
        Mean over pairs of top words of the normalised pointwise mutual information, from -1 to
        1, or of the log probability of the lower-ranked word given the other, at most 0.
    n_words : int, default=10
        Top words per topic.

    Returns
    -------
    ndarray of shape (n_components,)
        Higher is better, and always finite: a word that `X` lacks counts as occurring once,
        apart from every other.

    Examples
    --------
    >>> from sktopic import LDA
    >>> from sktopic.metrics import coherence
    >>> X = [[9, 9, 0, 0], [0, 0, 9, 9]] * 5
    >>> coherence(LDA(2, random_state=0).fit(X), X, n_words=2).round(2)
    array([1., 1.])
    """
    _check_coherence_parameters(measure, n_words)
    top_terms = _top_terms(model, n_words)
    if top_terms.shape[1] < 2:
        raise ValueError("Coherence is measured on pairs of words, and the model has one term.")
    dtm = model_corpus(model, X).dtm
    documents = count_together(dtm, top_terms)
    higher, lower = np.triu_indices(top_terms.shape[1], 1)
    alone = np.maximum(documents.diagonal(axis1=1, axis2=2), 1) / dtm.shape[0]
    together = documents[:, higher, lower] / dtm.shape[0]
    log_together = np.log(together + _NEVER)
    if measure == "umass":
        return (log_together - np.log(alone[:, higher])).mean(axis=1)
    pairs = np.log(alone[:, higher] * alone[:, lower]) / log_together - 1
    pairs[together == 1] = 1  # the limit of 0 / 0, for words in every document
    return pairs.mean(axis=1)


def exclusivity(model: Any, n_words: int = 10) -> np.ndarray:
    """Measure how far each topic has its top words to itself.

    Parameters
    ----------
    model : fitted topic model, pipeline or search
        The model. For LSA, squared loadings stand in for probabilities.
    n_words : int, default=10
        Top words per topic.

    Returns
    -------
    ndarray of shape (n_components,)
        Mean over the top words of the word's probability in the topic, divided by the sum of its
        probabilities in all topics: 1 if no other topic uses them, 1/K if all do equally.
    """
    top_terms = _top_terms(model, n_words)
    probabilities = term_distributions(model)
    own = np.take_along_axis(probabilities, top_terms, axis=1)
    overall = probabilities.sum(axis=0)[top_terms]
    return np.divide(own, overall, out=np.zeros_like(own), where=overall > 0).mean(axis=1)


def diversity(model: Any, n_words: int = 25) -> float:
    """Measure the share of distinct words among the top words of all topics.

    Parameters
    ----------
    model : fitted topic model, pipeline or search
        The model.
    n_words : int, default=25
        Top words per topic.

    Returns
    -------
    float
        1 if no two topics share a top word, 1/K if all have the same ones.
    """
    top_terms = _top_terms(model, n_words)
    return len(np.unique(top_terms)) / top_terms.size


def match_topics(model: Any, other: Any) -> tuple[np.ndarray, np.ndarray]:
    """Pair the topics of two models one to one, so that they overlap most in total.

    Parameters
    ----------
    model, other : fitted topic model, pipeline or search
        Models of the same vocabulary. For LSA, squared loadings stand in for probabilities.

    Returns
    -------
    partners : ndarray of shape (n_components,)
        For each topic of `model` a topic of `other`, or -1 if `other` has too few.
    overlaps : ndarray of shape (n_components,)
        The probability mass that each pair has in common (one minus their total-variation
        distance), from 0 to 1.
    """
    ours, theirs = term_distributions(model), term_distributions(other)
    our_words, their_words = known_vocabulary(model), known_vocabulary(other)
    both_known = our_words is not None and their_words is not None
    if ours.shape[1] != theirs.shape[1] or (both_known and np.any(our_words != their_words)):
        raise ValueError("Topics can be matched only between models of the same vocabulary.")
    overlap = 1 - cdist(ours, theirs, "cityblock") / 2
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    partners, overlaps = np.full(len(ours), -1), np.zeros(len(ours))
    partners[rows], overlaps[rows] = columns, overlap[rows, columns].clip(0, 1)
    return partners, overlaps


def stability(
    model: Any,
    X: Any,
    *,
    n_refits: int = 4,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
    authors: Any = None,
    metadata: Any = None,
) -> np.ndarray:
    """Measure how well each topic comes back when the model is fitted with other seeds.

    Parameters
    ----------
    model : fitted topic model, pipeline or search
        The model, which is left as it is. A pipeline's earlier steps are not refitted.
    X : input of `model`
        The training documents.
    n_refits : int, default=4
        Fits to compare with.
    n_jobs : int, default=None
        Fits to run at once.
    random_state : int, RandomState instance or None, default=0
        Source of their seeds.
    authors, metadata : optional
        Side data, if `X` does not carry it.

    Returns
    -------
    ndarray of shape (n_components,)
        Each topic's mean overlap with its partners (see `match_topics`), from 0 to 1.
    """
    check_scalar(n_refits, "n_refits", Integral, min_val=1)
    final = final_model(model)
    corpus = model_corpus(model, X, authors=authors, metadata=metadata)
    seeds = check_random_state(random_state).randint(2**31 - 1, size=n_refits).tolist()
    refits = Parallel(n_jobs=n_jobs, prefer="threads", return_as="generator")(
        delayed(clone(final).set_params(random_state=seed).fit)(corpus) for seed in seeds
    )
    return np.mean([match_topics(final, refit)[1] for refit in refits], axis=0)


def _top_terms(model: Any, n_words: int) -> np.ndarray:
    check_scalar(n_words, "n_words", Integral, min_val=1)
    return np.array([largest(row, n_words) for row in final_model(model).components_])


def _check_coherence_parameters(measure: str, n_words: int) -> None:
    if measure not in ("npmi", "umass"):
        raise ValueError(f"measure must be 'npmi' or 'umass'; got {measure!r}.")
    check_scalar(n_words, "n_words", Integral, min_val=2)


class _Scorer:
    """A scorer that needs no target and asks for side data under metadata routing."""

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        for name in ("authors", "metadata", "sample_weight"):
            request.score.add_request(param=name, alias=True)
        return request


class _NegPerplexityScorer(_Scorer):
    """Minus the held-out perplexity, as `scoring=` for LDA, AuthorTopic, DMR and pipelines.

    Perplexities over different vocabularies or weightings cannot be compared: search over a
    vectorizer with `coherence_scorer`.
    """

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        authors: Any = None,
        metadata: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        model = final_model(estimator)
        if not hasattr(model, "perplexity"):
            raise TypeError(
                f"{type(model).__name__} gives no probabilities, so it has no perplexity. "
                "Use its own score (scoring=None) or coherence_scorer."
            )
        corpus = model_corpus(estimator, X, authors=authors, metadata=metadata)
        return -float(np.exp(-model.score(corpus, sample_weight=sample_weight)))

    def __repr__(self) -> str:
        return "neg_perplexity_scorer"


class _CoherenceScorer(_Scorer):
    """The mean coherence of the topics in the held-out documents, as `scoring=`.

    Side data and document weights are accepted and play no part.
    """

    def __init__(self, measure: str, n_words: int) -> None:
        self.measure = measure
        self.n_words = n_words

    def __call__(self, estimator: Any, X: Any, y: Any = None, **routed: Any) -> float:
        return float(coherence(estimator, X, self.measure, self.n_words).mean())

    def __repr__(self) -> str:
        return f"make_coherence_scorer({self.measure!r}, n_words={self.n_words})"


def make_coherence_scorer(measure: str = "npmi", n_words: int = 10) -> _CoherenceScorer:
    """Make a scorer of the mean `coherence` in the held-out documents.

    Unlike perplexity, it can compare candidates whose vocabularies differ. `coherence_scorer` is
    this with the defaults.

    Parameters
    ----------
    measure : {"npmi", "umass"}, default="npmi"
        As in `coherence`.
    n_words : int, default=10
        Top words per topic.

    Returns
    -------
    callable
        For the `scoring` of a search or cross-validation, alone or in a dict.
    """
    # Checked here because a search turns an error in a scorer into NaN.
    _check_coherence_parameters(measure, n_words)
    return _CoherenceScorer(measure, n_words)


neg_perplexity_scorer = _NegPerplexityScorer()
coherence_scorer = make_coherence_scorer()
