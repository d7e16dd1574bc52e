"""Topic shares of blocks of documents, lazily."""

from copy import copy
from typing import Any

import dask.array as da
import numpy as np
from dask import delayed
from sklearn.utils.validation import check_is_fitted

from sktopic._topic_model import TopicModel
from sktopic.distributed._input import in_block, row_blocks


def transform(model: TopicModel, X: Any) -> da.Array:
    """Apply ``model.transform`` to each block of documents, when the result is computed.

    Parameters
    ----------
    model : LDA, AuthorTopic, DMR or LSA
        Fitted, on a cluster or not. Fitting it again later does not change the result.
    X : Dask array, or list of delayed or future blocks
        As in `fit`.

    Returns
    -------
    dask.array.Array of shape (n_documents, n_components)
        One chunk for each block. If `X` is a list, the number of rows is unknown until computed.
    """
    _check_model(model)
    blocks, n_topics = row_blocks(X), len(model.components_)
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    shared = delayed(copy(model))  # one node of the graph, however many blocks need it
    apply = delayed(in_block)
    chunks = [
        da.from_delayed(apply(n, _shares, shared, block), (lengths[n], n_topics), np.float64)
        for n, block in enumerate(blocks)
    ]
    return da.concatenate(chunks)


def _check_model(model: Any) -> None:
    if not isinstance(model, TopicModel):
        raise TypeError(f"model must be one of sktopic's estimators; got {type(model).__name__}.")
    check_is_fitted(model)


def _shares(model: TopicModel, block: Any) -> np.ndarray:
    if np.shape(block)[:1] == (0,):
        return np.empty((0, len(model.components_)))
    return np.asarray(model.transform(block), np.float64)
