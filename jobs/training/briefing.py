"""Finds the templates that `suggest` is to write for, and their best captions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...corpus.filters.rules import KEPT, Captions, first_broken
from ...corpus.filters.word_lists import default_words, read_words
from ...corpus.labels import read_labels
from ...corpus.memes import Corpus
from ...corpus.prompts import Brief
from ...corpus.schema import GENERATED
from ...corpus.sets import names_in, within
from ...corpus.template_links import grouped_memes, spelt_out
from ...storage.errors import InputError, suggest
from ...storage.workspace import Workspace
from .settings import SuggestSettings

_WELL_RATED = 40
_USUAL_BOXES = ["upper", "lower"]
_LONGEST_EXAMPLE = 200  # characters
_PLACE = ["template", "template_id", "template_url"]


@dataclass(frozen=True)
class Template:
    group: str
    place: dict[str, str | None]
    """The columns that put a new meme on it."""
    brief: Brief
    known: list[str]
    """Every caption that people have given it."""

    @property
    def name(self) -> str:
        return self.place["template"] or self.group


def listed_words(settings: SuggestSettings) -> list[str]:
    return read_words(settings.words) if settings.words else default_words()


def are_profane(words: list[str], texts: Sequence[str]) -> NDArray[np.bool_]:
    boxes = pa.chunked_array([[[text] for text in texts]], pa.list_(pa.string()))
    return np.asarray(first_broken(["profanity", "disguised_profanity"], Captions(boxes, words)) != KEPT)


def chosen_templates(workspace: Workspace, settings: SuggestSettings, labels: str) -> list[Template]:
    """Returns the templates asked for. `labels` say which captions are the best, and where they do not, votes do."""
    memes = spelt_out(grouped_memes(Corpus(workspace), [*_PLACE, "boxes", "votes", GENERATED]))
    memes = memes.filter(pc.field("template").is_valid() | pc.field("template_id").is_valid())
    chosen = _groups_asked_for(workspace, settings, memes)
    memes = _best_first(workspace, labels, memes.filter(pc.is_in(memes["group"], chosen["group"])))
    rows, words = memes.select(["group"]).to_pandas().groupby("group").indices, listed_words(settings)
    return [
        _template(meme, memes.take(rows[meme["group"]]), settings.boxes, words)
        for meme in chosen.sort_by("group").to_pylist()
    ]


def _groups_asked_for(workspace: Workspace, settings: SuggestSettings, memes: pa.Table) -> pa.Table:
    """Returns each `group` with the `_PLACE` of one of its memes, which has an image if any does."""
    if settings.templates:
        names, hashes = (pc.unique(memes[key]).drop_null().to_pylist() for key in ("template", "template_id"))
        for name in sorted({*settings.templates} - {*names, *hashes}):
            raise InputError(f"There is no template {name!r}. {suggest(name, names)}")
        memes = memes.filter(
            pc.field("template").isin(settings.templates) | pc.field("template_id").isin(settings.templates)
        )
    if not len(memes := within(workspace, settings.set, memes)):
        raise InputError("None of these memes has a template. Check --set; `memetrics identify` can infer templates.")
    places = (
        memes.group_by(["group", *_PLACE])
        .aggregate([])
        .sort_by([(key, "ascending") for key in ("template_id", "template", "template_url")])
    )
    return places.filter(~places["group"].to_pandas().duplicated().to_numpy())


def _best_first(workspace: Workspace, labels: str, memes: pa.Table) -> pa.Table:
    order = ["votes", "meme_id"]
    if labels in names_in(workspace, "labels"):
        rated = read_labels(workspace, labels)
        rated = rated.take(pc.index_in(memes["meme_id"], rated["meme_id"]))
        # A meme that is rated low is a worse example than one that is not rated.
        standing = rated["label"].cast(pa.float64()).fill_null(0.5)
        memes = memes.append_column("standing", standing).append_column("score", rated["score"])
        order = ["standing", "score", *order]
    return memes.sort_by([(key, "descending") for key in order])


def _template(meme: dict[str, str | None], memes: pa.Table, boxes: int | None, words: list[str]) -> Template:
    written = memes.filter(pc.field(GENERATED).is_null())["boxes"].drop_null().to_pylist()
    boxes = boxes or mode(map(len, written or [_USUAL_BOXES]))
    fitting = [each for each in written if len(each) == boxes and all(each) and sum(map(len, each)) <= _LONGEST_EXAMPLE]
    examples = list(compress(fitting, ~are_profane(words, list(map(" ".join, fitting)))))
    brief = Brief(meme["template"] or "", boxes, examples[:_WELL_RATED])
    return Template(str(meme["group"]), {key: meme[key] for key in _PLACE}, brief, list(map(" ".join, written)))
