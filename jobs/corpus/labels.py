"""labels: a user's table of classes or scores, matched to memes by id."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.stage import nearly_all
from ...corpus.labels import Scale, read_label_file, write_labels
from ...corpus.rejects import keep_rejects
from ...corpus.schema import with_columns
from ...corpus.sets import require_free_name, select_memes, within
from ...results.summary import Summary
from ...storage.errors import InputError, some_of
from ..run import Run, WorkspaceLike
from .settings import LabelsSettings

PAPER_THRESHOLD = 0.5


@dataclass(frozen=True)
class LabelsSummary(Summary):
    name: str
    labelled: int
    positive: int
    unknown: int
    """Ids that no meme in the workspace has."""
    outside_set: int
    unclassified: int
    """Memes whose score lies between the thresholds."""
    rejected: int
    notes: list[str]

    def __str__(self) -> str:
        left_out = {
            "unknown ids": self.unknown,
            "outside the set": self.outside_set,
            "between the thresholds": self.unclassified,
            "rejected rows": self.rejected,
        }
        lines = [f"Labelled {self.labelled:,} memes as {self.name!r}, {self.positive:,} of them class 1."]
        if reasons := [f"{count:,} {reason}" for reason, count in left_out.items() if count]:
            lines.append(f"Left out: {', '.join(reasons)}.")
        return "\n".join([*lines, *self.notes])


def add_labels(workspace: WorkspaceLike, settings: LabelsSettings) -> LabelsSummary:
    """Stores labels and their set, in place of any of the same name.

    >>> add_labels("my-memes", LabelsSettings(file="memes.csv", name="funny")).labelled
    24
    """
    with Run("labels", workspace, settings) as run:
        require_free_name(run.workspace, settings.name, "labels")
        known = select_memes(run.workspace, None, [])["meme_id"].combine_chunks()
        prefer_score = bool(settings.threshold or settings.midpoint is not None or settings.columns.get("score"))
        scale = Scale(settings.midpoint or 0, settings.threshold or PAPER_THRESHOLD)
        file = read_label_file(settings.file, settings.columns, scale, prefer_score=prefer_score)
        notes = keep_rejects(run.workspace, f"labels-{settings.name}", file.rejects)
        if nearly_all(len(file.rejects), file.rows):
            advice = "Check --column; real-valued scores need --column score=HEADER."
            raise InputError("\n".join([f"{len(file.rejects):,} of {file.rows:,} rows are unusable. {advice}", *notes]))

        ids = pc.binary_join_element_wise(settings.id_prefix, file.labels["meme_id"], "")
        is_known = pc.is_in(ids, known)
        unknown = ids.filter(pc.invert(is_known)).to_pylist()
        labels = within(run.workspace, settings.set, with_columns(file.labels, {"meme_id": ids}).filter(is_known))
        classes = labels["label"].drop_null().to_numpy()
        if unknown:
            notes.append(f"No meme has the id {some_of(unknown)}.")
        if not len(classes):
            advice = _scale_advice(labels["score"]) or "Check the ids, --id-prefix and --set."
            raise InputError("\n".join([f"No meme gets a class from {file.origin}. {advice}", *notes]))
        if classes.min() == classes.max():
            advice = _scale_advice(labels["score"]) or "Check the column."
            notes.append(f"All are of one class, so they cannot be cross-validated. {advice}")

        write_labels(run.workspace, settings.name, labels)
        summary = LabelsSummary(
            name=settings.name,
            labelled=len(classes),
            positive=int(classes.sum()),
            unknown=len(unknown),
            outside_set=len(ids) - len(unknown) - len(labels),
            unclassified=len(labels) - len(classes),
            rejected=len(file.rejects),
            notes=[f"The classes come from {file.origin}.", *notes],
        )
        return run.finish(summary)


def _scale_advice(scores: pa.ChunkedArray) -> str:
    if not len(known := scores.drop_null().to_numpy()):
        return ""
    return (
        f"The scores run from {known.min():g} to {known.max():g}, with a median of {np.median(known):g}: "
        "set --midpoint and --threshold to suit."
    )
