"""What all four estimators share: their input, their words and their storage."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_scalar, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from sktopic._corpus import Corpus, as_corpus, as_vocabulary, is_frame
from sktopic._ranking import largest, relevance_scores

# Raise this when fitted attributes change so that an older release would misread them.
FORMAT_VERSION = 1


class TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Base class of the estimators."""

    components_: np.ndarray
    term_counts_: np.ndarray
    vocabulary_: np.ndarray | None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for method in {"transform", "fit_transform"} & set(vars(cls)):
            setattr(cls, method, _keeping_row_index(getattr(cls, method)))

    def top_words(
        self, n: int = 10, *, vocabulary: Any = None, relevance: float = 1.0
    ) -> list[list[str]]:
        """List the leading words of each topic.

        Parameters
        ----------
        n : int, default=10
            Words per topic, or all of them if the vocabulary is smaller.
        vocabulary : sequence of str, default=None
            The term of each column. Needed unless the model was fitted on a data frame or on a
            `Corpus` with a vocabulary.
        relevance : float between 0 and 1, default=1.0
            At 1, words are ranked by their probability in the topic; at 0, by its ratio to their
            probability in the corpus. Values near 0.6 play down words common to all topics.

        Returns
        -------
        list of list of str
            For each row of `components_`, its words from the first down.
        """
        check_is_fitted(self)
        check_scalar(relevance, "relevance", Real)
        if not 0 <= relevance <= 1:
            raise ValueError(f"relevance must be between 0 and 1, not {relevance}.")
        scores = relevance_scores(self.components_, self.term_counts_, relevance)
        return self._best_words(scores, n, vocabulary)

    def _best_words(self, scores: np.ndarray, n: int, vocabulary: Any) -> list[list[str]]:
        """Name the `n` highest terms of each row of `scores`; ties go to the earlier term."""
        check_scalar(n, "n", Integral, min_val=1)
        n_terms = scores.shape[1]
        words = self.vocabulary_ if vocabulary is None else as_vocabulary(vocabulary, n_terms)
        if words is None:
            raise ValueError(
                "This model was fitted without a vocabulary. Call top_words(vocabulary="
                "vectorizer.get_feature_names_out()), or fit on Corpus(dtm, vocabulary=...)."
            )
        return [words[largest(row, n)].tolist() for row in scores]

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0]

    def _check_input(
        self, X: Any, *, reset: bool, authors: Any = None, metadata: Any = None
    ) -> Corpus:
        """Return checked input. With `reset`, record its terms; without, compare them."""
        if not reset:
            check_is_fitted(self)
        corpus = as_corpus(X, authors=authors, metadata=metadata)
        if 0 in corpus.shape or corpus.dtm.data.min(initial=0) < 0:  # all that is left to refuse
            check_array(
                corpus.dtm,
                accept_sparse="csr",
                ensure_all_finite=False,
                ensure_non_negative=get_tags(self).input_tags.positive_only,
                estimator=self,
                input_name="X",
            )
        table = X if is_frame(X) else corpus.dtm
        if not reset:
            self._check_terms(table, corpus)
            return corpus
        check_not_empty(corpus.dtm.nnz)
        validate_data(self, table, skip_check_array=True)
        self.vocabulary_ = corpus.vocabulary
        self.format_version_ = FORMAT_VERSION
        return corpus

    def _check_terms(self, table: Any, corpus: Corpus) -> None:
        ours, theirs = self.vocabulary_, corpus.vocabulary
        both_frames = hasattr(self, "feature_names_in_") and table is not corpus.dtm
        if ours is None or theirs is None or both_frames:
            validate_data(self, table, reset=False, skip_check_array=True)
        elif len(ours) != len(theirs):
            raise ValueError(
                f"X has {len(theirs)} features, but {type(self).__name__} is expecting {len(ours)} "
                "features as input. Build it with the vocabulary that was used in fit."
            )
        elif len(differences := np.flatnonzero(ours != theirs)):
            column = differences[0]
            raise ValueError(
                f"The vocabulary differs from the one seen in fit: column {column} is "
                f"{theirs[column]!r} but was {ours[column]!r}. Build X with the fitted vectorizer."
            )

    @staticmethod
    def _check_sample_weight(sample_weight: Any, n_documents: int) -> np.ndarray:
        """Return a finite, non-negative weight for each document, not all zero."""
        if sample_weight is None:
            return np.ones(n_documents)
        if isinstance(sample_weight, Real):
            sample_weight = np.full(n_documents, sample_weight)
        weights = check_array(
            sample_weight,
            dtype=np.float64,
            ensure_2d=False,
            ensure_non_negative=True,
            input_name="sample_weight",
        )
        if weights.shape != (n_documents,):
            raise ValueError(
                f"sample_weight has shape {weights.shape}, but there are {n_documents} documents."
            )
        if not weights.any():
            raise ValueError("Every sample_weight is zero: at least one document must count.")
        return weights

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Undo a fit that fails or is interrupted. It must rebind arrays, not write to them."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("format_version_", FORMAT_VERSION) > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {state['format_version_']} by a "
                f"newer sktopic; this release reads up to format {FORMAT_VERSION}. Upgrade sktopic."
            )
        super().__setstate__(state)


def check_not_empty(n_entries: int) -> None:
    if n_entries == 0:
        raise ValueError("Every document is empty: X is all zero, so there is nothing to fit.")


def _keeping_row_index(transform: Callable[..., Any]) -> Callable[..., Any]:
    """Give pandas output the index of the frame behind a `Corpus`, unknown to scikit-learn."""

    @wraps(transform)
    def with_index(self: TopicModel, X: Any, *args: Any, **kwargs: Any) -> Any:
        result = transform(self, X, *args, **kwargs)
        has_index = isinstance(X, Corpus) and X._index is not None
        if has_index and nw.dependencies.is_pandas_dataframe(result):
            result.index = X._index
        return result

    return with_index
