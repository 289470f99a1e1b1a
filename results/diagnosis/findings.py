"""A diagnosis as it is shown and stored."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from ...analysis.learning.estimates import Estimate
from ...analysis.learning.scores import Scores
from ...corpus.erasure import Eraser
from ...corpus.kind import Input, Kind
from ...features.inputs import as_note, inputs_in
from ...storage.parquet import parquet_bytes, read_note
from ...storage.workspace import Workspace
from ..summary import Summary

TESTS = {
    "official": "The official split",
    "without_look_alikes": "The same, without look-alikes",
    "text": "The text alone",
    "picture": "The picture alone",
    "template": "The template or family alone",
    "random_folds": "Random folds",
    "family_folds": "Folds with no family in two",
}
_AS_GOOD = 0.02
"""A part that comes this near to the whole in AUROC is said to score as well."""


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    kind: str
    classes: tuple[str, str]
    splits: tuple[str | None, str | None]


@dataclass(frozen=True)
class Diagnosis(Summary):
    labels: str
    recipe: str
    memes: int
    families: int
    pairs: dict[str, int]
    """How many pairs of look-alikes there are, by kind."""
    crossing: int
    """How many of them lie in two splits."""
    conflicting: int
    """How many have two labels."""
    conflicts: list[Pair]
    """Those, up to a thousand, with copies first."""
    suspects: list[str]
    """The ids of the memes whose labels are likeliest to be wrong, the likeliest first."""
    scores: dict[str, Scores]
    """By the keys of `TESTS`. A part alone is tested as `official` is, or else on the random folds."""
    family_gap: Estimate | None
    """By how much AUROC is higher on random folds than on folds with no family in two."""
    sets: dict[str, int]
    """The sets that it made, with their sizes."""
    warnings: list[str]
    page: str = ""

    @property
    def finding(self) -> str:
        """The diagnosis in a sentence."""
        problems = [*self._of_pairs(), *self._of_scores()]
        if not problems:
            return f"Nothing is clearly wrong with the {self.memes:,} memes of {self.labels}."
        return f"In the {self.memes:,} memes of {self.labels}, {'; '.join(problems)}."

    @property
    def whole(self) -> Scores:
        """The figure that a paper would report."""
        return self.scores.get("official") or self.scores["random_folds"]

    def _of_pairs(self) -> list[str]:
        total = sum(self.pairs.values())
        if not total:
            return []
        faults = {"across splits": self.crossing, "with conflicting labels": self.conflicting}
        said = " and ".join(f"{count:,} {what}" for what, count in faults.items() if count)
        pairs = f"there are {total:,} pairs of look-alikes" if total > 1 else "there is one pair of look-alikes"
        return [f"{pairs}, {said}" if said else pairs]

    def _of_scores(self) -> list[str]:
        if not beats_chance(self.scores["random_folds"]):
            return [f"{self.recipe} predicts the labels no better than chance"]
        problems = []
        whole = self.whole.auroc or 0
        for part in ("text", "picture", "template"):
            alone = self.scores.get(part)
            if alone and alone.auroc and beats_chance(alone) and alone.auroc >= whole - _AS_GOOD:
                figures = f"AUROC {100 * alone.auroc:.1f} against {100 * whole:.1f}"
                problems.append(f"the {part} alone scores as well as the whole meme ({figures})")
        if self.family_gap and self.family_gap.interval[0] > 0:
            problems.append(f"AUROC falls by {100 * self.family_gap.value:.1f} points when families are kept apart")
        return problems

    def as_dict(self) -> dict[str, object]:
        return {"finding": self.finding, **super().as_dict()}

    def __str__(self) -> str:
        lines = [self.finding, f"With {self.recipe} and the linear head:"]
        lines += [f"  {TESTS[test]}, on {scores.memes:,} memes: {scores}" for test, scores in self.scores.items()]
        lines += [f"The set {name!r} has {count:,} memes." for name, count in self.sets.items()]
        return "\n".join([*lines, *self.warnings, f"The page is at {self.page}"])


def beats_chance(scores: Scores) -> bool:
    auroc = scores.metrics.get("auroc")
    return auroc is not None and auroc.interval[0] > auroc.chance


class Diagnoses(Kind):
    name = "diagnosis"
    patterns = ("diagnoses/{name}.parquet",)
    remedy = "run memetrics diagnose again"
    is_dispensable = True
    renewed_by = "diagnose"
    removed_with = ("labels",)

    def erase(self, eraser: Eraser) -> None:
        """It holds pairs of ids, and no content."""

    def inputs(self, workspace: Workspace, name: str) -> list[Input]:
        return inputs_in(read_note(workspace, self.key(name)))


DIAGNOSES = Diagnoses()


def save_pairs(workspace: Workspace, labels: str, pairs: pd.DataFrame, made_from: list[Input]) -> None:
    table = pa.Table.from_pandas(pairs, preserve_index=False)
    workspace.write(DIAGNOSES.key(labels), parquet_bytes(table, {"made_from": as_note(made_from)}))
