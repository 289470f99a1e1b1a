"""What the memes that are scored on a data set's own split have in common with those that a model saw."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...corpus.copies import NO_KEY
from ...corpus.schema import is_template
from .defaults import templates_in

WITHOUT_COPIES = "without copies"
OFFICIAL = "official split, with copies"
"""The names of the two figures, wherever a split has copies of training memes."""


@dataclass(frozen=True)
class Overlap:
    memes: int
    copies: int
    """How many of them have a copy that the model learnt from or was tuned on."""
    templates: int | None
    """How many of their templates the training side has too. None if none of them has a known template."""
    recaptioned: int = 0
    """How many of the others have a training meme's finished image, and another caption."""

    @property
    def is_all_copies(self) -> bool:
        return self.copies == self.memes

    def __str__(self) -> str:
        if self.is_all_copies:
            text = f"ALL {self.memes:,} scored memes have a copy in training, so the official figure tests only memory."
        elif self.copies:
            text = f"{self.copies:,} of the {self.memes:,} scored memes have a copy in training."
        else:
            text = "No scored meme has an exact copy in training."
        if self.recaptioned:
            text += (
                f" {self.recaptioned:,} more have a training meme's very image with another caption. They are scored; "
                "the leakage command gives a figure without them."
            )
        if self.templates is None:
            return f"{text} Their templates are not known."
        return f"{text} The splits share {self.templates:,} templates."


def overlap_of(scored: pa.Table, has_copy: NDArray[np.bool_], training: pa.Table) -> Overlap:
    """Both tables have each meme's `group` and `finished_image`. Only the scored memes with a `label` count."""
    has_class = np.asarray(pc.is_valid(scored["label"]))
    templates = _templates_of(scored.filter(has_class))
    shared = len(templates & _templates_of(training)) if templates else None
    images = scored["finished_image"].to_numpy()
    has_known_image = (images != NO_KEY) & np.isin(images, training["finished_image"].to_numpy())
    recaptioned = has_known_image & has_class & ~has_copy
    return Overlap(int(has_class.sum()), int(has_copy[has_class].sum()), shared, int(recaptioned.sum()))


def figure_name(overlap: Overlap | None) -> dict[str, str]:
    """Returns the field that leads a summary in JSON if its scores count copies, as the official ones do."""
    return {"figure": OFFICIAL} if overlap and overlap.copies else {}


def verdict_of(verdict: str, overlap: Overlap | None) -> str:
    """Returns the verdict, unless it is only on memory."""
    if overlap and overlap.is_all_copies:
        return "not tested, as training has a copy of every meme"
    return verdict


def _templates_of(memes: pa.Table) -> set[str]:
    return set(filter(is_template, pc.unique(templates_in(memes)).to_pylist()))
