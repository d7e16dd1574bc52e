"""Read a fitted model: look-ups, effects, plots and a report.

Everything here takes a fitted model, a pipeline that ends in one or a search that refitted one,
and numbers topics as `components_` does.
"""

from sktopic.inspection._effects import UnidentifiedEffectWarning, effect_columns, topic_effects
from sktopic.inspection._lookups import (
    similar_authors,
    top_authors,
    top_documents,
    top_words,
    word_topics,
)

__all__ = [
    "UnidentifiedEffectWarning",
    "effect_columns",
    "similar_authors",
    "top_authors",
    "top_documents",
    "top_words",
    "topic_effects",
    "word_topics",
]
