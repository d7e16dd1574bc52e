"""From a data frame of raw text to a `Corpus`."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils import Tags
from sklearn.utils._param_validation import HasMethods
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sktopic._corpus import Corpus, pandas_index
from sktopic._labels import abridged, is_collection, is_missing
from sktopic._metadata_table import as_metadata
from sktopic._words import lacks_spaces, word_pattern


class CorpusVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn the named columns of a data frame into a `Corpus`.

    As the first step of a pipeline, it lets a search start from a pandas or polars table of raw
    text, and carries authors, metadata and the vocabulary on to the topic model.

    Parameters
    ----------
    vectorizer : transformer, default=None
        Counts the words; it is cloned. The default is a ``CountVectorizer`` that keeps words of
        one character and words with combining marks. If the vectorizer given has scikit-learn's
        default ``token_pattern``, the clone gets one that finds the same words in English but
        keeps those of Korean, Chinese, Hindi, Thai and similar scripts whole. Any other
        pattern, tokenizer or analyzer is left alone.
    text : str
        The column of texts, or of lists of tokens for ``CountVectorizer(analyzer=list)``. A
        missing text is an empty document.
    authors : str, default=None
        The column with a name, or a list of names, for each document.
    author_separator : str, default=None
        Splits the strings in `authors` into names, which are then stripped of spaces.
    metadata : str or list of str, default=None
        The columns of metadata.
    categorical : str or list of str, default=None
        Those columns of `metadata` whose numbers are labels, not quantities.
    metadata_encoder : transformer, default=None
        Makes features from the `metadata` columns, in place of the model's own one-hot encoding
        and standardising; it is cloned. The model uses its output as given.

    Attributes
    ----------
    vectorizer_ : transformer
        The fitted vectorizer.
    metadata_encoder_ : transformer or None
        The fitted encoder.
    vocabulary_ : ndarray of str or None
        The term of each column, unless the vectorizer has no names for them.
    n_features_in_ : int
        The number of columns of the frame seen in `fit`. Later frames need only those named.
    feature_names_in_ : ndarray
        Their names.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktopic import CorpusVectorizer
    >>> frame = pd.DataFrame({"essay": ["war and peace", "물 과 불"], "by": ["A; B", "B"]})
    >>> corpus = CorpusVectorizer(text="essay", authors="by", author_separator=";").fit_transform(
    ...     frame
    ... )
    >>> corpus.vocabulary.tolist()
    ['and', 'peace', 'war', '과', '물', '불']
    >>> corpus.authors.tolist()
    [('A', 'B'), ('B',)]
    """

    _parameter_constraints: dict[str, list[Any]] = {
        "vectorizer": [HasMethods(["fit_transform", "transform"]), None],
        "text": [str, Integral],
        "authors": [str, Integral, None],
        "author_separator": [str, None],
        "metadata": [str, Integral, "array-like", None],
        "categorical": [str, Integral, "array-like", None],
        "metadata_encoder": [HasMethods(["fit_transform", "transform"]), None],
    }

    def __init__(
        self,
        vectorizer: Any = None,
        *,
        text: str,
        authors: str | None = None,
        author_separator: str | None = None,
        metadata: str | list[str] | None = None,
        categorical: str | list[str] | None = None,
        metadata_encoder: Any = None,
    ) -> None:
        self.vectorizer = vectorizer
        self.text = text
        self.authors = authors
        self.author_separator = author_separator
        self.metadata = metadata
        self.categorical = categorical
        self.metadata_encoder = metadata_encoder

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the vocabulary, and fit the metadata encoder if there is one.

        Parameters
        ----------
        X : data frame
            One row for each document.
        y : array-like, default=None
            Passed to the vectorizer and the encoder.

        Returns
        -------
        self
        """
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Corpus:
        """Fit to a frame and return its corpus, reading the texts once.

        Parameters
        ----------
        X : data frame
            One row for each document.
        y : array-like, default=None
            Passed to the vectorizer and the encoder.

        Returns
        -------
        Corpus
        """
        self._check_parameters()
        frame = self._check_frame(X)
        vectorizer, encoder = self._new_vectorizer(), clone(self.metadata_encoder, safe=False)
        texts = self._texts(frame, vectorizer)
        _warn_of_unspaced_texts(texts, vectorizer)
        dtm = vectorizer.fit_transform(texts, y)
        metadata = self._select_metadata(frame)
        if encoder is not None:
            metadata = encoder.fit_transform(metadata, y)
        corpus = self._corpus(frame, dtm, _names_out(vectorizer), metadata, encoder)

        # Only now, so that a refit that fails leaves the earlier fit whole.
        self.vectorizer_, self.metadata_encoder_ = vectorizer, encoder
        self.vocabulary_ = corpus.vocabulary
        self.feature_names_in_ = np.fromiter(frame.columns, dtype=object)
        self.n_features_in_ = len(frame.columns)
        return corpus

    def transform(self, X: Any) -> Corpus:
        """Return the corpus of a frame, over the fitted vocabulary.

        Parameters
        ----------
        X : data frame
            One row for each document, with the named columns in any order.

        Returns
        -------
        Corpus
        """
        check_is_fitted(self)
        frame = self._check_frame(X)
        dtm = self.vectorizer_.transform(self._texts(frame, self.vectorizer_))
        metadata = self._transform_metadata(X)
        return self._corpus(frame, dtm, self.vocabulary_, metadata, self.metadata_encoder_)

    @available_if(lambda self: self.vectorizer is None or _has_names(self.vectorizer))
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the vocabulary.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        return self.vectorizer_.get_feature_names_out()

    def set_output(self, *, transform: str | None = None) -> Self:
        """Keep returning a `Corpus`, so that a whole pipeline can be set to pandas or polars.

        Parameters
        ----------
        transform : ignored

        Returns
        -------
        self
        """
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    @property
    def _metadata_columns(self) -> list[Any]:
        return _as_list(self.metadata)

    def _check_parameters(self) -> None:
        self._validate_params()
        if self.author_separator is not None and (
            self.authors is None or not self.author_separator
        ):
            raise ValueError("author_separator must not be empty, and needs authors= to be set.")
        if outside := [x for x in _as_list(self.categorical) if x not in self._metadata_columns]:
            raise ValueError(f"categorical names {abridged(outside)}: add that to metadata= too.")
        if self.metadata_encoder is not None and not self._metadata_columns:
            raise ValueError("metadata_encoder needs its columns to be named in metadata=.")
        if self.metadata_encoder is not None and _as_list(self.categorical):
            raise ValueError("Leave out categorical: the metadata_encoder does all the encoding.")

    def _check_frame(self, X: Any) -> nw.DataFrame[Any]:
        if not nw.dependencies.is_into_dataframe(X):
            raise TypeError(
                f"CorpusVectorizer takes a pandas or polars DataFrame with the column "
                f"{self.text!r}; got {type(X).__name__}. Wrap a list of texts as "
                f"DataFrame({{{self.text!r}: texts}}), or collect() a lazy frame."
            )
        frame = nw.from_native(X, eager_only=True)
        for parameter in ("text", "authors", "metadata"):
            if absent := [x for x in _as_list(getattr(self, parameter)) if x not in frame.columns]:
                raise ValueError(
                    f"{parameter}= names {abridged(absent)}, which the frame lacks. "
                    f"Its columns are {abridged(frame.columns)}."
                )
        return frame

    def _new_vectorizer(self) -> Any:
        if self.vectorizer is None:
            return CountVectorizer(token_pattern=word_pattern(single_letters=True))
        vectorizer = clone(self.vectorizer)
        for part in (vectorizer, *vectorizer.get_params().values()):
            if _token_pattern_in_use(part) == CountVectorizer().token_pattern:
                part.set_params(token_pattern=word_pattern(single_letters=False))
        return vectorizer

    def _texts(self, frame: nw.DataFrame[Any], vectorizer: Any) -> list[Any]:
        texts = frame.get_column(self.text).to_list()
        return texts_or_tokens(texts, vectorizer, f"The column {self.text!r}")

    def _bylines(self, frame: nw.DataFrame[Any]) -> Any:
        if self.authors is None:
            return None
        column = frame.get_column(self.authors)
        if self.author_separator is None:
            return column.to_native()
        return [
            [name.strip() for name in byline.split(self.author_separator)]
            if isinstance(byline, str)
            else byline
            for byline in column.to_list()
        ]

    def _select_metadata(self, frame: nw.DataFrame[Any]) -> Any:
        positions = [frame.columns.index(name) for name in dict.fromkeys(self._metadata_columns)]
        return frame[:, positions].to_native() if positions else None

    def _transform_metadata(self, X: Any) -> Any:
        """Return what goes in `Corpus.metadata`; the frame needs the metadata columns alone."""
        metadata = self._select_metadata(nw.from_native(X, eager_only=True))
        encoder = self.metadata_encoder_
        return metadata if encoder is None else encoder.transform(metadata)

    def _corpus(
        self, frame: nw.DataFrame[Any], dtm: Any, vocabulary: Any, metadata: Any, encoder: Any
    ) -> Corpus:
        table = None
        if encoder is not None:
            table = replace(as_metadata(metadata), as_given=True, dates=frozenset())
            if (names := _names_out(encoder)) is not None:
                table = replace(table, names=list(map(str, names)))
        elif metadata is not None:
            table = as_metadata(metadata, categorical=list(map(str, _as_list(self.categorical))))
        corpus = Corpus(dtm, vocabulary=vocabulary)
        corpus._attach(self._bylines(frame), metadata, table)
        corpus._index = pandas_index(frame.to_native())
        return corpus


def texts_or_tokens(entries: Iterable[Any], vectorizer: Any, holder: str) -> list[Any]:
    """Texts or lists of tokens, whichever `vectorizer` counts; missing ones become empty."""
    texts = [x if is_collection(x) or isinstance(x, bytes) else _as_text(x) for x in entries]
    takes_tokens = getattr(vectorizer, "analyzer", None) is list
    takes_texts = _token_pattern_in_use(vectorizer) and not vectorizer.preprocessor
    for row, text in enumerate(texts):
        if takes_texts and is_collection(text):
            raise ValueError(
                f"{holder} holds a {type(text).__name__} in row {row}, not a text. For lists of "
                "tokens, give CountVectorizer(analyzer=list) as vectorizer."
            )
        if not takes_tokens or len(text) == 0:
            continue
        if not is_collection(text):
            raise ValueError(
                f"{holder} holds a text in row {row}, which analyzer=list would cut into "
                "characters. Give a list of tokens for each document. (Lists that were saved in a "
                "CSV file come back as text.)"
            )
        if not isinstance(token := next(iter(text)), str | bytes | Integral | tuple):
            raise TypeError(
                f"{holder} holds tokens of type {type(token).__name__} in row {row}. Give each "
                "token as a string, such as token.form from Kiwi or token.lemma_ from spaCy."
            )
    return texts


def _as_text(value: Any) -> str:
    return "" if is_missing(value) else str(value)


def _as_list(columns: Any) -> list[Any]:
    if columns is None:
        return []
    return list(columns) if is_collection(columns) else [columns]


def _has_names(transformer: Any) -> bool:
    return hasattr(transformer, "get_feature_names_out")


def _names_out(transformer: Any) -> Any:
    try:
        return transformer.get_feature_names_out()
    except AttributeError:  # also raised by a pipeline with a step that has no names
        return None


def _token_pattern_in_use(vectorizer: Any) -> str | None:
    if getattr(vectorizer, "analyzer", None) == "word" and not getattr(
        vectorizer, "tokenizer", None
    ):
        return getattr(vectorizer, "token_pattern", None)
    return None


def _warn_of_unspaced_texts(texts: list[Any], vectorizer: Any) -> None:
    our_patterns = word_pattern(single_letters=True), word_pattern(single_letters=False)
    if _token_pattern_in_use(vectorizer) not in our_patterns or vectorizer.preprocessor:
        return
    sample = texts[:: len(texts) // 100 + 1]
    if lacks_spaces(" ".join(str(text)[:1000] for text in sample)):
        warnings.warn(
            "These texts have few spaces between words, as in Chinese, Japanese or Thai, so whole "
            "phrases will count as words. Give a segmenter for the language: CorpusVectorizer("
            "CountVectorizer(tokenizer=segment, token_pattern=None), ...).",
            stacklevel=3,
        )
