"""Finds the templates that `suggest` is to write for, and their best captions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...corpus.filters.rules import KEPT, Captions, first_broken
from ...corpus.filters.word_lists import default_words, read_words
from ...corpus.labels import LABEL_TABLES, class_names, read_labels
from ...corpus.memes import Corpus
from ...corpus.prompts import EXAMPLES_SHOWN, Brief
from ...corpus.schema import GENERATED
from ...corpus.sets import within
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
    name: str
    group: str
    place: dict[str, str | None]
    """The columns that put a new meme on it."""
    brief: Brief
    known: list[str]
    """Every caption that people have given it."""


def listed_words(settings: SuggestSettings) -> list[str]:
    return read_words(settings.words) if settings.words else default_words()


def are_profane(words: list[str], texts: Sequence[str]) -> NDArray[np.bool_]:
    boxes = pa.chunked_array([[[text] for text in texts]], pa.list_(pa.string()))
    return np.asarray(first_broken(["profanity", "disguised_profanity"], Captions(boxes, words)) != KEPT)


def chosen_templates(workspace: Workspace, settings: SuggestSettings, labels: str, wanted: str) -> list[Template]:
    """Returns the templates asked for. Their best captions are of the `wanted` class, or else have the most votes."""
    memes = spelt_out(grouped_memes(Corpus(workspace), [*_PLACE, "boxes", "votes", GENERATED]))
    memes = memes.filter(pc.field("template").is_valid() | pc.field("template_id").is_valid())
    places = _places_asked_for(workspace, settings, memes.select(["meme_id", "group", *_PLACE]))
    memes = _best_first(workspace, labels, wanted, memes.filter(pc.field("group").isin(places["group"])))
    rows = memes.select(["group"]).to_pandas().groupby("group").indices
    words = listed_words(settings)
    return [
        _template(place, memes.take(rows[place["group"]]), settings.boxes, words)
        for place in pa.Table.from_pandas(places.sort_values("name")).to_pylist()
    ]


def _places_asked_for(workspace: Workspace, settings: SuggestSettings, memes: pa.Table) -> pd.DataFrame:
    """Returns each `group` with a `name` of its own, and the commonest `_PLACE` of its memes that have an image."""
    counted = within(workspace, settings.set, memes).group_by(["group", *_PLACE]).aggregate([([], "count_all")])
    places: pd.DataFrame = counted.to_pandas().assign(has_image=lambda each: each["template_id"].notna())
    places = places.sort_values(["has_image", "count_all", "group", *_PLACE], ascending=False)
    if places.empty:
        raise InputError("None of these memes has a template. Check --set; `memetrics identify` can infer templates.")
    firsts = []
    for name in settings.templates:
        own = places[(places["template"] == name) | (places["template_id"] == name)]
        if own.empty:
            raise InputError(f"There is no template {name!r}. {suggest(name, set(places['template'].dropna()))}")
        firsts.append(own.head(1))
    places = pd.concat(firsts or [places]).drop_duplicates("group")
    names = places["template"].fillna(places["group"])
    return places.assign(name=names.mask(names.duplicated(keep=False), names + " (" + places["group"].str[:8] + ")"))


def _best_first(workspace: Workspace, labels: str, wanted: str, memes: pa.Table) -> pa.Table:
    order = [("votes", "descending"), ("meme_id", "descending")]
    classes = class_names(workspace, labels) if labels in LABEL_TABLES.names(workspace) else []
    if wanted in classes:
        rated = read_labels(workspace, labels)
        rated = rated.take(pc.index_in(memes["meme_id"], rated["meme_id"]))
        # A meme of another class is a worse example than one that is not rated.
        standing = pc.equal(rated["label"], classes.index(wanted)).cast(pa.float64()).fill_null(0.5)
        memes = memes.append_column("standing", standing).append_column("score", rated["score"])
        order = [("standing", "descending"), ("score", "descending" if classes.index(wanted) else "ascending"), *order]
    return memes.sort_by(order)


def _template(meme: dict[str, str | None], memes: pa.Table, boxes: int | None, words: list[str]) -> Template:
    written = memes.filter(pc.field(GENERATED).is_null())["boxes"].drop_null().to_pylist()
    boxes = boxes or mode(map(len, written or [_USUAL_BOXES]))
    fitting = [each for each in written if len(each) == boxes and all(each) and sum(map(len, each)) <= _LONGEST_EXAMPLE]
    examples = list(compress(fitting, ~are_profane(words, list(map(" ".join, fitting)))))
    better_half = examples[: max(len(examples) // 2, EXAMPLES_SHOWN)]
    brief = Brief(meme["template"] or "", boxes, better_half[:_WELL_RATED])
    return Template(
        str(meme["name"]), str(meme["group"]), {key: meme[key] for key in _PLACE}, brief, list(map(" ".join, written))
    )
