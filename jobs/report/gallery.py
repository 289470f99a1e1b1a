"""Example memes for the report, with their pictures inlined."""

import base64
import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ...corpus.images import load_image
from ...corpus.memes import Corpus
from ...corpus.sets import within
from ...storage.errors import RowError
from ...storage.workspace import Workspace

_PER_ROW = 4
_THUMBNAIL = (320, 320)


@dataclass(frozen=True)
class Card:
    meme_id: str
    upper: str
    lower: str
    picture: str | None
    note: str


class Gallery:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._memes = Corpus(workspace).read(["template", "template_id", "rendered_id", "boxes"])

    def extremes(self, predictions: pd.DataFrame) -> tuple[list[Card], list[Card]]:
        """The memes with the highest and the lowest mean probability, one to a template."""
        memes = predictions.groupby(["meme_id", "group", "label"], as_index=False)[["probability"]].mean()

        def row(ascending: bool) -> list[Card]:
            chosen = memes.sort_values("probability", ascending=ascending).drop_duplicates("group").head(_PER_ROW)
            return [
                self._card(meme["meme_id"], f"predicted {meme['probability']:.2f}, labelled {meme['label']}")
                for meme in chosen.to_dict("records")
            ]

        return row(ascending=False), row(ascending=True)

    def sample(self, set_name: str | None) -> list[Card]:
        ids = within(self._workspace, set_name, self._memes)["meme_id"]
        chosen = np.random.default_rng(0).permutation(len(ids))[: 2 * _PER_ROW]
        return [self._card(meme_id, "") for meme_id in ids.take(chosen).to_pylist()]

    def _card(self, meme_id: str, note: str) -> Card:
        [meme] = self._memes.filter(pc.equal(self._memes["meme_id"], meme_id)).to_pylist()
        is_finished = meme["rendered_id"] and not meme["template_id"]
        upper, *lower = (not is_finished and meme["boxes"]) or [""]
        picture = self._picture(meme["template_id"] or meme["rendered_id"])
        return Card(meme_id, upper, " ".join(lower), picture, note or meme["template"] or "")

    def _picture(self, image_id: str | None) -> str | None:
        if image_id is None:
            return None
        try:
            image = load_image(self._workspace, image_id)
        except RowError:
            return None
        image.thumbnail(_THUMBNAIL)
        jpeg = io.BytesIO()
        image.save(jpeg, "JPEG", quality=80)
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
