"""The report's figures. They are built without pyplot, so they need no display and share no state."""

import math
import textwrap
from collections.abc import Mapping
from copy import deepcopy

from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK = "#1f2933"
BLUE = "#2f6db5"
GREY = "#8a94a0"
ORANGE = "#d9730d"
_LETTERS_IN_A_NARROW_LINE = 30


def funnel(stages: Mapping[str, int]) -> Figure:
    """Draws how many memes are left after each stage."""
    figure, axes = row_figure(len(stages) * 0.36 + 0.2)
    bars = axes.barh(list(stages), list(stages.values()), color=[GREY] * (len(stages) - 1) + [BLUE])
    axes.bar_label(bars, [f"{count:,}" for count in stages.values()], padding=4)
    axes.margins(x=0.25)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
    return figure


def panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    """Returns a figure of the page's width, with plots side by side on one scale."""
    figure = Figure(figsize=(8, height), layout="constrained")
    row = list(figure.subplots(1, count, sharey=True, squeeze=False)[0])
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, row


def narrowed(figure: Figure) -> Figure:
    """Returns a copy of a figure from `panels` whose text can be read on a phone: half as wide, in more rows."""
    figure = deepcopy(figure)
    plots = [axes for axes in figure.axes if axes.get_subplotspec()]
    columns = 2 if len(plots) > 2 else 1
    grid = figure.add_gridspec(math.ceil(len(plots) / columns), columns)
    for place, axes in enumerate(plots):
        axes.set_subplotspec(grid[place])
        if place % columns == 0 and len(plots) > 1:
            axes.tick_params(labelleft=True)
            axes.set_ylabel(plots[0].get_ylabel())
        names = [label.get_text() for label in axes.get_yticklabels()]
        if any("+" in name[1:] for name in names):  # of recipes
            axes.set_yticks(axes.get_yticks(), [name.replace("+", "\n+") for name in names])
        if len(axes.get_xlabel()) > _LETTERS_IN_A_NARROW_LINE:
            axes.set_xlabel(textwrap.fill(axes.get_xlabel(), _LETTERS_IN_A_NARROW_LINE))
    if figure.legends:
        figure.legends.clear()
        figure.legend(loc="outside upper right", ncols=2, frameon=False, fontsize="small")
    figure.set_size_inches(4, figure.get_figheight() * grid.nrows * (0.85 if len(plots) == 2 else 1) + 0.4)
    return figure


def row_figure(height: float) -> tuple[Figure, Axes]:
    """Returns a figure with one plot, whose named rows run from the top down."""
    figure, [axes] = panels(1, height)
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return figure, axes
