"""Where descriptions are kept. It stands apart from their content, so that `compact` needs no `identify` extra."""

import json

from ...corpus.erasure import Eraser, Erasure
from ...corpus.kind import Kind
from ...storage.parquet import read_note
from ...storage.workspace import Workspace

ROOT = "descriptions"


class Descriptions(Kind):
    name = "description"
    patterns = ("descriptions/{digest}/{digest}.parquet",)
    remedy = "run memetrics identify again"
    is_dispensable = True

    def erase(self, eraser: Eraser) -> None:
        if eraser.erasure.images:
            eraser.delete_where(_describes_an_erased_image, self.keys(eraser.workspace))


DESCRIPTIONS = Descriptions()


def _describes_an_erased_image(workspace: Workspace, key: str, erasure: Erasure) -> bool:
    return erasure.names_an_image(json.dumps(read_note(workspace, key)))
