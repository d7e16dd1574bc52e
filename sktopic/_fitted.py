"""Reach the topic model, its input and its words through pipelines and searches."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sktopic._corpus import Corpus, as_vocabulary


def steps_of(model: Any) -> list[Any]:
    """The estimators that data passes through, with pipelines and searches unwrapped."""
    if isinstance(model, Pipeline):
        active = [step for _, step in model.steps if step not in (None, "passthrough")]
        return [inner for step in active for inner in steps_of(step)]
    if hasattr(model, "best_estimator_"):
        return steps_of(model.best_estimator_)
    return [model]


def final_model(model: Any) -> Any:
    """The fitted topic model: `model` itself, a pipeline's last step or a search's winner."""
    final = steps_of(model)[-1]
    check_is_fitted(final)
    if not hasattr(final, "components_"):
        raise TypeError(
            "Expected a fitted topic model, a pipeline that ends in one, or a search that "
            f"refitted one, but {type(final).__name__} has no components_."
        )
    return final


def model_input(model: Any, X: Any) -> Any:
    """`X` as the topic model sees it, after the earlier steps of a pipeline."""
    for step in steps_of(model)[:-1]:
        X = step.transform(X)
    return X


def model_corpus(model: Any, X: Any, *, authors: Any = None, metadata: Any = None) -> Corpus:
    """`model_input`, checked against the fitted model and joined with its side data."""
    final = final_model(model)
    return final._check_input(
        model_input(model, X), reset=False, authors=authors, metadata=metadata
    )


def known_vocabulary(model: Any) -> np.ndarray | None:
    """The words of the model's columns, as it or its pipeline knows them."""
    words = getattr(final_model(model), "vocabulary_", None)
    if words is None:
        for step in steps_of(model)[:-1]:
            # Steps that prepare texts or reweigh counts have no words of their own.
            if hasattr(step, "vocabulary_"):
                words = step.get_feature_names_out()
            elif words is not None and hasattr(step, "get_feature_names_out"):
                words = step.get_feature_names_out(words)
    return words


def vocabulary_of(model: Any, vocabulary: ArrayLike | None = None) -> np.ndarray:
    """The words of the model's columns: those given, its own, or its pipeline's."""
    if vocabulary is None:
        vocabulary = known_vocabulary(model)
    if vocabulary is None:
        raise ValueError(
            "This model was fitted on a bare matrix and does not know its words. Pass "
            "vocabulary=, or fit it on Corpus(dtm, vocabulary=...) or in a pipeline."
        )
    return as_vocabulary(vocabulary, final_model(model).components_.shape[1])


def is_probabilistic(model: Any) -> bool:
    """Whether topics are distributions over terms, as in every model but LSA."""
    return not hasattr(final_model(model), "singular_values_")


def has_authors(model: Any) -> bool:
    return len(getattr(final_model(model), "authors_", ())) > 0


def term_distributions(model: Any) -> np.ndarray:
    """Topics x terms with rows that sum to 1: for LSA, the squared loadings."""
    components = final_model(model).components_
    return components if is_probabilistic(model) else components**2
