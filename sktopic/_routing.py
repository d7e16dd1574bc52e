"""Stops a search that would hand side data to `fit` but not to `score`."""

import traceback

from sklearn import get_config

_TWO_FIXES = """\
authors= or metadata= was given to a search or cross-validation while metadata routing is off. \
scikit-learn would pass it to fit alone, and every score would be NaN. There are two fixes.
1. Put the side data inside X:
    search.fit(Corpus(dtm, authors=authors, metadata=metadata))
2. Turn routing on, and give the keywords without a step's prefix:
    sklearn.set_config(enable_metadata_routing=True)
    search.fit(dtm, authors=authors, metadata=metadata)"""


def refuse_unrouted_keywords() -> None:
    """Raise if the keywords that `fit` was given came through cross-validation without routing.

    Every fit of the search then fails, which makes scikit-learn stop and quote the error.
    """
    if get_config()["enable_metadata_routing"]:
        return
    for frame, _ in traceback.walk_stack(None):
        in_scikit_learn = frame.f_globals.get("__name__", "").startswith("sklearn.model_selection")
        if in_scikit_learn and frame.f_code.co_name == "_fit_and_score":
            # A user's wrapper that makes the keywords itself can make them for `score` too.
            keywords = {name.rpartition("__")[2] for name in frame.f_locals["fit_params"]}
            if keywords & {"authors", "metadata"}:
                raise ValueError(_TWO_FIXES)
