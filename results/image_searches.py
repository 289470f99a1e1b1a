"""What identification keeps for reuse: what images share, and the vision service's replies."""

from collections.abc import Collection, Mapping
from typing import Any

from ..corpus.erasure import Eraser
from ..corpus.kind import Kind
from ..corpus.web.archive_files import DOWNLOADS, download_key, downloaded_images
from ..storage.workspace import Workspace, read_mark

WEB_CRAWL = "vision"
"""The crawl that downloads the images which the service names."""
_RESULTS = 10
_MATCHES = ("partialMatchingImages", "visuallySimilarImages", "fullMatchingImages")


class ImageComparisons(Kind):
    name = "comparison"
    patterns = ("comparisons/{digest}/{digest}.json", "comparisons/{digest}/images.json")
    remedy = "run memetrics identify again"
    is_dispensable = True

    def erase(self, eraser: Eraser) -> None:
        if eraser.erasure.images:
            eraser.delete_where_an_image_is_named(self.keys(eraser.workspace))


class WebReplies(Kind):
    name = "reply of the vision service"
    patterns = ("searches/vision/{sha256}.json", "searches/vision/{sha256}-unread.json")
    remedy = "run memetrics identify again"
    is_dispensable = True

    def erase(self, eraser: Eraser) -> None:
        eraser.workspace.delete_many(filter(eraser.erasure.names_an_image, self.keys(eraser.workspace)))


IMAGE_COMPARISONS = ImageComparisons()
WEB_REPLIES = WebReplies()


def reply_key(image: str) -> str:
    return f"searches/vision/{image}.json"


def image_urls(reply: Mapping[str, Any]) -> list[str]:
    """Returns the addresses of the images that the service found."""
    found = reply.get("webDetection", {})
    matches = (match for kind in _MATCHES for match in found.get(kind, [])[:_RESULTS])
    return list(dict.fromkeys(match["url"] for match in matches if "url" in match))


def near_copies_of(workspace: Workspace, erased: Collection[str]) -> set[str]:
    """Returns the images from the web that were found only for these images, or for some that were erased before."""
    downloads = set(DOWNLOADS.keys(workspace, WEB_CRAWL))
    if not downloads:
        return set()
    staying = [key for key in WEB_REPLIES.keys(workspace) if key.rpartition("/")[2][:64] not in erased]
    replies = workspace.concurrently(lambda key: read_mark(workspace, key, dict[str, Any]) or {}, staying)
    needed = downloads & {download_key(WEB_CRAWL, url) for reply in replies for url in image_urls(reply)}
    unneeded = downloaded_images(workspace, sorted(downloads - needed))
    return set(unneeded).difference(downloaded_images(workspace, sorted(needed)))
