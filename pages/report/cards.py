"""Example memes for the report, with their pictures inlined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.humor.predictions import probabilities_in
from ...corpus.drawing import meme_jpeg, memes_by_id
from ...corpus.labels import YES_OR_NO
from ...corpus.memes import Corpus
from ...corpus.schema import GENERATED
from ...corpus.sets import within
from ...storage.errors import RowError
from ...storage.workspace import Workspace
from ..templates import data_url

PER_ROW = 4
_WIDTH = 320


@dataclass(frozen=True)
class Card:
    meme_id: str
    caption: str
    picture: str | None
    note: str
    generated_by: str | None = None


def cards(workspace: Workspace | None, notes: Mapping[str, str]) -> list[Card]:
    """Returns a card for each id, with its note. Without a workspace, the ids are all there is to show."""
    if workspace is None:
        return [Card("", item, None, note) for item, note in notes.items()]
    memes = memes_by_id(workspace, notes)
    return [
        Card(
            item,
            " ".join(memes[item]["boxes"] or []),
            _picture(workspace, memes[item]),
            note or memes[item]["template"] or "",
            memes[item][GENERATED],
        )
        if item in memes
        else Card(item, "(removed)", None, note)
        for item, note in notes.items()
    ]


def predicted(workspace: Workspace, classes: Sequence[str], memes: pd.DataFrame) -> list[Card]:
    """Returns cards for the first few of these memes, one to a template."""
    chosen = memes.drop_duplicates("group").head(PER_ROW)
    probabilities, notes = probabilities_in(chosen), {}
    for meme_id, label, own in zip(chosen["meme_id"], chosen["label"], probabilities, strict=True):
        answer = f"{own[1]:.2f}" if tuple(classes) == YES_OR_NO else f"{classes[own.argmax()]} ({own.max():.2f})"
        notes[meme_id] = f"predicted {answer}, labelled {classes[label]}"
    return cards(workspace, notes)


def sample(workspace: Workspace, set_name: str | None) -> list[Card]:
    ids = within(workspace, set_name, Corpus(workspace).read([]))["meme_id"]
    chosen = np.random.default_rng(0).permutation(len(ids))[: 2 * PER_ROW]
    return cards(workspace, dict.fromkeys(ids.take(chosen).to_pylist(), ""))


def _picture(workspace: Workspace, meme: Mapping[str, Any]) -> str | None:
    try:
        return data_url("image/jpeg", meme_jpeg(workspace, meme, _WIDTH))
    except RowError:
        return None
