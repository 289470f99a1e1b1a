"""The humor paper's Figures 2, 3 and 5, each beside chance."""

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import RegularPolygon
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..plots import BLUE, GREY, INK, ORANGE, panels
from .findings import Findings
from .splits import GAP_BIN, GAP_BINS

_GAPS = (np.arange(GAP_BINS) + 0.5) * GAP_BIN
_MIDDLES = np.linspace(-0.8, 0.8, 5).round(1).tolist()


def agreement_data(findings: Findings) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame({"curve": name, "gap": _GAPS, "agreement": curve.agreement, "pairs": curve.pairs})
        for name, curve in findings.curves.items()
    )


def halves_data(findings: Findings) -> pd.DataFrame:
    rows = [
        (name, _MIDDLES[first], _MIDDLES[second], count)
        for name, grid in findings.grids.items()
        for (first, second), count in np.ndenumerate(grid)
    ]
    return pd.DataFrame(rows, columns=["panel", "half_a", "half_b", "items"])


def agreement(findings: Findings) -> Figure:
    """Draws Figure 2: how often an implied pair agrees with the scores, against the gap between them."""
    figure, row = panels(2, 3.2)
    for axes, (name, title) in zip(row, {"paper": "As the paper", "held_out": "Held out"}.items(), strict=True):
        for key, label, color in [(name, "answers", BLUE), (f"{name}_chance", "shuffled", ORANGE)]:
            share = np.array(findings.curves[key].agreement, float)
            pairs = np.array(findings.curves[key].pairs)
            known = ~np.isnan(share)
            stderr = np.sqrt(share[known] * (1 - share[known]) / pairs[known])
            axes.errorbar(_GAPS[known], share[known], stderr, fmt=".-", color=color, elinewidth=0.7, label=label)
        axes.axhline(0.5, color=GREY, linestyle="--", linewidth=0.8)
        axes.set(title=title, xlabel="Gap between scores", xlim=(0, 2.05), ylim=(0.3, 1.03))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    row[0].set_ylabel("Agreement ± s.e.")
    row[0].legend(frameon=False, loc="lower right")
    return figure


def ranks(scores: pd.DataFrame, column: str) -> Figure:
    """Draws Figure 3: score against rank, beside the line that evenly spread scores would follow."""
    figure, row = panels(2, 3)
    sets = {"Post-processed": scores[column], "Refined": scores[column][scores["label"].notna()]}
    for axes, (title, values) in zip(row, sets.items(), strict=True):
        axes.plot(np.arange(len(values)) + 1, np.sort(values)[::-1], color=BLUE, linewidth=2, drawstyle="steps-mid")
        ends = (1, -1) if column == "score" else (scores[column].max(), scores[column].min())
        axes.plot([1, max(1, len(values))], ends, color=GREY, linestyle="--", linewidth=0.8, label="evenly spread")
        axes.set(title=f"{title}: {len(values):,}", xlabel="Rank")
    row[0].set_ylabel(column.title())
    row[0].legend(frameon=False)
    return figure


def halves(findings: Findings) -> Figure:
    """Draws Figure 5: items by their scores in two halves, in five bins. Each panel has its own key."""
    names = {"all": "All", "all_chance": "All, shuffled", "refined": "Refined", "refined_chance": "Refined, shuffled"}
    figure, row = panels(len(names), 3.7)
    for axes, (name, title) in zip(row, names.items(), strict=True):
        grid = np.array(findings.grids[name])
        shades = ScalarMappable(Normalize(0, grid.max() or 1), "Oranges" if "chance" in name else "Blues")
        for (first, second), count in np.ndenumerate(grid):
            middle = (_MIDDLES[first], _MIDDLES[second])
            shade = shades.to_rgba(count)
            axes.add_patch(RegularPolygon(middle, 6, radius=0.2, facecolor=shade, edgecolor=GREY, linewidth=0.3))
        key = axes.inset_axes((0.05, -0.42, 0.9, 0.06))
        figure.colorbar(shades, key, orientation="horizontal", label="Items in a cell", ticks=MaxNLocator(3))
        value = findings.split_half[name]
        spearman = "too few" if value is None else f"Spearman {value:z.2f}"
        axes.set_title(f"{title}\n{spearman}", fontsize="medium", color=INK)
        axes.set(
            xlabel="Half A", xlim=(-1.03, 1.03), ylim=(-1.03, 1.03), xticks=[-1, 0, 1], yticks=[-1, 0, 1], aspect=1
        )
    row[0].set_ylabel("Half B")
    return figure
