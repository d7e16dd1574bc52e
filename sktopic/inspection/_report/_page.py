"""Render the report and write it."""

import html
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sktopic._extras import require
from sktopic._fitted import final_model, is_probabilistic, vocabulary_of
from sktopic.inspection._captions import TopicNames, given_names, topic_captions, topic_sizes
from sktopic.inspection._layout import map_bounds, map_layout
from sktopic.inspection._report._documents import as_texts, typical_documents
from sktopic.inspection._report._side_data import effects_by_column, leading_authors
from sktopic.inspection._report._words import word_index


@dataclass(frozen=True)
class Report:
    """A saved report, which a notebook shows in place.

    Attributes
    ----------
    path : pathlib.Path
        The file.
    """

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and ids apart from the notebook's.
        page = html.escape(self.path.read_text("utf-8"))
        return (
            f'<iframe srcdoc="{page}" sandbox="allow-scripts" title="Topic report" '
            'style="width: 100%; height: 800px; border: 1px solid #ccc"></iframe>'
        )


def save_report(
    model: Any,
    X: Any,
    path: str | os.PathLike[str],
    *,
    texts: Any = None,
    title: str = "Topics",
    topic_names: TopicNames = None,
    effects: Sequence[str] | None = None,
    vocabulary: ArrayLike | None = None,
    authors: Any = None,
    metadata: Any = None,
) -> Report:
    """Write an interactive report on a fitted model, as one HTML file that works offline.

    The page has a map and a list of the topics, and a search for words. A click on a topic shows
    its words, its typical documents, and its authors (AuthorTopic) or effects (DMR). The file's
    size does not grow with the number of documents.

    Parameters
    ----------
    model : fitted topic model, pipeline or search
    X : input of `model`
        The documents among which to find typical ones. For DMR's effects they must be the
        documents that it was fitted on.
    path : str or path
        The file to write. An existing one is replaced.
    texts : sequence of str or str, default=None
        A text for each row of `X`, or the name of the column of `X` that holds them. The page then
        quotes short excerpts of the typical documents. Without it the page holds no document's
        text, only row numbers.
    title : str, default="Topics"
        The page's heading.
    topic_names : dict or list of str, default=None
        Your names for some or all of the topics.
    effects : list of str, default=None
        The columns of DMR's metadata whose effects to show. By default the first eight.
    vocabulary : array-like of str, default=None
        The words, if the model does not know them.
    authors, metadata : optional
        Side data, if `X` does not carry it.

    Returns
    -------
    report : Report
        Has the file's ``path``, and shows the page when it ends a notebook's cell.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sktopic import LDA
    >>> from sktopic.datasets import make_topic_corpus
    >>> from sktopic.inspection import save_report
    >>> corpus, _ = make_topic_corpus(100, random_state=0)
    >>> model = LDA(4, random_state=0).fit(corpus)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_report(model, corpus, pathlib.Path(folder, "topics.html")).path.name
    'topics.html'
    """
    jinja2 = require("jinja2", extra="report")
    path = Path(path).expanduser().absolute()
    final, words = final_model(model), vocabulary_of(model, vocabulary)
    n_documents = X.shape[0] if hasattr(X, "shape") else len(X)
    texts = as_texts(texts, X, n_documents)
    names = given_names(model, topic_names)
    sizes = topic_sizes(model)
    data = {
        "signed": not is_probabilistic(model),
        "sizes": sizes.round(5).tolist(),
        "names": [names.get(topic, "") for topic in range(len(sizes))],
        "documents": typical_documents(model, X, texts, words, authors=authors, metadata=metadata),
        **leading_authors(final),
        **effects_by_column(model, X, effects, metadata=metadata),
        **word_index(final, words),
    }
    centres, radii = map_layout(model)
    corner, far_corner = map_bounds(centres, radii)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {
        "ensure_ascii": False,
        "allow_nan": False,
        "separators": (",", ":"),
    }
    page = environment.get_template("report.html").render(
        title=title,
        model_name=type(final).__name__,
        n_documents=n_documents,
        n_terms=len(words),
        captions=topic_captions(model, topic_names, words, n_words=6),
        short_captions=topic_captions(model, topic_names, words, n_words=1),
        circles=(500 * np.column_stack([centres - corner, radii])).round(1).tolist(),
        map_size=(500 * (far_corner - corner)).round(1).tolist(),
        data=data,
    )
    # Badly decoded text can hold lone surrogates, which UTF-8 cannot.
    path.write_text(page, encoding="utf-8", errors="replace")
    return Report(path)
