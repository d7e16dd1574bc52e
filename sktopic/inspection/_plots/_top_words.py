"""The leading words of each topic, as bars."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sktopic._fitted import final_model, is_probabilistic, vocabulary_of
from sktopic.inspection._captions import TopicNames, given_names, topic_sizes
from sktopic.inspection._lookups import top_words
from sktopic.inspection._plots._axes import hide_spines, label_panels, panel_axes, percent_ticks
from sktopic.inspection._plots._text import as_typed, numbered, shorten
from sktopic.inspection._tables import Topics


class TopWordsDisplay:
    """A panel of bars for each topic, with its leading words.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    words, weights : ndarray of shape (n_panels, n_words)
        The words from top to bottom, and their entries in ``components_``.
    titles : list of str
        A title for each panel.
    signed : bool, default=False
        Whether the weights are LSA's loadings rather than probabilities.

    Attributes
    ----------
    figure_ : matplotlib Figure
    axes_ : ndarray of matplotlib Axes, of shape (n_panels,)

    Examples
    --------
    >>> from sktopic import LDA
    >>> from sktopic.datasets import make_topic_corpus
    >>> from sktopic.inspection import TopWordsDisplay
    >>> corpus, _ = make_topic_corpus(100, random_state=0)
    >>> model = LDA(4, random_state=0).fit(corpus)
    >>> TopWordsDisplay.from_estimator(model, topic=[0, 3], n_words=5).words.shape
    (2, 5)
    """

    def __init__(
        self, *, words: np.ndarray, weights: np.ndarray, titles: list[str], signed: bool = False
    ) -> None:
        self.words = words
        self.weights = weights
        self.titles = titles
        self.signed = signed

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        topic: Topics = None,
        n_words: int = 10,
        by: str = "probability",
        weight: float | None = None,
        topic_names: TopicNames = None,
        vocabulary: ArrayLike | None = None,
        n_cols: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the top words of a fitted model.

        Parameters
        ----------
        estimator : fitted topic model, pipeline or search
            For LSA the words are those with the largest loadings of either sign.
        topic : int or list of int, default=None
            The topics to draw. All by default.
        n_words : int, default=10
            Words in each panel.
        by, weight
            How to rank words, as in :func:`top_words`. The bars always show probabilities.
        topic_names : dict or list of str, default=None
            Your names for some or all of the topics.
        vocabulary : array-like of str, default=None
            The words, if the model does not know them.
        n_cols : int, default=None
            Panels in a row of a new figure.
        ax : matplotlib Axes or array of Axes, default=None
            One axes for each topic. By default a new figure is made.

        Returns
        -------
        display : TopWordsDisplay
        """
        table = top_words(estimator, topic, n=n_words, by=by, weight=weight, vocabulary=vocabulary)
        topics = table["topic"][table["rank"] == 0]
        terms = table["term"].reshape(len(topics), -1)
        components = final_model(estimator).components_[topics]
        if signed := not is_probabilistic(estimator):
            terms = np.argsort(-np.abs(components), axis=1, kind="stable")[:, :n_words]
            is_negative = np.take_along_axis(components, terms, axis=1) < 0
            terms = np.take_along_axis(terms, is_negative.argsort(axis=1, kind="stable"), axis=1)
        names, sizes = given_names(estimator, topic_names), topic_sizes(estimator)
        display = cls(
            words=vocabulary_of(estimator, vocabulary)[terms],
            weights=np.take_along_axis(components, terms, axis=1),
            titles=[
                numbered(k, names[k], 26) if k in names else f"Topic {k} ({sizes[k]:.1%})"
                for k in topics
            ],
            signed=signed,
        )
        return display.plot(ax, n_cols=n_cols)

    def plot(self, ax: Any = None, *, n_cols: int | None = None) -> Self:
        """Draw on one axes for each topic, or on a new figure with `n_cols` panels in a row."""
        n_panels, n_words = self.words.shape
        self.axes_ = panel_axes(ax, n_panels, n_cols, (1.75, 0.175 * n_words + 0.6), (0.1, 0.3))
        self.figure_ = self.axes_[0].figure
        text = as_typed([*self.words.ravel(), *self.titles])
        panels = zip(self.axes_, self.titles, self.words, self.weights, strict=True)
        for panel, title, words, weights in panels:
            panel.set_title(title, loc="left", fontsize="medium", pad=4, **text)
            self._draw_bars(panel, words, weights, text)
        label = "Size of loading" if self.signed else "Probability in the topic"
        label_panels(self.axes_, ax is None, label)
        return self

    def _draw_bars(
        self, ax: Any, words: np.ndarray, weights: np.ndarray, text: dict[str, Any]
    ) -> None:
        colors = np.where(weights < 0, "C1", "C0")
        ax.barh(range(len(words)), np.abs(weights), height=0.86, color=colors, alpha=0.3)
        # Words lie on the bars, so that panels line up whatever the words' lengths.
        for row, (word, weight) in enumerate(zip(words, weights, strict=True)):
            sign = ("− " if weight < 0 else "+ ") if self.signed else ""
            ax.text(
                0.03,
                row,
                sign + shorten(word, 24),
                transform=ax.get_yaxis_transform(),
                va="center_baseline",
                fontsize="small",
                in_layout=False,
                **text,
            )
        ax.set(ylim=(len(words) - 0.35, -0.5), yticks=[])
        ax.tick_params(labelsize="x-small", length=2)
        hide_spines(ax, "left")
        if self.signed:
            ax.locator_params(axis="x", nbins=3)
        else:
            percent_ticks(ax.xaxis, 4)
