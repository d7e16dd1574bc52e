"""Reach the topic model, its input and its words through pipelines and searches."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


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


def vocabulary_of(model: Any, vocabulary: ArrayLike | None = None) -> np.ndarray:
    """The words of the model's columns: those given, its own, or its pipeline's."""
    final = final_model(model)
    if vocabulary is None:
        vocabulary = getattr(final, "vocabulary_", None)
    if vocabulary is None:
        for step in steps_of(model)[:-1]:
            # A step that only prepares the texts names no features, and need not.
            if hasattr(step, "get_feature_names_out"):
                vocabulary = step.get_feature_names_out(vocabulary)
    if vocabulary is None:
        raise ValueError(
            "This model was fitted on a bare matrix and does not know its words. Pass "
            "vocabulary=, or fit it on Corpus(dtm, vocabulary=...) or in a pipeline."
        )
    words = np.asarray(vocabulary, dtype=object)
    n_terms = final.components_.shape[1]
    if words.shape != (n_terms,):
        raise ValueError(
            f"vocabulary must list the model's {n_terms} words in column order, "
            f"but has shape {words.shape}."
        )
    return words
