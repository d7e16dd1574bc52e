"""A map on which similar topics are neighbours."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.colors import to_rgba
lazy from matplotlib.patches import Circle

from sktopic.inspection._captions import TopicNames, topic_captions
from sktopic.inspection._layout import map_bounds, map_layout
from sktopic.inspection._plots._axes import single_axes
from sktopic.inspection._plots._text import as_typed, shorten


class TopicMapDisplay:
    """Topics as circles: the area is the topic's size, and topics that share words lie together.

    The layout is t-SNE of the Hellinger distances between topics, after which overlapping circles
    are pushed apart. Read which topics are neighbours; long distances and directions mean nothing.
    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    centres : ndarray of shape (n_topics, 2)
    radii : ndarray of shape (n_topics,)
    captions : list of str
        The text under each topic's number.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : matplotlib Axes
    circles_ : list of matplotlib Circle
        One for each topic, to colour as you like.

    Examples
    --------
    >>> from sktopic import LDA
    >>> from sktopic.datasets import make_topic_corpus
    >>> from sktopic.inspection import TopicMapDisplay
    >>> corpus, _ = make_topic_corpus(100, random_state=0)
    >>> display = TopicMapDisplay.from_estimator(LDA(4, random_state=0).fit(corpus))
    >>> display.circles_[0].set_facecolor("gold")
    """

    def __init__(self, *, centres: np.ndarray, radii: np.ndarray, captions: list[str]) -> None:
        self.centres = centres
        self.radii = radii
        self.captions = captions

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        n_words: int = 2,
        topic_names: TopicNames = None,
        vocabulary: ArrayLike | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the map of a fitted model's topics.

        Parameters
        ----------
        estimator : fitted topic model, pipeline or search
            A topic's size is its share of the tokens. For LSA it is the share of the variance,
            and components are compared by their squared loadings.
        n_words : int, default=2
            Words under each topic's number.
        topic_names : dict or list of str, default=None
            Your names for some or all of the topics, shown in place of their words.
        vocabulary : array-like of str, default=None
            The words, if the model does not know them.
        ax : matplotlib Axes, default=None
            By default a new figure is made, which grows with the number of topics.

        Returns
        -------
        display : TopicMapDisplay
        """
        captions = topic_captions(
            estimator, topic_names, vocabulary, n_words=n_words, separator="\n"
        )
        centres, radii = map_layout(estimator)
        return cls(centres=centres, radii=radii, captions=captions).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        n_topics = len(self.radii)
        low, high = map_bounds(self.centres, self.radii)
        inches_per_unit = min(2.2 + 0.85 * np.sqrt(n_topics), 30)
        self.ax_ = ax = single_axes(ax, tuple(inches_per_unit * (high - low)))
        self.figure_ = ax.figure
        text = as_typed(self.captions)
        fill, edge = to_rgba("C0", 0.2), to_rgba("C0", 0.45)
        size = "small" if n_topics <= 30 else "x-small"
        self.circles_ = []
        for topic, caption in enumerate(self.captions):
            x, y = self.centres[topic]
            circle = Circle((x, y), self.radii[topic], fc=fill, ec=edge, lw=0.6)
            self.circles_.append(ax.add_patch(circle))
            lines = [str(topic), *(shorten(line, 24) for line in caption.splitlines())]
            ax.text(x, y, "\n".join(lines), ha="center", va="center", fontsize=size, **text)
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        ax.set_axis_off()
        return self
