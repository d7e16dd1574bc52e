"""Look up the words, documents and authors of topics."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.utils import _safe_indexing, check_scalar, gen_batches, indexable

from sktopic._authors import author_positions
from sktopic._corpus import Corpus
from sktopic._fitted import final_model, has_authors, is_probabilistic, model_corpus, vocabulary_of
from sktopic._ranking import largest, relevance_scores
from sktopic.inspection._tables import Table, Topics, chosen_topics, ranked_by_topic

_SHARES_PER_BLOCK = 2**19
_DEFAULT_WEIGHTS = {"probability": 1.0, "relevance": 0.6, "frex": 0.5}


def top_words(
    model: Any,
    topic: Topics = None,
    *,
    n: int = 10,
    by: str = "probability",
    weight: float | None = None,
    vocabulary: ArrayLike | None = None,
) -> Table:
    """List the words that best describe each topic, with their scores.

    Parameters
    ----------
    model : fitted topic model, pipeline or search
        The model. LSA's words are ranked by loading, and only `by="probability"` applies.
    topic : int or list of int, default=None
        The topics to look up; None means all.
    n : int, default=10
        Words per topic.
    by : {"probability", "relevance", "frex"}, default="probability"
        Relevance is ``p(word | topic) / p(word) ** (1 - weight)``. FREX is the harmonic
        mean of the word's quantiles in the topic by exclusivity (with `weight`) and by
        probability (with ``1 - weight``). Both demote words that every topic uses.
    weight : float from 0 to 1, default=None
        None means 0.6 for relevance and 0.5 for FREX.
    vocabulary : array-like of str, default=None
        The words, if the model does not know them.

    Returns
    -------
    dict of arrays
        Columns `topic`, `rank`, `word`, `term` (its column in `components_`), `probability` (its
        entry there) and `score`.

    Examples
    --------
    >>> from sktopic import LDA
    >>> from sktopic.inspection import top_words
    >>> model = LDA(2, random_state=0).fit([[9, 5, 0, 0], [0, 0, 3, 6]] * 5)
    >>> top_words(model, 0, n=2, vocabulary=["apple", "pear", "pug", "collie"])["word"].tolist()
    ['apple', 'pear']
    """
    check_scalar(n, "n", Integral, min_val=1)
    if by not in _DEFAULT_WEIGHTS:
        raise ValueError(f"by must be one of {list(_DEFAULT_WEIGHTS)}; got {by!r}.")
    if by != "probability":
        _require_probabilities(model, f"by={by!r}")
    elif weight is not None:
        raise ValueError("weight applies only with by='relevance' or by='frex'.")
    balance = _DEFAULT_WEIGHTS[by] if weight is None else weight
    check_scalar(balance, "weight", Real, min_val=0, max_val=1)
    final, words = final_model(model), vocabulary_of(model, vocabulary)
    over_topics = final.components_.sum(axis=0)

    def best(probabilities: np.ndarray) -> Table:
        scores = probabilities
        if by == "relevance":
            scores = relevance_scores(probabilities, final.term_counts_, balance)
        elif by == "frex":
            exclusive = rankdata(probabilities / over_topics)
            frequent = rankdata(probabilities)
            scores = 1 / (balance / exclusive + (1 - balance) / frequent) / len(words)
        terms = largest(scores, n)
        return {
            "word": words[terms],
            "term": terms,
            "probability": probabilities[terms],
            "score": scores[terms],
        }

    topics = chosen_topics(model, topic)
    return ranked_by_topic(topics, (best(final.components_[k]) for k in topics))


def top_documents(
    model: Any,
    X: Any,
    topic: Topics = None,
    *,
    n: int = 10,
    min_tokens: float = 0,
    authors: Any = None,
    metadata: Any = None,
) -> Table:
    """Find the documents with the largest share of each topic.

    `X` is read in blocks of rows, so the documents x topics matrix is never held.

    Parameters
    ----------
    model : fitted topic model, pipeline or search
        The model.
    X : input of `model`
        The documents to search.
    topic : int or list of int, default=None
        The topics to look up; None means all.
    n : int, default=10
        Documents per topic, at most.
    min_tokens : float, default=0
        Skip documents whose counts sum to less. Empty ones are always skipped.
    authors, metadata : optional
        Side data, if `X` does not carry it.

    Returns
    -------
    dict of arrays
        Columns `topic`, `rank`, `document` (row position in `X`, as for `iloc`) and `share` (for
        LSA, the coordinate).
    """
    check_scalar(n, "n", Integral, min_val=1)
    check_scalar(min_tokens, "min_tokens", Real, min_val=0)
    final, topics = final_model(model), chosen_topics(model, topic)
    documents = _Documents(model, X, authors, metadata)
    best = [{"document": np.empty(0, dtype=np.intp), "share": np.empty(0)} for _ in topics]
    block_size = max(1, _SHARES_PER_BLOCK // len(final.components_))
    for block in gen_batches(len(documents), block_size):
        corpus = documents[block]
        tokens = abs(corpus.dtm).sum(axis=1)
        rows = np.flatnonzero((tokens > 0) & (tokens >= min_tokens))
        shares = np.asarray(final.transform(corpus))
        for k, table in zip(topics, best, strict=True):
            candidates = np.concatenate([table["document"], block.start + rows])
            scores = np.concatenate([table["share"], shares[rows, k]])
            kept = largest(scores, n)
            table.update(document=candidates[kept], share=scores[kept])
    return ranked_by_topic(topics, best)


def word_topics(
    model: Any,
    X: Any,
    document: int = 0,
    *,
    n: int = 1,
    vocabulary: ArrayLike | None = None,
    authors: Any = None,
    metadata: Any = None,
) -> Table:
    """Give the likeliest topics of each word in one document.

    A topic's probability is proportional to its share of the document times its probability of
    the word, so a word can have different topics in different documents.

    Parameters
    ----------
    model : fitted LDA, AuthorTopic or DMR, pipeline or search
        The model.
    X : input of `model`
        Documents, of which only one is read.
    document : int, default=0
        Its row position in `X`.
    n : int, default=1
        Topics per word.
    vocabulary : array-like of str, default=None
        The words, if the model does not know them.
    authors, metadata : optional
        Side data for all rows of `X`, if it does not carry it.

    Returns
    -------
    dict of arrays
        Columns `word`, `term`, `count`, `rank`, `topic` and `probability`, in vocabulary order.
    """
    check_scalar(n, "n", Integral, min_val=1)
    _require_probabilities(model, "word_topics")
    final, words = final_model(model), vocabulary_of(model, vocabulary)
    documents = _Documents(model, X, authors, metadata)
    check_scalar(document, "document", Integral, min_val=0, max_val=len(documents) - 1)
    corpus = documents[document : document + 1]
    terms, counts = corpus.dtm.indices, corpus.dtm.data
    probabilities = final.components_[:, terms].T * np.asarray(final.transform(corpus))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    topics = np.argsort(-probabilities, axis=1, kind="stable")[:, :n]
    per_word = topics.shape[1]
    return {
        "word": words[terms].repeat(per_word),
        "term": terms.repeat(per_word),
        "count": counts.repeat(per_word),
        "rank": np.tile(np.arange(per_word), len(terms)),
        "topic": topics.ravel(),
        "probability": np.take_along_axis(probabilities, topics, axis=1).ravel(),
    }


def top_authors(
    model: Any, topic: Topics = None, *, n: int = 10, min_tokens: float = 0, by: str = "share"
) -> Table:
    """Find the authors who write most about each topic.

    Parameters
    ----------
    model : fitted AuthorTopic, pipeline or search
        The model.
    topic : int or list of int, default=None
        The topics to look up; None means all.
    n : int, default=10
        Authors per topic, at most.
    min_tokens : float, default=0
        Skip authors with fewer tokens, whose shares rest on little.
    by : {"share", "tokens"}, default="share"
        Rank by the topic's share of the author's writing, or by how many tokens that makes.

    Returns
    -------
    dict of arrays
        Columns `topic`, `rank`, `author`, `share` and `tokens` (the author's total).
    """
    check_scalar(n, "n", Integral, min_val=1)
    if by not in ("share", "tokens"):
        raise ValueError(f"by must be 'share' or 'tokens'; got {by!r}.")
    final, names, eligible = _authors_of(model, min_tokens)
    tokens = final.author_counts_[eligible]

    def best(shares: np.ndarray) -> Table:
        kept = largest(shares if by == "share" else shares * tokens, n)
        return {"author": names[eligible[kept]], "share": shares[kept], "tokens": tokens[kept]}

    topics = chosen_topics(model, topic)
    return ranked_by_topic(topics, (best(final.author_topic_[eligible, k]) for k in topics))


def author_topics(model: Any, author: ArrayLike | None = None, *, n: int = 5) -> Table:
    """Find the topics that each author writes most about.

    Parameters
    ----------
    model : fitted AuthorTopic, pipeline or search
        The model.
    author : name or list of names, default=None
        Some of `authors_`; None means all.
    n : int, default=5
        Topics per author, at most.

    Returns
    -------
    dict of arrays
        Columns `author`, `rank`, `topic`, `share` and `tokens` (the author's total).
    """
    check_scalar(n, "n", Integral, min_val=1)
    final = author_model(model)
    positions = author_positions(author, final.authors_)
    per_author = min(n, len(final.components_))
    topics = np.array([largest(final.author_topic_[a], n) for a in positions], np.intp).ravel()
    rows = positions.repeat(per_author)
    return {
        "author": final.authors_[rows],
        "rank": np.tile(np.arange(per_author), len(positions)),
        "topic": topics,
        "share": final.author_topic_[rows, topics],
        "tokens": final.author_counts_[rows],
    }


def similar_authors(model: Any, author: str | int, *, n: int = 10, min_tokens: float = 0) -> Table:
    """Find the authors whose topics are closest to one author's.

    Parameters
    ----------
    model : fitted AuthorTopic, pipeline or search
        The model.
    author : str or int
        A name in `authors_`.
    n : int, default=10
        Authors to return, at most. `author` is not among them.
    min_tokens : float, default=0
        Skip authors with fewer tokens, whose shares rest on little.

    Returns
    -------
    dict of arrays
        Columns `rank`, `author`, `distance` (Hellinger, from 0 to 1) and `tokens`.
    """
    check_scalar(n, "n", Integral, min_val=1)
    final, names, eligible = _authors_of(model, min_tokens)
    (position,) = author_positions([author], names)
    others = eligible[eligible != position]
    shares, own = final.author_topic_, np.sqrt(final.author_topic_[position])
    blocks = gen_batches(len(shares), max(1, _SHARES_PER_BLOCK // len(own)))
    affinity = np.concatenate([np.sqrt(shares[block]) @ own for block in blocks])
    nearest = others[largest(affinity[others], n)]
    return {
        "rank": np.arange(len(nearest)),
        "author": names[nearest],
        "distance": np.sqrt(np.maximum(1 - affinity[nearest], 0)),
        "tokens": final.author_counts_[nearest],
    }


class _Documents:
    """Rows of a model's input, sent through its pipeline only when they are asked for."""

    def __init__(self, model: Any, X: Any, authors: Any, metadata: Any) -> None:
        if isinstance(X, str):
            raise TypeError("X must be a collection of documents; put a single text in a list.")
        self.model = model
        self.parts = indexable(X, authors, metadata)

    def __len__(self) -> int:
        X = self.parts[0]
        return X.shape[0] if hasattr(X, "shape") else len(X)

    def __getitem__(self, rows: slice) -> Corpus:
        positions = np.arange(rows.start, rows.stop)
        X, authors, metadata = (
            None if part is None else _safe_indexing(part, positions) for part in self.parts
        )
        return model_corpus(self.model, X, authors=authors, metadata=metadata)


def author_model(model: Any) -> Any:
    """The final model, which must have authors."""
    final = final_model(model)
    if not has_authors(final):
        raise ValueError(
            f"This {type(final).__name__} knows no authors: fit an AuthorTopic with authors."
        )
    return final


def _authors_of(model: Any, min_tokens: float) -> tuple[Any, np.ndarray, np.ndarray]:
    """The final model, its authors' names, and the positions of those with enough tokens."""
    check_scalar(min_tokens, "min_tokens", Real, min_val=0)
    final = author_model(model)
    tokens = final.author_counts_
    eligible = np.flatnonzero((tokens > 0) & (tokens >= min_tokens))
    return final, np.asarray(final.authors_, dtype=object), eligible


def _require_probabilities(model: Any, feature: str) -> None:
    if not is_probabilistic(model):
        raise ValueError(f"{feature} needs probabilities of words, which LSA does not give.")
