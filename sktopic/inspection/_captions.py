"""What the plots and the report call a topic, and how large they draw it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sktopic._fitted import final_model, is_probabilistic, known_vocabulary
from sktopic.inspection._lookups import top_words

type TopicNames = Mapping[int, str] | Sequence[str] | None


def topic_sizes(model: Any) -> np.ndarray:
    """Each topic's share of the training tokens, or for LSA of the variance."""
    final = final_model(model)
    if not is_probabilistic(final):
        return final.explained_variance_ratio_
    return final.topic_counts_ / (final.topic_counts_.sum() or 1)


def given_names(model: Any, topic_names: TopicNames) -> dict[int, str]:
    """The user's names by topic number."""
    if topic_names is None:
        return {}
    n_topics = len(final_model(model).components_)
    if isinstance(topic_names, Mapping):
        if unknown := [topic for topic in topic_names if topic not in range(n_topics)]:
            raise ValueError(
                f"topic_names has the keys {unknown}, but topics run from 0 to {n_topics - 1}."
            )
        return {int(topic): str(name) for topic, name in topic_names.items()}
    if isinstance(topic_names, str) or len(topic_names) != n_topics:
        raise ValueError(
            f"topic_names must list all {n_topics} topics, or be a dict from number to name."
        )
    return dict(enumerate(map(str, topic_names)))


def value_name(value: Any) -> str:
    """A label, number or date of the metadata, for a reader."""
    if value is None:
        return "(missing)"
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def topic_captions(
    model: Any,
    topic_names: TopicNames,
    vocabulary: ArrayLike | None,
    *,
    n_words: int = 3,
    separator: str = ", ",
) -> list[str]:
    """For every topic the user's name, else its leading words, else nothing."""
    n_topics = len(final_model(model).components_)
    names = given_names(model, topic_names)
    captions = [""] * n_topics
    if n_words and (vocabulary is not None or known_vocabulary(model) is not None):
        # Relevance, because by probability alone many topics begin with the same common words.
        by = "relevance" if is_probabilistic(model) else "probability"
        words = top_words(model, n=n_words, by=by, vocabulary=vocabulary)["word"]
        captions = [separator.join(map(str, row)) for row in words.reshape(n_topics, -1)]
    return [names.get(topic, caption) for topic, caption in enumerate(captions)]
