"""One HTML page of verdicts: each image beside its relative, with what they share outlined."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from typing import Any

from PIL import Image

from ...analysis.memetics.protocol import VERDICTS
from ...corpus.drawing import draw_meme
from ...corpus.images import jpeg_bytes
from ...features.descriptions.store import read_description
from ...results.verdicts import Entry, Judged
from ...storage.workspace import Workspace
from ..templates import FOLDER, data_url, render

_MOST_CARDS = 3000
_SIDE = 320


def render_gallery(
    workspace: Workspace,
    judged: Judged,
    names: Mapping[str, str] | None = None,
    datasets: Mapping[str, Any] | None = None,
) -> str:
    """Returns the page. An audit also gives its data sets' `names`, by folder, and their shares."""

    @cache
    def picture(entry: Entry) -> str:
        image = Image.fromarray(read_description(workspace, judged.outlines[entry.image].stored).picture.pixels)
        if entry.template is not None:
            image = draw_meme(image, entry.boxes or ())
        image.thumbnail((_SIDE, _SIDE))
        return data_url("image/jpeg", jpeg_bytes(image))

    script = (FOLDER / "audit/verdicts.js").read_text()
    page = render(
        "audit/verdicts.html",
        verdicts=[each for each in judged.verdicts if not each.problem][:_MOST_CARDS],
        judged=judged,
        types=VERDICTS,
        names=names or {},
        datasets=datasets or {},
        picture=picture,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode(errors="replace").decode()  # a file's name need not be Unicode
