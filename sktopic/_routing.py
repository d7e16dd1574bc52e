"""Stops a search that would hand side data to `fit` but not to `score`."""

import traceback
import warnings
from typing import Any, NoReturn

from sklearn import get_config

_ROUTING_OFF = """\
authors= or metadata= was given to a search or cross-validation while metadata routing is off. \
scikit-learn would pass it to fit alone, and every score would be NaN. There are two fixes.
1. Put the side data inside X:
    search.fit(Corpus(dtm, authors=authors, metadata=metadata))
2. Turn routing on, and give the keywords without a step's prefix:
    sklearn.set_config(enable_metadata_routing=True)
    search.fit(dtm, authors=authors, metadata=metadata)"""

_SCORER_DROPS_THEM = """\
scikit-learn's own scorers, such as scoring="accuracy", call predict without authors= or \
metadata= even under metadata routing, so every score would be NaN. There are two fixes.
1. Put the side data inside X:
    search.fit(Corpus(dtm, authors=authors, metadata=metadata), y)
2. Leave scoring unset, so that the search calls the pipeline's own score method."""

_SCORE_NOT_ROUTED = """\
authors= or metadata= is routed to fit but not to score, so every score would be NaN. There are \
two fixes.
1. Put the side data inside X:
    search.fit(Corpus(dtm, authors=authors, metadata=metadata))
2. Leave the model's score requests as they are."""


def refuse_unrouted_keywords() -> None:
    """Raise if `fit` got its keywords from a cross-validation that will withhold them later.

    Every fit of the search then fails, which makes scikit-learn stop and quote the error.
    """
    for frame, _ in traceback.walk_stack(None):
        in_scikit_learn = frame.f_globals.get("__name__", "").startswith("sklearn.model_selection")
        if not (in_scikit_learn and frame.f_code.co_name == "_fit_and_score"):
            continue
        # A user's wrapper that makes the keywords itself can make them for `score` too.
        keywords = {name.rpartition("__")[2] for name in frame.f_locals["fit_params"]}
        if not keywords & {"authors", "metadata"}:
            continue
        if not get_config()["enable_metadata_routing"]:
            _stop(_ROUTING_OFF)
        kinds = _kinds_of(frame.f_locals["scorer"])
        if "_Scorer" in kinds:
            _stop(_SCORER_DROPS_THEM)
        scored_with = {"authors", "metadata"}.intersection(frame.f_locals["score_params"])
        if "_PassthroughScorer" in kinds and not scored_with:
            _stop(_SCORE_NOT_ROUTED)


def _stop(message: str) -> NoReturn:
    warnings.warn(message, stacklevel=3)  # validation_curve swallows errors without a word
    raise ValueError(message)


def _kinds_of(scorer: Any) -> set[str]:
    several = getattr(scorer, "_scorers", {"score": scorer})
    return {type(each).__name__ for each in several.values()}
