"""Read a fitted model: look-ups, effects, plots and a report.

Everything here takes a fitted model, a pipeline that ends in one or a search that refitted one,
and numbers topics as `components_` does.
"""

from sktopic.inspection._covariates import effect_columns
from sktopic.inspection._effects import UnidentifiedEffectWarning, topic_effects
from sktopic.inspection._lookups import (
    author_topics,
    similar_authors,
    top_authors,
    top_documents,
    top_words,
    word_topics,
)
from sktopic.inspection._plots._authors import AuthorTopicDisplay
from sktopic.inspection._plots._convergence import ConvergenceDisplay
from sktopic.inspection._plots._effects import EffectsDisplay
from sktopic.inspection._plots._map import TopicMapDisplay
from sktopic.inspection._plots._spectrum import SpectrumDisplay
from sktopic.inspection._plots._top_words import TopWordsDisplay
from sktopic.inspection._report._page import Report, save_report
from sktopic.inspection._similarity import similar_documents, similar_terms

__all__ = [
    "AuthorTopicDisplay",
    "ConvergenceDisplay",
    "EffectsDisplay",
    "Report",
    "SpectrumDisplay",
    "TopWordsDisplay",
    "TopicMapDisplay",
    "UnidentifiedEffectWarning",
    "author_topics",
    "effect_columns",
    "save_report",
    "similar_authors",
    "similar_documents",
    "similar_terms",
    "top_authors",
    "top_documents",
    "top_words",
    "topic_effects",
    "word_topics",
]
