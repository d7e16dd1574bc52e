"""The log-likelihood along a sampler's run."""

from typing import Any, Self

import numpy as np

from sktopic._fitted import final_model
from sktopic.inspection._plots._axes import hide_spines, single_axes
from sktopic.inspection._plots._text import as_typed


class ConvergenceDisplay:
    """The training log-likelihood against the sweep. It levels off once the sampler has settled.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    sweeps, log_likelihood : ndarray of shape (n_records,)
        The model's ``history_``.
    name : str, default=None
        The curve's entry in the legend.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : matplotlib Axes
    line_ : matplotlib Line2D

    Examples
    --------
    >>> from sktopic import LDA
    >>> from sktopic.datasets import make_topic_corpus
    >>> from sktopic.inspection import ConvergenceDisplay
    >>> corpus, _ = make_topic_corpus(100, random_state=0)
    >>> display = ConvergenceDisplay.from_estimator(LDA(4, random_state=0).fit(corpus))
    >>> display.ax_.get_xlabel()
    'Sweep'
    """

    def __init__(
        self, *, sweeps: np.ndarray, log_likelihood: np.ndarray, name: str | None = None
    ) -> None:
        self.sweeps = sweeps
        self.log_likelihood = log_likelihood
        self.name = name

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, name: str | None = None, ax: Any = None, **line_kw: Any
    ) -> Self:
        """Plot the history of a fitted LDA, AuthorTopic or DMR.

        Parameters
        ----------
        estimator : fitted topic model, pipeline or search
        name : str, default=None
            The curve's entry in the legend, to tell several fits on one axes apart.
        ax : matplotlib Axes, default=None
            By default a new figure is made.
        **line_kw
            Passed to matplotlib's ``plot``.

        Returns
        -------
        display : ConvergenceDisplay
        """
        model = final_model(estimator)
        if not hasattr(model, "history_"):
            raise TypeError(
                f"{type(model).__name__} is not sampled and has no history_. "
                "For LSA, use SpectrumDisplay."
            )
        history = model.history_
        display = cls(sweeps=history["sweep"], log_likelihood=history["log_likelihood"], name=name)
        return display.plot(ax, **line_kw)

    def plot(self, ax: Any = None, **line_kw: Any) -> Self:
        """Draw on `ax`, or on a new figure. `line_kw` goes to matplotlib's ``plot``."""
        self.ax_ = ax = single_axes(ax, (5, 3.2))
        self.figure_ = ax.figure
        style = {"marker": ".", "label": self.name} | line_kw
        (self.line_,) = ax.plot(self.sweeps, self.log_likelihood, **style)
        ax.set(xlabel="Sweep", ylabel="Log-likelihood per token")
        ax.locator_params(axis="x", integer=True)
        hide_spines(ax)
        if self.name is not None:
            for entry in ax.legend(frameon=False).get_texts():
                entry.set(**as_typed([entry.get_text()]))
        return self
