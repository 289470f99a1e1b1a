"""What labels says that it stored."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...analysis.learning.annotators import alpha_of
from ...analysis.learning.resampling import Interval
from ...corpus.label_matching import Matched
from ...corpus.label_tables import LabelTables
from ...corpus.labelling import Labelling
from ...corpus.labels import YES_OR_NO
from ...corpus.rejects import count_causes
from ...corpus.splits import in_splits, split_names
from ...results.summary import Summary
from ...storage.errors import quoted, some_of


@dataclass(frozen=True)
class Part:
    """The labels that the answers with one value of `--by` give."""

    name: str
    classes: dict[str, int]
    ties: int
    alpha: float | None
    alpha_interval: Interval | None

    @classmethod
    def of(cls, name: str, labelling: Labelling) -> "Part":
        are_ratings = labelling.rule.is_of_scores
        tallies = labelling.tallies
        alpha, interval = alpha_of([each.answers for each in tallies], are_ratings=are_ratings) or (None, None)
        ties = 0 if are_ratings else sum(each.majority is None for each in tallies)
        return cls(name, labelling.class_counts(), ties, alpha, interval)


def _alpha_text(labels: "Part | LabelsSummary") -> str:
    if labels.alpha is None or labels.alpha_interval is None:
        return "undefined, as no meme has two answers or all are the same"
    return "{:.2f} ({:.2f} to {:.2f})".format(labels.alpha, *labels.alpha_interval)


def _classes_text(classes: Mapping[str, int]) -> str:
    if tuple(classes) == YES_OR_NO:
        return f"{classes['1']:,} of them class 1"
    return ", ".join(f"{count:,} {name!r}" for name, count in classes.items())


@dataclass(frozen=True)
class LabelsSummary(Summary):
    name: str
    stored_as: list[str]
    """That name or, where a meme has several classes, one name for each class."""
    labelled: int
    classes: dict[str, int]
    splits: dict[str, int]
    """The memes in each split, with a label or not."""
    unknown: int
    """Ids that no meme in the workspace has."""
    outside_set: int
    unclassified: int
    """Memes whose score lies between the thresholds."""
    empty: int
    """Memes whose row has no class, score or split."""
    rejected: int
    causes: dict[str, int]
    """The rejected rows, by their cause."""
    answers: int
    """How many answers there are, if several people gave them."""
    ties: int
    """Memes without a class, because no class has the most answers."""
    alpha: float | None
    """Krippendorff's alpha of those answers."""
    alpha_interval: Interval | None
    by: dict[str, Part]
    """For each value of the column."""
    notes: list[str]

    def __str__(self) -> str:
        left_out = {
            "unknown ids": self.unknown,
            "outside the set": self.outside_set,
            "without a label": self.empty,
            "rejected rows": self.rejected,
        }
        lines = [f"Labelled {self.labelled:,} memes as {some_of(self.stored_as, 2)}, {_classes_text(self.classes)}."]
        if self.answers:
            lines.append(f"They come from {self.answers:,} answers. Krippendorff's alpha is {_alpha_text(self)}.")
        if self.ties:
            lines.append(f"Another {self.ties:,} memes have a tie, and so no class.")
        for value, part in self.by.items():
            lines.append(
                f"  {quoted(value)}, as {part.name!r}: {sum(part.classes.values()):,} memes, "
                f"{_classes_text(part.classes)}, {part.ties:,} ties. Alpha is {_alpha_text(part)}."
            )
        if self.splits:
            lines.append(f"Splits: {', '.join(f'{count:,} in {name!r}' for name, count in self.splits.items())}.")
        if self.unclassified:
            lines.append(f"Another {self.unclassified:,} have a score and no class. They teach the heads on scores.")
        reasons = [f"{count:,} {reason}" for reason, count in left_out.items() if count]
        if reasons:
            lines.append(f"Left out: {', '.join(reasons)}.")
        return "\n".join([*lines, *self.notes])


def summary_of(
    name: str, matched: Matched, labelling: Labelling, tables: LabelTables, by: dict[str, Part], notes: list[str]
) -> LabelsSummary:
    whole = Part.of(name, labelling)
    labels = tables.first
    origin = labelling.rule.origin
    if matched.by_file:
        origin += ", matched by image file"
    notes = [f"The classes come from {origin}.", *notes]
    splits = split_names(labels)
    if splits and labels["split"].null_count:
        notes.append(f"{labels['split'].null_count:,} memes are in no split, so cv and train leave them out.")
    return LabelsSummary(
        name=name,
        stored_as=list(tables.tables),
        labelled=len(labels) - labels["label"].null_count,
        classes=whole.classes,
        splits={split: int(in_splits(labels, [split]).sum()) for split in splits},
        unknown=len(matched.unknown),
        outside_set=labelling.outside_set,
        unclassified=labelling.unclassified,
        empty=len(labelling.memes) - len(labels),
        rejected=len(labelling.rejects),
        causes=count_causes(labelling.rejects),
        answers=sum(len(each.answers) for each in labelling.tallies),
        ties=whole.ties,
        alpha=whole.alpha,
        alpha_interval=whole.alpha_interval,
        by=by,
        notes=notes,
    )
