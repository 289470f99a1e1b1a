"""One HTML page of verdicts: each image beside its relative, with what they share outlined."""

import base64
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import Image

from ...analysis.memetics.verdicts import VERDICTS
from ...corpus.drawing import Drawing, meme_drawing
from ...corpus.shown import memes_by_id
from ...features.descriptions.store import read_description
from ...results.verdicts import WORKSPACE, Entry, Judged
from ...storage.errors import RowError
from ...storage.workspace import Workspace
from ..report.cards import Card
from ..templates import FOLDER, render

_MOST_CARDS = 3000
_WIDTH = 480


def render_gallery(
    workspace: Workspace,
    judged: Judged,
    names: Mapping[str, str] | None = None,
    datasets: Mapping[str, Any] | None = None,
) -> str:
    """Returns the page. An audit also gives its data sets' `names`, by folder, and their shares."""

    verdicts = [each for each in judged.verdicts if not each.problem][:_MOST_CARDS]
    entries = {entry for each in verdicts for entry in (each.entry, each.relative) if entry}
    memes = memes_by_id(workspace, [entry.name for entry in entries if entry.source == WORKSPACE])

    def card(entry: Entry) -> Card:
        blank = Card(entry.name, " ".join(entry.boxes or ()), "")
        if entry.source == WORKSPACE and entry.name in memes:
            with suppress(RowError):
                return blank.with_drawing(meme_drawing(workspace, memes[entry.name], _WIDTH))
        image = Image.fromarray(read_description(workspace, judged.outlines[entry.image].stored).picture.pixels)
        image.thumbnail((_WIDTH, image.height))
        return blank.with_drawing(Drawing(image))

    script = (FOLDER / "audit/verdicts.js").read_text()
    return render(
        "audit/verdicts.html",
        verdicts=verdicts,
        judged=judged,
        types=VERDICTS,
        names=names or {},
        datasets=datasets or {},
        cards={entry: card(entry) for entry in entries},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
