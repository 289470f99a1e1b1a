"""What the explorer's pages share: the workspace in memory, drawn memes, and uploaded pictures."""

import re
from contextlib import suppress
from typing import Any

from fastapi import Response

from ...corpus.drawing import ZOOMED_WIDTH, meme_drawing
from ...corpus.image_bytes import check_file_size, image_id_of
from ...corpus.images import decode, jpeg_bytes
from ...corpus.stored_images import image_key
from ...results.browsing.finder import Finder
from ...results.browsing.follower import Follower
from ...storage.errors import InputError, MemetricsError, RowError
from ...storage.workspace import Workspace
from ..responses import page

_CARD_WIDTH = 440
_UPLOADS_KEPT = 16


class Site:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._follower = Follower(workspace, self._upload)
        self.atlas: str | None = None
        """The address of Embedding Atlas, if it runs beside this site."""
        self._uploads: dict[str, bytes] = {}

    def finder(self) -> Finder:
        """Returns the finder of the workspace as it is now."""
        return self._follower.latest()

    def prepare(self) -> None:
        """Does now what the first pages would wait for. A fault is left for them to explain."""
        with suppress(MemetricsError):
            finder = self.finder()
            catalog = finder.catalog
            _ = catalog.scores, catalog.templates, finder.words

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return page(f"explorer/{template}", status, site=self, workspace_url=self.workspace.url, **values)

    def jpeg(self, meme_id: str, is_large: bool) -> bytes:
        catalog = self._follower.last().catalog
        [meme] = catalog.memes_at([catalog.row_of(meme_id)])
        width = (None if meme["rendered_id"] else ZOOMED_WIDTH) if is_large else _CARD_WIDTH
        return meme_drawing(self.workspace, meme, width).jpeg()

    def keep_upload(self, data: bytes) -> str:
        """Holds an image in memory, and returns its hash."""
        try:
            check_file_size(len(data))
            decode(data)
        except RowError as error:
            raise InputError(f"That file cannot be searched by: {error}. Choose a JPEG, PNG, GIF or WebP.") from None
        image_id = image_id_of(data)
        self._uploads = dict([*self._uploads.items(), (image_id, data)][-_UPLOADS_KEPT:])
        return image_id

    def uploaded_jpeg(self, image_id: str) -> bytes:
        image = decode(self._upload(image_id))
        image.thumbnail((_CARD_WIDTH, _CARD_WIDTH))
        return jpeg_bytes(image)

    def _upload(self, image_id: str) -> bytes:
        is_hash = re.fullmatch("[0-9a-f]{64}", image_id)
        data = self._uploads.get(image_id) or (is_hash and self.workspace.read_if_present(image_key(image_id)))
        if not (data):
            raise InputError("The explorer no longer has that picture, since it stores none. Upload it again.")
        return data
