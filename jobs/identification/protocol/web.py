"""The open web as the reference: ask the service, download what it names, and describe that like any image."""

import asyncio
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa
from PIL import Image

from ....corpus.images import jpeg_bytes
from ....corpus.web import vision
from ....features.descriptions.store import Outline, read_description
from ....results.image_searches import WEB_CRAWL, WEB_REPLIES, image_urls, reply_key
from ....results.verdicts import WEB, Entry
from ....storage.errors import InputError
from ....storage.lease import lease
from ....storage.workspace import json_bytes
from ...corpus.settings import WebSettings
from ...corpus.visiting import Visitor
from ...run import Run
from ..settings import ProtocolSettings
from .describing import Describer
from .search import ListedSearch


@dataclass(frozen=True)
class Found:
    search: ListedSearch
    entries: list[Entry]
    notes: list[str]
    retryable: int


def require_key() -> str:
    key = os.environ.get("GOOGLE_VISION_API_KEY", "").strip()
    if not key:
        raise InputError("--web needs your key for the Cloud Vision API. Set GOOGLE_VISION_API_KEY.")
    return key


def search_web(run: Run, settings: ProtocolSettings, describer: Describer, images: Mapping[str, Outline]) -> Found:
    with lease(run.workspace, "vision"):
        sent, unanswered, urls = _ask(run, settings, images)
    visitor = Visitor(run, WebSettings(crawl=WEB_CRAWL, allow_private=settings.allow_private, retries=1))
    wanted = list(dict.fromkeys(url for each in urls.values() for url in each))
    ids = visitor.download(pa.chunked_array([wanted], pa.string()), "web results").to_pylist()
    entries = {url: Entry(WEB, url, image_id) for url, image_id in zip(wanted, ids, strict=True) if image_id}
    describer.describe(entries.values(), read_all=settings.needs_all_text())
    described = {
        url: describer.outlines[each.image].stored for url, each in entries.items() if each.image in describer.outlines
    }
    results = {
        image: list(dict.fromkeys(described[url] for url in each if url in described)) for image, each in urls.items()
    }
    notes = [
        f"Sent {sent:,} images to the vision service, and got {len(entries):,} of the {len(wanted):,} that it named."
    ]
    unasked = len(images) - len(urls)
    if unasked:
        notes.append(f"{unasked:,} images were not looked up on the web. Each run sends up to --web more.")
    # The web has dead hosts for good, so a failed download does not leave the job incomplete.
    return Found(ListedSearch(results), list(entries.values()), notes, retryable=unanswered)


def _ask(run: Run, settings: ProtocolSettings, images: Mapping[str, Outline]) -> tuple[int, int, dict[str, list[str]]]:
    """Asks the service. Returns how many images were sent, how many failed, and the URLs for each with a reply."""
    workspace = run.workspace
    keys = {image: reply_key(image) for image in sorted(images)}
    known = set(WEB_REPLIES.keys(workspace))
    new = [image for image, key in keys.items() if key not in known][: settings.web]
    pictures = ((image, read_description(workspace, images[image].stored).picture) for image in new)
    for call in vision.calls((image, jpeg_bytes(Image.fromarray(each.pixels))) for image, each in pictures):
        with ThreadPoolExecutor(1) as outside_any_loop:  # a notebook's thread has an event loop already
            replies = outside_any_loop.submit(asyncio.run, vision.annotate(settings.web_url, require_key(), call))
        for image, reply in replies.result().items():
            workspace.write(keys[image], json_bytes(reply))
            known.add(keys[image])
    urls = {image: image_urls(workspace.read_json(key, dict)) for image, key in keys.items() if key in known}
    return len(new), sum(image not in urls for image in new), urls
