"""LSA's singular values and explained variance."""

from typing import Any, Self

import numpy as np

from sktopic._fitted import final_model, is_probabilistic
from sktopic.inspection._plots._axes import hide_spines, percent_ticks, single_axes


class SpectrumDisplay:
    """LSA's singular values, or the variance explained up to each component.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    singular_values, explained_variance_ratio : ndarray of shape (n_components,)
        The model's attributes of these names.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : matplotlib Axes
    line_ : matplotlib Line2D

    Examples
    --------
    >>> from sktopic import LSA
    >>> from sktopic.datasets import make_topic_corpus
    >>> from sktopic.inspection import SpectrumDisplay
    >>> corpus, _ = make_topic_corpus(100, random_state=0)
    >>> SpectrumDisplay.from_estimator(LSA(20).fit(corpus)).ax_.get_ylabel()
    'Singular value'
    """

    def __init__(
        self, *, singular_values: np.ndarray, explained_variance_ratio: np.ndarray
    ) -> None:
        self.singular_values = singular_values
        self.explained_variance_ratio = explained_variance_ratio

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, kind: str = "singular_values", ax: Any = None, **line_kw: Any
    ) -> Self:
        """Plot the spectrum of a fitted LSA.

        Parameters
        ----------
        estimator : fitted LSA, pipeline or search
        kind : {"singular_values", "variance"}, default="singular_values"
            ``"variance"`` draws the running total of ``explained_variance_ratio_``.
        ax : matplotlib Axes, default=None
            By default a new figure is made.
        **line_kw
            Passed to matplotlib's ``plot``.

        Returns
        -------
        display : SpectrumDisplay
        """
        model = final_model(estimator)
        if is_probabilistic(model):
            raise TypeError(f"Only LSA has a spectrum, and this model is {type(model).__name__}.")
        display = cls(
            singular_values=model.singular_values_,
            explained_variance_ratio=model.explained_variance_ratio_,
        )
        return display.plot(ax, kind=kind, **line_kw)

    def plot(self, ax: Any = None, *, kind: str = "singular_values", **line_kw: Any) -> Self:
        """Draw on `ax`, or on a new figure. The arguments are those of :meth:`from_estimator`."""
        if kind == "singular_values":
            values, label = self.singular_values, "Singular value"
        elif kind == "variance":
            values, label = (
                np.cumsum(self.explained_variance_ratio),
                "Cumulative variance explained",
            )
        else:
            raise ValueError(f"kind must be 'singular_values' or 'variance', got {kind!r}.")
        self.ax_ = ax = single_axes(ax, (5, 3.2))
        self.figure_ = ax.figure
        (self.line_,) = ax.plot(values, **({"marker": "."} | line_kw))
        # Keeps zero in view without fixing the limits, so that a second curve can be added.
        ax.update_datalim([(0, 0)])
        self.line_.sticky_edges.y.append(0)
        ax.set(xlabel="Component", ylabel=label)
        ax.locator_params(axis="x", integer=True)
        hide_spines(ax)
        if kind == "variance":
            percent_ticks(ax.yaxis, 6)
        return self
