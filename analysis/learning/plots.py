"""The figures that explain one recipe."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from ..plots import BLUE, GREY, INK, ORANGE, panels, row_figure
from .results import Results
from .scores import fit_accuracies


def reliability(bins: pd.DataFrame, class_name: str) -> Figure:
    figure, [axes] = panels(1, 3)
    stderr = np.sqrt(bins["predicted"] * (1 - bins["predicted"]) / bins["memes"])
    axes.axline((0.5, 0.5), slope=1, color=GREY, linestyle="--", linewidth=0.8, label="perfectly calibrated")
    axes.errorbar(bins["predicted"], bins["labelled"], stderr, fmt="o-", color=BLUE, elinewidth=0.7, label="± s.e.")
    axes.set_xlabel("Predicted probability")
    axes.set_ylabel(f"Share labelled {class_name[:30]}", parse_math=False)
    axes.legend(frameon=False)
    return figure


def learning_curve(points: pd.DataFrame, majority: float) -> Figure:
    figure, [axes] = panels(1, 3)
    axes.fill_between(points["memes"], points["low"], points["high"], color=BLUE, alpha=0.15, label="95% interval")
    axes.plot(points["memes"], points["accuracy"], "o-", color=BLUE)
    axes.axhline(majority, color=GREY, linestyle="--", label="largest class")
    axes.set(xscale="log", xlabel="Memes to learn from", ylabel="Test accuracy")
    axes.set_xticks(points["memes"], [f"{count:,}" for count in points["memes"]])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper right", ncols=2, frameon=False, fontsize="small")
    return figure


def templates(table: pd.DataFrame) -> Figure:
    """Draws each template's accuracy against its share of answers of 1. Larger dots have more memes."""
    figure = _scatter(table, "predicted_1", "accuracy")
    figure.axes[0].set(xlabel="Share of its memes predicted 1", ylabel="Accuracy", xlim=(-0.03, 1.03))
    figure.axes[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def outliers(table: pd.DataFrame) -> Figure:
    figure = _scatter(table, "distance", "lean")
    figure.axes[0].set(xlabel="Distance of the image's vector from the mean", ylabel="Lean to one answer")
    if table["lean"].max() > 10:  # equal logits lean without bound
        figure.axes[0].set_yscale("symlog", linthresh=1)
    return figure


def _scatter(table: pd.DataFrame, x: str, y: str) -> Figure:
    figure, [axes] = panels(1, 3)
    area = 8 + 50 * table["memes"] / table["memes"].max()
    for ignores, color, label in [(False, BLUE, "a template"), (True, ORANGE, "one that ignores the caption")]:
        own = table["ignores_caption"] == ignores
        if own.any():
            axes.scatter(table[x][own], table[y][own], area[own], color, alpha=0.55, linewidths=0, label=label)
    figure.legend(loc="outside upper right", ncols=2, frameon=False, fontsize="small")
    return figure


def accuracies(results: Results, predictions: pd.DataFrame) -> Figure:
    """Draws every fit's accuracy, with each recipe's interval and its chance levels."""
    figure, axes = row_figure(len(results.models) * 0.6 + 1.2)
    scores = fit_accuracies(predictions[~predictions["shuffled"]])
    recipes = list(results.models.values())
    rows = np.arange(len(results.models))
    jitter = np.random.default_rng(0)
    for row, recipe in enumerate(results.models):
        own = scores.xs(recipe).to_numpy()
        label = None if row else "one fit"
        axes.plot(own, row + jitter.uniform(-0.2, 0.2, len(own)), ".", color=BLUE, alpha=0.35, label=label)
    axes.hlines(rows, *np.transpose([each.interval for each in recipes]), color=INK, label="95% interval")
    axes.plot([each.accuracy for each in recipes], rows, "o", color=INK, label="mean")
    axes.plot(np.array([each.shuffled for each in recipes], float), rows, "X", color=ORANGE, label="shuffled labels")
    axes.axvline(results.majority, color=GREY, linestyle="--", label="largest class")
    axes.set_yticks(rows, list(results.models))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("Accuracy on the scored memes")
    figure.legend(loc="outside upper right", ncols=5, frameon=False, fontsize="small")
    return figure
