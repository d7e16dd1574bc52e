"""The report's typical documents and their excerpts."""

import re
from bisect import bisect_right
from typing import Any
from unicodedata import east_asian_width

import numpy as np

from sktopic.inspection._lookups import top_documents, top_words
from sktopic.inspection._report._words import significant

_N_DOCUMENTS = 5
_EXCERPT_LENGTH = 320
_LEAD_IN = 60
_SEARCHED_LENGTH = 50_000


def as_texts(texts: Any, X: Any, n_documents: int) -> list[Any] | None:
    """The texts by row position, whatever index they came with."""
    if texts is None:
        return None
    if isinstance(texts, str):
        if texts not in getattr(X, "columns", ()):
            raise ValueError(
                f"texts={texts[:50]!r} is not a column of X. Pass one text for each row."
            )
        texts = X[texts]
    if len(getattr(texts, "shape", ())) > 1:
        raise ValueError(f"texts must be a single column, but has shape {texts.shape}.")
    texts = list(texts)
    if len(texts) != n_documents:
        raise ValueError(f"X has {n_documents} documents, but there are {len(texts)} texts.")
    if not any(isinstance(text, str) for text in texts):
        raise ValueError("texts holds no strings. Pass each document's text, not its tokens.")
    return texts


def typical_documents(
    model: Any, X: Any, texts: list[Any] | None, words: np.ndarray, **side_data: Any
) -> list[list[dict[str, Any]]]:
    """For each topic its top documents: the row, the share and, given texts, an excerpt."""
    leading = top_words(model, n=20, vocabulary=words)
    words_of_topic = leading["word"].reshape(leading["topic"][-1] + 1, -1)
    documents: list[list[dict[str, Any]]] = [[] for _ in words_of_topic]
    table = top_documents(model, X, n=_N_DOCUMENTS, **side_data)
    for topic, row, share in zip(table["topic"], table["document"], table["share"], strict=True):
        document: dict[str, Any] = {"row": int(row), "share": significant(share)}
        if texts is not None and isinstance(texts[row], str):
            document["excerpt"] = excerpt(texts[row], list(map(str, words_of_topic[topic])))
        documents[topic].append(document)
    return documents


def excerpt(text: str, words: list[str]) -> list[str]:
    """The passage of `text` with the most of `words`, in pieces: every second is such a word."""
    text = " ".join(text[:_SEARCHED_LENGTH].split())
    pattern = re.compile(f"({'|'.join(map(_as_pattern, sorted(words, key=len)[::-1]))})", re.I)
    start = 0
    if len(text) > _EXCERPT_LENGTH and (hits := [hit.start() for hit in pattern.finditer(text)]):
        span = _EXCERPT_LENGTH - _LEAD_IN
        first = max(range(len(hits)), key=lambda i: bisect_right(hits, hits[i] + span) - i)
        start = max(0, min(hits[first] - _LEAD_IN, len(text) - _EXCERPT_LENGTH))
    stop = start + _EXCERPT_LENGTH
    # Cut at a space where there is one nearby; some scripts have none.
    if start > 0:
        start = max(start, text.find(" ", start - 1, start + 20) + 1)
    if stop < len(text) and (space := text.rfind(" ", stop - 20, stop + 1)) >= 0:
        stop = space
    return pattern.split("… " * (start > 0) + text[start:stop] + " …" * (stop < len(text)))


def _as_pattern(word: str) -> str:
    # Chinese, Japanese and Korean words touch their neighbours or particles.
    if word and east_asian_width(word[0]) == "W":
        return re.escape(word)
    return rf"(?<!\w){re.escape(word)}(?!\w)"
