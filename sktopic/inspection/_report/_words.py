"""The report's word lists and its search index."""

from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from sktopic._fitted import is_probabilistic
from sktopic._ranking import largest
from sktopic.inspection._captions import topic_sizes
from sktopic.inspection._lookups import top_words

_N_WORDS = 20
_SLIDER = np.linspace(0, 1, 11)
_MAX_SEARCHABLE = 30_000
_TOPICS_PER_WORD = 5


def word_index(model: Any, words: np.ndarray) -> dict[str, Any]:
    """The words that the page lists or can find, most frequent first, and their topics.

    ``rankings[topic]`` has a list of words for each step of the slider, or for each pole of LSA,
    and ``weights[topic]`` pairs each of those words with its entry in ``components_``.
    """
    components, sizes = model.components_, topic_sizes(model)
    if is_probabilistic(model):
        steps = [
            top_words(model, n=_N_WORDS, by="relevance", weight=weight, vocabulary=words)
            for weight in _SLIDER
        ]
        rankings = np.stack([step["term"].reshape(len(sizes), -1) for step in steps], axis=1)
        overall = sizes @ components
    else:
        rankings = np.array(
            [[largest(sign * row, _N_WORDS) for sign in (1, -1)] for row in components]
        )
        overall = np.einsum("k,kw,kw->w", sizes, components, components)
    terms = np.union1d(rankings, largest(overall, _MAX_SEARCHABLE))
    terms = terms[np.argsort(-overall[terms], kind="stable")]
    position = np.zeros(len(words), dtype=int)
    position[terms] = np.arange(len(terms))
    return {
        "words": list(map(str, words[terms])),
        "complete": len(terms) == len(words),
        "rankings": position[rankings].tolist(),
        "weights": [
            [
                [int(position[term]), significant(row[term]), significant(overall[term])]
                for term in np.unique(listed)
            ]
            for row, listed in zip(components, rankings, strict=True)
        ],
        "topicsOfWord": [
            topics
            for block in gen_batches(len(terms), 2000)
            for topics in _topics_of_words(model, terms[block])
        ],
    }


def _topics_of_words(model: Any, terms: np.ndarray) -> list[list[int]]:
    """For each term its main topics, flat as (topic, percentage of the term's use, ...)."""
    columns = model.components_[:, terms].T
    # A term's use of an LSA component is its part of the squared length of the term's vector.
    use = (
        columns * topic_sizes(model)
        if is_probabilistic(model)
        else (columns * model.singular_values_) ** 2
    )
    topics = np.argsort(-use, axis=1, kind="stable")[:, :_TOPICS_PER_WORD]
    totals = np.maximum(use.sum(axis=1, keepdims=True), np.finfo(use.dtype).tiny)
    percentages = np.rint(100 * np.take_along_axis(use, topics, axis=1) / totals).astype(int)
    pairs = np.stack([topics, percentages], axis=2).reshape(len(terms), -1).tolist()
    n_kept = np.maximum((percentages >= 3).sum(axis=1), percentages[:, 0] > 0)
    return [row[: 2 * n] for row, n in zip(pairs, n_kept, strict=True)]


def significant(number: float) -> float:
    """`number` to three digits, which keeps the page small."""
    return float(f"{number:.3g}")
