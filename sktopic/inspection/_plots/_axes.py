"""Figures and grids of panels."""

import math
from typing import Any

import numpy as np
lazy from matplotlib.ticker import MaxNLocator

from sktopic._extras import require


def single_axes(ax: Any, size: tuple[float, float]) -> Any:
    """The user's axes, or those of a new figure of `size` inches."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", extra="plot")
        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    return ax


def panel_axes(
    ax: Any,
    n_panels: int,
    n_cols: int | None,
    panel_size: tuple[float, float],
    margins: tuple[float, float],
) -> np.ndarray:
    """A flat array of axes: the user's, or those of a new grid. Sizes are in inches."""
    if ax is not None:
        axes = np.asarray(ax, dtype=object).ravel()
        if len(axes) != n_panels:
            raise ValueError(f"This plot has {n_panels} panels, but ax holds {len(axes)} axes.")
        return axes
    if n_cols is None:
        # No wider than a page, until the grid would be much taller than it is wide.
        n_cols = max(int(9 / panel_size[0]), math.isqrt(n_panels))
        n_cols = math.ceil(n_panels / math.ceil(n_panels / n_cols))
    elif n_cols < 1:
        raise ValueError(f"n_cols must be at least 1, got {n_cols}.")
    n_cols = min(n_cols, n_panels)
    n_rows = math.ceil(n_panels / n_cols)
    size = (n_cols * panel_size[0] + margins[0], n_rows * panel_size[1] + margins[1])
    figure = require("matplotlib.pyplot", extra="plot").figure(figsize=size, layout="constrained")
    figure.get_layout_engine().set(w_pad=0.08, h_pad=0.06)
    grid = figure.add_gridspec(n_rows, n_cols)
    return np.array([figure.add_subplot(grid[panel]) for panel in range(n_panels)], dtype=object)


def label_panels(axes: np.ndarray, own_figure: bool, x: str, y: str = "", **text: Any) -> None:
    """Label a new grid once. The user's figure may hold other plots, so label each axes there."""
    text["fontsize"] = "medium"
    if own_figure and len(axes) > 1:
        for label, write in ((x, axes[0].figure.supxlabel), (y, axes[0].figure.supylabel)):
            if label:
                write(label, **text)
    else:
        for ax in axes:
            ax.set_xlabel(x, **text)
            ax.set_ylabel(y, **text)


def hide_spines(ax: Any, *sides: str) -> None:
    """Remove the top and right of the frame, and `sides`."""
    ax.spines[["top", "right", *sides]].set_visible(False)


def percent_ticks(axis: Any, n_ticks: int, unit: str = "%") -> None:
    """Show fractions as a few round percentages."""
    axis.set_major_locator(MaxNLocator(n_ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(
        lambda value, _: f"{round(100 * value, 8) + 0:g}{unit}".replace("-", "−")
    )
