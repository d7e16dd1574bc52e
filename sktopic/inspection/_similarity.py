"""Find documents and terms that lie close together in a model's space."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_scalar
from sklearn.utils.extmath import row_norms

from sktopic._fitted import (
    final_model,
    has_authors,
    is_probabilistic,
    known_vocabulary,
    model_corpus,
    steps_of,
    vocabulary_of,
)
from sktopic._labels import named_positions
from sktopic._vectorizer import CorpusVectorizer, texts_or_tokens
from sktopic.inspection._tables import Table, chosen_positions

# What lies outside LSA's space projects to rounding noise, whose direction means nothing.
_NOISE = 1e-6


def similar_documents(
    model: Any,
    X: Any,
    query: Any = None,
    *,
    document: ArrayLike | None = None,
    n: int = 10,
    authors: Any = None,
    metadata: Any = None,
) -> Table:
    """Find the documents closest to a query, or to one another, by the cosine of `transform`.

    An empty document or query has similarity 0 to everything. `X` is transformed on every
    call, so give many queries at once.

    Parameters
    ----------
    model : fitted topic model, pipeline or search
        The model.
    X : input of `model`
        The documents to search.
    query : input of `model`, or str, default=None
        New documents to find neighbours for, with their own side data if the model needs any.
        A pipeline that begins with a vectorizer also takes a text or a list of texts.
    document : int or list of int, default=None
        Instead of `query`, row positions in `X`; a document is not its own neighbour. With
        neither, every row of `X` is looked up.
    n : int, default=10
        Neighbours of each, at most.
    authors, metadata : optional
        Side data of `X`, if it does not carry it.

    Returns
    -------
    dict of arrays
        Columns `query` (row position in `query`, or else in `X`), `rank`, `document` (row
        position in `X`) and `similarity` (from -1 to 1).

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sklearn.pipeline import make_pipeline
    >>> from sktopic import LSA
    >>> from sktopic.inspection import similar_documents
    >>> texts = ["apple pear", "pear plum", "pug collie", "collie beagle"]
    >>> model = make_pipeline(TfidfVectorizer(), LSA(2)).fit(texts)
    >>> sorted(similar_documents(model, texts, "beagle", n=2)["document"].tolist())
    [2, 3]
    """
    check_scalar(n, "n", Integral, min_val=1)
    if query is not None and document is not None:
        raise ValueError("Give either query (new documents) or document (rows of X), not both.")
    if isinstance(query, Integral):
        raise ValueError(f"query takes new documents; for a row of X, pass document={query}.")
    vectors = _document_vectors(model, X, authors, metadata)
    if query is None:
        asked = chosen_positions(document, len(vectors), "document")
        neighbours, similarities = _nearest_others(vectors, asked, n)
    else:
        queries = _document_vectors(
            *_without_frame(model, [query] if isinstance(query, str) else query)
        )
        asked = np.arange(len(queries))
        neighbours, similarities = _nearest(vectors, queries, n)
    return _table(asked, similarities, document=neighbours)


def similar_terms(
    model: Any, term: ArrayLike | None = None, *, n: int = 10, vocabulary: ArrayLike | None = None
) -> Table:
    """Find the terms closest to a term, by cosine.

    LSA compares rows of `term_vectors_`; the other models compare p(topic | term). A term that
    training never saw has similarity 0 to everything.

    Parameters
    ----------
    model : fitted topic model, pipeline or search
        The model.
    term : str, int or a list of either, default=None
        Words or column numbers to look up; None means all. A term is not its own neighbour.
    n : int, default=10
        Neighbours of each, at most.
    vocabulary : array-like of str, default=None
        The words, if the model does not know them.

    Returns
    -------
    dict of arrays
        Columns `query` (as given in `term`), `rank`, `word` (if the words are known), `term`
        (its column in `components_`) and `similarity` (from -1 to 1).

    Examples
    --------
    >>> from sktopic import LSA
    >>> from sktopic.inspection import similar_terms
    >>> model = LSA(2).fit([[9, 5, 0, 0], [0, 0, 3, 6]])
    >>> similar_terms(model, "pug", n=1, vocabulary=["apple", "pear", "pug", "collie"])["word"]
    array(['collie'], dtype=object)
    """
    check_scalar(n, "n", Integral, min_val=1)
    vectors = _term_vectors(model)
    labels = np.atleast_1d(np.asarray(term, dtype=object))
    by_word = all(isinstance(label, str) for label in labels)
    words = None
    if by_word or vocabulary is not None or known_vocabulary(model) is not None:
        words = vocabulary_of(model, vocabulary)
        if by_word:
            term = named_positions(labels, words, "the vocabulary")
    asked = chosen_positions(term, len(vectors), "term")
    neighbours, similarities = _nearest_others(vectors, asked, n)
    if words is None:
        return _table(asked, similarities, term=neighbours)
    queries = words[asked] if by_word or term is None else asked
    return _table(queries, similarities, word=words[neighbours], term=neighbours)


def _without_frame(model: Any, query: Any) -> tuple[Any, Any]:
    """Send plain texts past a pipeline's `CorpusVectorizer`, which would want a frame."""
    first, *later = steps_of(model)
    if not isinstance(first, CorpusVectorizer) or not isinstance(query, list | tuple):
        return model, query
    final = final_model(model)
    if has_authors(final) or getattr(final, "metadata_encoding_", None):
        raise ValueError(
            f"This {type(final).__name__} needs the query's side data too. Give query as a data "
            "frame with the columns that the CorpusVectorizer names."
        )
    texts = texts_or_tokens(query, first.vectorizer_, "query")
    return make_pipeline(first.vectorizer_, *later), texts


def _document_vectors(model: Any, X: Any, authors: Any = None, metadata: Any = None) -> np.ndarray:
    corpus = model_corpus(model, X, authors=authors, metadata=metadata)
    vectors = np.asarray(final_model(model).transform(corpus))
    if is_probabilistic(model):
        # An empty document has only its prior, which resembles nothing that was written.
        return _unit_rows(vectors, np.where(np.diff(corpus.dtm.indptr) > 0, 0, np.inf))
    return _unit_rows(vectors, _NOISE * row_norms(corpus.dtm.astype(np.float64)))


def _term_vectors(model: Any) -> np.ndarray:
    final = final_model(model)
    if is_probabilistic(model):
        vectors = final.components_.T * final.topic_counts_
        return _unit_rows(vectors, np.where(final.term_counts_ > 0, 0, np.inf))
    values = final.singular_values_
    return _unit_rows(final.term_vectors_, _NOISE * values[-1] + _NOISE**2 * values[0])


def _unit_rows(vectors: np.ndarray, floors: np.ndarray | float) -> np.ndarray:
    """Scale rows to length 1, or to 0 where they are no longer than their floor."""
    lengths = row_norms(vectors)
    return vectors / np.where(lengths > floors, lengths, np.inf)[:, None]


def _nearest(vectors: np.ndarray, queries: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's neighbours and cosines, best first. All rows have length 1 or 0."""
    # Euclidean search is scikit-learn's fast one, and ranks unit rows as the cosine does.
    # An axis of their own puts the zero rows at a right angle to every query.
    blank = row_norms(vectors) == 0
    search = NearestNeighbors(n_neighbors=min(n, len(vectors)), algorithm="brute")
    search.fit(np.column_stack([vectors, blank]))
    distances, neighbours = search.kneighbors(np.pad(queries, [(0, 0), (0, 1)]))
    cosines = np.clip(1 - distances**2 / 2, -1, 1)
    cosines[blank[neighbours] | ~queries.any(axis=1, keepdims=True)] = 0
    order = np.lexsort([neighbours, -cosines])
    return np.take_along_axis(neighbours, order, 1), np.take_along_axis(cosines, order, 1)


def _nearest_others(vectors: np.ndarray, rows: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    neighbours, cosines = _nearest(vectors, vectors[rows], n + 1)
    dropped = neighbours == rows[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)  # ties can crowd a row out of its own list
    shape = len(rows), neighbours.shape[1] - 1
    return neighbours[~dropped].reshape(shape), cosines[~dropped].reshape(shape)


def _table(queries: np.ndarray, similarities: np.ndarray, **found: np.ndarray) -> Table:
    n = similarities.shape[1]
    return {
        "query": queries.repeat(n),
        "rank": np.tile(np.arange(n), len(queries)),
        **{name: column.ravel() for name, column in found.items()},
        "similarity": similarities.ravel(),
    }
