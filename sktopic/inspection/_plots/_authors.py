"""Who writes about what, as a heat map."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import leaves_list, linkage
from sklearn.utils import check_scalar
lazy from matplotlib.colors import PowerNorm

from sktopic._authors import author_positions
from sktopic._ranking import largest
from sktopic.inspection._captions import TopicNames, topic_captions
from sktopic.inspection._lookups import author_model
from sktopic.inspection._plots._axes import percent_ticks, single_axes
from sktopic.inspection._plots._text import as_typed, numbered, shorten
from sktopic.inspection._tables import Topics, chosen_topics


class AuthorTopicDisplay:
    """A heat map of the share that each author gives to each topic, on a square-root scale.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    shares : ndarray of shape (n_authors, n_topics)
        The part of ``author_topic_`` to draw.
    authors : list
        The authors' names.
    topic_labels : list of str
        A label for each topic drawn.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : matplotlib Axes
    im_ : matplotlib AxesImage

    Examples
    --------
    >>> from sktopic import AuthorTopic
    >>> from sktopic.datasets import make_topic_corpus
    >>> from sktopic.inspection import AuthorTopicDisplay
    >>> corpus, _ = make_topic_corpus(100, n_authors=12, random_state=0)
    >>> model = AuthorTopic(4, random_state=0).fit(corpus)
    >>> AuthorTopicDisplay.from_estimator(model, n_authors=5).shares.shape
    (5, 4)
    """

    def __init__(self, *, shares: np.ndarray, authors: list[Any], topic_labels: list[str]) -> None:
        self.shares = shares
        self.authors = authors
        self.topic_labels = topic_labels

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        authors: Sequence[Any] | None = None,
        n_authors: int = 30,
        topic: Topics = None,
        topic_names: TopicNames = None,
        vocabulary: ArrayLike | None = None,
        ax: Any = None,
        **image_kw: Any,
    ) -> Self:
        """Plot the authors of a fitted AuthorTopic against its topics.

        Parameters
        ----------
        estimator : fitted AuthorTopic, pipeline or search
        authors : list of names, default=None
            The authors to draw, in this order. By default the `n_authors` with the most tokens,
            ordered so that similar authors stand together.
        n_authors : int, default=30
            How many authors to draw when `authors` is not given.
        topic : int or list of int, default=None
            The topics to draw, in this order. All by default.
        topic_names : dict or list of str, default=None
            Your names for some or all of the topics, shown in place of their words.
        vocabulary : array-like of str, default=None
            The words, if the model does not know them.
        ax : matplotlib Axes, default=None
            By default a new figure is made.
        **image_kw
            Passed to matplotlib's ``imshow``, such as ``cmap`` or ``vmax``.

        Returns
        -------
        display : AuthorTopicDisplay
        """
        model = author_model(estimator)
        rows = _most_prolific(model, n_authors) if authors is None else _rows_of(model, authors)
        topics = chosen_topics(model, topic)
        captions = topic_captions(estimator, topic_names, vocabulary)
        display = cls(
            shares=model.author_topic_[np.ix_(rows, topics)],
            authors=[model.authors_[row] for row in rows],
            topic_labels=[numbered(k, captions[k]) for k in topics],
        )
        return display.plot(ax, **image_kw)

    def plot(self, ax: Any = None, **image_kw: Any) -> Self:
        """Draw on `ax`, or on a new figure. `image_kw` goes to matplotlib's ``imshow``."""
        n_authors, n_topics = self.shares.shape
        size = (3.4 + 0.18 * max(n_authors, 8), 1.5 + 0.17 * max(n_topics, 6))
        self.ax_ = ax = single_axes(ax, size)
        self.figure_ = ax.figure
        # On a linear scale, one large share would leave all the small topics blank.
        norm = PowerNorm(0.5, image_kw.pop("vmin", 0), image_kw.pop("vmax", None))
        style = {"cmap": "Blues", "norm": norm, "aspect": "auto", "interpolation": "nearest"}
        self.im_ = ax.imshow(self.shares.T, **(style | image_kw))
        names = [shorten(author, 28) for author in self.authors]
        text = as_typed(names + self.topic_labels) | {"fontsize": "small"}
        ax.set_yticks(range(n_topics), self.topic_labels, **text)
        ax.set_xticks(
            range(n_authors),
            names,
            rotation=55,
            ha="right",
            va="center",
            rotation_mode="anchor",
            **text,
        )
        ax.tick_params(length=0, pad=5)
        ax.spines[:].set_color("0.8")
        # A bar of the same size beside any number of topics.
        colorbar = self.figure_.colorbar(
            self.im_, ax=ax, shrink=min(1, 14 / n_topics), aspect=16, pad=0.02, anchor=(0, 1)
        )
        colorbar.set_label("Author's share", fontsize="small")
        colorbar.ax.tick_params(labelsize="small")
        colorbar.outline.set_visible(False)
        percent_ticks(colorbar.ax.yaxis, 7)
        return self


def _most_prolific(model: Any, n_authors: int) -> np.ndarray:
    check_scalar(n_authors, "n_authors", (int, np.integer), min_val=1)
    rows = largest(model.author_counts_, n_authors)
    if len(rows) < 3:
        return rows
    tree = linkage(np.sqrt(model.author_topic_[rows]), "average", optimal_ordering=True)
    return rows[leaves_list(tree)]


def _rows_of(model: Any, authors: Sequence[Any]) -> np.ndarray:
    rows = author_positions(authors, model.authors_)
    if not len(rows):
        raise ValueError("authors is empty: name at least one.")
    return rows
