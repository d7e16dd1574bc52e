"""How topics' shares differ by group or move with a number."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
lazy from matplotlib.lines import Line2D
lazy from matplotlib.patches import Patch

from sktopic.inspection._captions import TopicNames, topic_captions, value_name
from sktopic.inspection._covariates import effect_columns
from sktopic.inspection._effects import topic_effects
from sktopic.inspection._plots._axes import hide_spines, label_panels, panel_axes, percent_ticks
from sktopic.inspection._plots._text import as_typed, numbered, shorten
from sktopic.inspection._tables import Table


class EffectsDisplay:
    """DMR's expected topic shares against a column of the metadata, with intervals.

    A number gives a curve for each topic, and labels give points. What the data cannot identify
    is drawn dashed or hollow. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    effects : dict of ndarray
        A table from :func:`topic_effects`.
    column : str
        The name of the column that varies.
    captions : list of str
        A caption for every topic of the model.
    level : float, default=0.95
        The level at which the table's intervals were computed.

    Attributes
    ----------
    figure_ : matplotlib Figure
    axes_ : ndarray of matplotlib Axes, of shape (n_panels,)

    Examples
    --------
    >>> from sktopic import DMR
    >>> from sktopic.datasets import make_topic_corpus
    >>> from sktopic.inspection import EffectsDisplay
    >>> corpus, _ = make_topic_corpus(100, n_groups=3, as_frame=True, random_state=0)
    >>> model = DMR(4, random_state=0).fit(corpus)
    >>> len(EffectsDisplay.from_estimator(model, corpus, "year").axes_)
    4
    """

    def __init__(
        self,
        *,
        effects: Table,
        column: str,
        captions: list[str],
        level: float = 0.95,
    ) -> None:
        self.effects = effects
        self.column = column
        self.captions = captions
        self.level = level

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        column: str | Sequence[str] | None = None,
        *,
        kind: str = "share",
        level: float = 0.95,
        topic_names: TopicNames = None,
        vocabulary: ArrayLike | None = None,
        n_cols: int | None = None,
        ax: Any = None,
        **effects_kw: Any,
    ) -> Self:
        """Plot the effect of one column on the topics of a fitted DMR.

        Parameters
        ----------
        estimator : fitted DMR, pipeline or search
        X : the documents that it was fitted on
        column : str or list of str, default=None
            The column of the metadata, as in :func:`topic_effects`.
        kind : {"share", "difference"}, default="share"
            Draw the expected share, or its difference from that at the reference value. The
            difference between just two values is drawn as one panel that ranks the topics.
        level : float, default=0.95
            The level of the intervals.
        topic_names : dict or list of str, default=None
            Your names for some or all of the topics, shown in place of their words.
        vocabulary : array-like of str, default=None
            The words, if the model does not know them.
        n_cols : int, default=None
            Panels in a row of a new figure.
        ax : matplotlib Axes or array of Axes, default=None
            One axes for each panel. By default a new figure is made.
        **effects_kw
            Passed to :func:`topic_effects`: ``topic``, ``values``, ``reference``, ``by``,
            ``by_values`` and ``metadata``.

        Returns
        -------
        display : EffectsDisplay
        """
        effects = topic_effects(estimator, X, column, level=level, **effects_kw)
        if column is None:
            column = effect_columns(estimator)
        names = column if isinstance(column, list | tuple) else [column]
        display = cls(
            effects=effects,
            column=str(names[0]) if len(names) == 1 else "group",
            captions=topic_captions(estimator, topic_names, vocabulary),
            level=level,
        )
        return display.plot(ax, kind=kind, n_cols=n_cols)

    def plot(self, ax: Any = None, *, kind: str = "share", n_cols: int | None = None) -> Self:
        """Draw on `ax`, or on a new figure. The arguments are those of :meth:`from_estimator`."""
        if kind not in ("share", "difference"):
            raise ValueError(f"kind must be 'share' or 'difference', got {kind!r}.")
        grid = _Grid(self.effects, kind, self.captions)
        text = as_typed([*grid.titles, *grid.value_names, *grid.group_names, self.column])
        if kind == "difference" and len(grid.values) == 2 and grid.is_reference.sum() == 1:
            self._plot_ranking(grid, ax, text)
        elif grid.values.dtype == object:
            self._plot_labels(grid, ax, n_cols, text)
        else:
            self._plot_curves(grid, ax, n_cols, text)
        self.figure_ = self.axes_[0].figure
        self._add_legend(grid, ax is None, text)
        return self

    def _plot_ranking(self, grid: _Grid, ax: Any, text: dict[str, Any]) -> None:
        height = 0.18 * len(grid.titles) * np.sqrt(len(grid.group_names))
        self.axes_ = panel_axes(ax, 1, 1, (3.6, height), (2.4, 1.2))
        other = int(grid.is_reference.argmin())
        order = np.argsort(-grid.series[:, :, 0, other].mean(axis=1), kind="stable")
        _draw_points(self.axes_[0], grid.series[order, :, :, other].transpose(1, 2, 0), grid.kind)
        titles = [shorten(grid.titles[row], 42) for row in order]
        self.axes_[0].set_yticks(range(len(titles)), titles, fontsize="small", **text)
        label = f"{grid.value_names[other]} − {grid.reference}\n(percentage points)"
        label_panels(self.axes_, ax is None, label, **text)

    def _plot_labels(self, grid: _Grid, ax: Any, n_cols: int | None, text: dict[str, Any]) -> None:
        height = 0.16 * len(grid.values) * np.sqrt(len(grid.group_names)) + 0.6
        self.axes_ = panel_axes(ax, len(grid.titles), n_cols, (2.1, height), (1.3, 0.6))
        for panel, series, title in zip(self.axes_, grid.series, grid.titles, strict=True):
            _draw_points(panel, series, grid.kind)
            _set_title(panel, title, text)
            if ax is not None or panel.get_subplotspec().is_first_col():
                panel.set_yticks(
                    range(len(grid.values)), grid.value_names, fontsize="small", **text
                )
        label_panels(self.axes_, ax is None, grid.label, **text)

    def _plot_curves(self, grid: _Grid, ax: Any, n_cols: int | None, text: dict[str, Any]) -> None:
        self.axes_ = panel_axes(ax, len(grid.titles), n_cols, (2.25, 1.65), (0.5, 0.7))
        order = np.argsort(grid.values)
        for panel, series, title in zip(self.axes_, grid.series, grid.titles, strict=True):
            _draw_curves(panel, grid.values[order], series[..., order], grid.kind)
            _set_title(panel, title, text)
        label_panels(self.axes_, ax is None, self.column, grid.label, **text)

    def _add_legend(self, grid: _Grid, own_figure: bool, text: dict[str, Any]) -> None:
        entries: list[tuple[str, Any]] = [
            (name, Line2D([], [], color=f"C{group}", lw=2))
            for group, name in enumerate(grid.group_names)
            if "group" in self.effects
        ]
        entries.append((f"{100 * self.level:g}% interval", Patch(color="0.8")))
        if not self.effects["identified"].all():
            hollow = Line2D([], [], color="0.4", ls="--", marker="o", mfc="white", ms=4)
            entries.append(("not identified by the data", hollow))
        style = {
            "handles": [handle for _, handle in entries],
            "frameon": False,
            "fontsize": "small",
        }
        # matplotlib drops a label that begins with an underscore, so the names are set afterwards.
        style["labels"] = ["name"] * len(entries)
        if own_figure:
            n_cols = max(1, int(self.figure_.get_figwidth() / 1.4))
            legend = self.figure_.legend(loc="outside upper right", ncols=n_cols, **style)
        else:
            legend = self.axes_[0].legend(**style)
        for entry, (name, _) in zip(legend.get_texts(), entries, strict=True):
            entry.set(text=name, **text)


class _Grid:
    """A table of effects, arranged for drawing."""

    def __init__(self, table: Table, kind: str, captions: list[str]) -> None:
        topics = list(dict.fromkeys(table["topic"]))
        groups = list(dict.fromkeys(table.get("group", [None])))
        cells = {
            name: column.reshape(len(topics), len(groups), -1) for name, column in table.items()
        }
        self.kind = kind
        self.values = cells["value"][0, 0]
        # Topics x groups x (estimate, low, high, identified) x values.
        parts = (kind, f"{kind}_low", f"{kind}_high", "identified")
        self.series = np.stack([cells[part] for part in parts], axis=2)
        self.titles = [numbered(topic, captions[topic], 80) for topic in topics]
        self.value_names = [shorten(value_name(value), 30) for value in self.values]
        self.group_names = [shorten(value_name(group), 30) for group in groups]
        self.is_reference = (cells["difference_low"] == cells["difference_high"]).all(axis=(0, 1))
        self.reference = "the reference"
        if self.is_reference.sum() == 1:
            self.reference = self.value_names[self.is_reference.argmax()]
        self.label = "Expected share"
        if kind == "difference":
            self.label = f"Difference from {self.reference}\n(percentage points)"


def _draw_points(ax: Any, series: np.ndarray, kind: str) -> None:
    """A row for each value, with a point and its interval for each group."""
    n_groups, _, n_rows = series.shape
    for group, (estimate, low, high, identified) in enumerate(series):
        rows = np.arange(n_rows) + 0.7 * (group - (n_groups - 1) / 2) / n_groups
        color = f"C{group}"
        ax.hlines(rows, low, high, color=color, lw=3.5, alpha=0.35, zorder=2)
        fill = np.where(identified, color, "white")
        ax.scatter(estimate, rows, s=14, c=fill, edgecolors=color, linewidths=0.9, zorder=3)
    ax.hlines(
        range(n_rows), 0, 1, transform=ax.get_yaxis_transform(), color="0.92", lw=0.6, zorder=0
    )
    ax.set(ylim=(n_rows - 0.4, -0.6), yticks=[])
    if kind == "share":
        ax.set_xlim(0, 1.06 * series[:, 2].max())
    else:
        ax.axvline(0, color="0.4", lw=0.8, zorder=1)
    percent_ticks(ax.xaxis, 5, "%" if kind == "share" else "")
    ax.tick_params(axis="x", labelsize="small", length=2)
    ax.tick_params(axis="y", length=0)
    hide_spines(ax, "left")


def _draw_curves(ax: Any, values: np.ndarray, series: np.ndarray, kind: str) -> None:
    """A curve and its band for each group."""
    for group, (estimate, low, high, identified) in enumerate(series):
        ax.fill_between(values, low, high, color=f"C{group}", alpha=0.22, lw=0)
        # The reference always agrees with itself, so one flag stands for the whole curve.
        ax.plot(values, estimate, color=f"C{group}", lw=1.4, ls="-" if identified.all() else "--")
    if kind == "share":
        ax.set_ylim(0, 1.08 * series[:, 2].max())
    else:
        ax.axhline(0, color="0.4", lw=0.8, zorder=1)
    if values.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        ax.xaxis.get_offset_text().set_fontsize("x-small")
    else:
        ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        ax.ticklabel_format(axis="x", useOffset=False)
    ax.margins(x=0)
    percent_ticks(ax.yaxis, 5, "%" if kind == "share" else "")
    ax.tick_params(labelsize="small", length=2)
    hide_spines(ax)


def _set_title(ax: Any, title: str, text: dict[str, Any]) -> None:
    ax.set_title(shorten(title, 30), loc="left", fontsize="small", pad=4, **text)
