"""Has the workers search stored objects, such as a crawl's pages, and delete those that hold something erased."""

import html
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from ...cluster.stage import SECONDS_PER_OBJECT
from ...corpus.erasure import Captions
from ...corpus.web import sites
from ...corpus.web.archive import stored_page
from ...corpus.web.failures import MarkupError
from ...corpus.web.site import TemplateLink
from ...storage.errors import DamagedError
from ...storage.workspace import Workspace
from ..run import Run

Result = TypeVar("Result")

_OBJECTS_PER_TASK = 200
_WORDS_BEYOND_CHANCE = 4  # a shorter caption may stand in any page's own text


def erase_pages(run: Run, captions: Captions) -> int:
    """Deletes the archived pages that show any of these captions, and counts them."""
    keys = crawled(run.workspace, "pages") if captions else []
    return delete_where(run, "archived pages", partial(_shows, captions), keys)


def crawled(workspace: Workspace, kind: str) -> list[str]:
    return [key for crawl in workspace.folders("crawls") for key in workspace.keys(f"crawls/{crawl}/{kind}")]


def delete_where(run: Run, what: str, holds: Callable[[Workspace, str], bool], keys: Sequence[str]) -> int:
    return sum(over_objects(run, f"searching {what}", partial(_delete_matches, run.workspace, holds), keys))


def over_objects(run: Run, stage: str, task: Callable[[Sequence[str]], Result], keys: Sequence[str]) -> list[Result]:
    """Runs a task that looks through stored objects, many at a time."""
    runner = run.runner(seconds=SECONDS_PER_OBJECT * len(keys))
    return run.stage(stage, task, keys, per_task=_OBJECTS_PER_TASK, runner=runner)


def _delete_matches(workspace: Workspace, holds: Callable[[Workspace, str], bool], keys: Sequence[str]) -> int:
    def delete_if_match(key: str) -> bool:
        with suppress(DamagedError):  # what cannot be searched must go too
            if not holds(workspace, key):
                return False
        workspace.delete(key)
        return True

    return sum(workspace.concurrently(delete_if_match, keys))


def _shows(captions: Captions, workspace: Workspace, key: str) -> bool:
    """Tells whether a page lists a meme with one of the captions, or has a long one anywhere."""
    if (page := stored_page(workspace.read(key))) is None:
        return True
    for name in sites.SITES:
        with suppress(MarkupError):
            listed = sites.site_named(name).memes(TemplateLink("", page.url, None), page).items.values()
            if any(captions.include(meme["boxes"]) for meme in listed):
                return True
    return captions.are_in(html.unescape(page.tree.html or ""), _WORDS_BEYOND_CHANCE)
