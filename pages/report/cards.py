"""Example memes for the report, with their pictures inlined."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.learning.predictions import probabilities_in
from ...corpus.drawing import Drawing, meme_drawing
from ...corpus.labels import YES_OR_NO
from ...corpus.memes import Corpus
from ...corpus.positions import Positions
from ...corpus.schema import GENERATED
from ...corpus.sets import within
from ...corpus.shown import memes_by_id
from ...storage.errors import RowError
from ...storage.workspace import Workspace
from ..templates import data_url

PER_ROW = 4


@dataclass(frozen=True)
class Card:
    meme_id: str
    caption: str
    note: str
    generated_by: str | None = None
    picture: str | None = None
    picture_share: float = 1

    def with_drawing(self, drawing: Drawing) -> "Card":
        return replace(self, picture=data_url("image/jpeg", drawing.jpeg()), picture_share=drawing.picture_share)


def cards(workspace: Workspace | None, notes: Mapping[str, str], positions: Positions | None = None) -> list[Card]:
    """Returns a card for each id, with its note. Without a workspace, the ids are all there is to show."""
    if workspace is None:
        return [Card("", item, note) for item, note in notes.items()]
    memes = memes_by_id(workspace, notes, positions)
    return [
        _card(workspace, memes[item], note) if item in memes else Card(item, "(removed)", note)
        for item, note in notes.items()
    ]


def _card(workspace: Workspace, meme: Mapping[str, Any], note: str) -> Card:
    card = Card(meme["meme_id"], " ".join(meme["boxes"] or []), note or meme["template"] or "", meme[GENERATED])
    with suppress(RowError):
        return card.with_drawing(meme_drawing(workspace, meme))
    return card


def predicted(workspace: Workspace, classes: Sequence[str], memes: pd.DataFrame) -> list[Card]:
    """Returns cards for the first few of these memes, one to a template."""
    chosen = memes.drop_duplicates("group").head(PER_ROW)
    probabilities = probabilities_in(chosen)
    notes = {}
    for meme_id, label, own in zip(chosen["meme_id"], chosen["label"], probabilities, strict=True):
        answer = f"{own[1]:.2f}" if tuple(classes) == YES_OR_NO else f"{classes[own.argmax()]} ({own.max():.2f})"
        notes[meme_id] = f"predicted {answer}, labelled {classes[label]}"
    return cards(workspace, notes)


def sample(workspace: Workspace, set_name: str | None) -> list[Card]:
    ids = within(workspace, set_name, Corpus(workspace).read([]))["meme_id"]
    chosen = np.random.default_rng(0).permutation(len(ids))[: 2 * PER_ROW]
    return cards(workspace, dict.fromkeys(ids.take(chosen).to_pylist(), ""))
