"""Erases the copies of captions and images that lie outside the corpus and the cache."""

import html
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.erasure import Captions, Erasure
from ...corpus.images import image_key
from ...corpus.memes import without
from ...corpus.schema import with_columns
from ...corpus.sets import names_in, set_key
from ...corpus.web.archive import stored_page
from ...features.descriptions.store import ROOT as DESCRIPTIONS
from ...results.studies.store import Study, study_names
from ...storage.errors import DamagedError
from ...storage.parquet import edit_parquet, parquet_bytes, read_note, read_parquet
from ...storage.workspace import Workspace, json_bytes, read_mark
from ..run import Run

_OBJECTS_PER_TASK = 200
_FREE_TEXT = {"settings", "summary", "error", "note", "log"}
_MADE_AGAIN_BY_THEIR_COMMAND = ("report.html", "demo-source")


def erase_copies(run: Run, erasure: Erasure) -> None:
    """Deletes what can be fetched or made again, and edits the rest. The images themselves go last."""
    workspace, images = run.workspace, frozenset(erasure.images.to_pylist())
    erase_pages(run, erasure.captions)
    redact = partial(_redact_records, workspace, erasure.captions)
    run.stage("searching run records", redact, workspace.keys("runs"), per_task=_OBJECTS_PER_TASK)
    if images:
        keys = [key for folder in (DESCRIPTIONS, "comparisons", "searches") for key in workspace.keys(folder)]
        keys += [key for crawl in workspace.folders("crawls") for key in workspace.keys(f"crawls/{crawl}/images")]
        _delete_where(run, "records of images", partial(_names_image, images), keys)
    edits: dict[str, Callable[[pa.Table], pa.Table]] = {
        "identifications": partial(without, ids=erasure.ids),
        "rejected": partial(_other_rejects, erasure.captions),
    }
    for folder, edit in edits.items():
        for key in workspace.keys(folder):
            edit_parquet(workspace, key, edit)
    for key in map(set_key, names_in(workspace, "sets")):  # whose note has the expression that made it
        if (blanked := _redacted(erasure.captions, note := read_note(workspace, key))) != note:
            workspace.write(key, parquet_bytes(read_parquet(workspace, key), blanked))
    for name in study_names(workspace):
        _erase_from_study(Study(workspace, name), erasure)
    for key in _MADE_AGAIN_BY_THEIR_COMMAND:
        workspace.clear(key)
    workspace.concurrently(workspace.delete, map(image_key, images))


def erase_pages(run: Run, captions: Captions) -> None:
    """Deletes the archived pages that show any of these captions."""
    crawls = run.workspace.folders("crawls") if captions else []
    keys = [key for crawl in crawls for key in run.workspace.keys(f"crawls/{crawl}/pages")]
    _delete_where(run, "archived pages", partial(_shows, captions), keys)


def _delete_where(run: Run, what: str, holds: Callable[[Workspace, str], bool], keys: Sequence[str]) -> None:
    run.stage(f"searching {what}", partial(_delete_matches, run.workspace, holds), keys, per_task=_OBJECTS_PER_TASK)


def _delete_matches(workspace: Workspace, holds: Callable[[Workspace, str], bool], keys: Sequence[str]) -> None:
    def delete_if_match(key: str) -> None:
        with suppress(DamagedError):  # what cannot be searched must go too
            if not holds(workspace, key):
                return
        workspace.delete(key)

    workspace.concurrently(delete_if_match, keys)


def _shows(captions: Captions, workspace: Workspace, key: str) -> bool:
    page = stored_page(workspace.read(key))
    return page is None or captions.are_in(html.unescape(page.tree.html or ""))


def _redact_records(workspace: Workspace, captions: Captions, keys: Sequence[str]) -> None:
    """Blanks the settings, results and log lines that quote a caption."""
    for key in keys:
        stored = read_mark(workspace, key, object)
        if isinstance(stored, dict):
            blanked: Any = stored | {part: _redacted(captions, stored[part]) for part in _FREE_TEXT & stored.keys()}
        else:
            blanked = _redacted(captions, stored)
        if blanked != stored:
            workspace.write(key, json_bytes(blanked))


def _redacted(captions: Captions, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(captions, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_redacted(captions, each) for each in value]
    return "(erased)" if isinstance(value, str) and captions.are_in(value) else value


def _names_image(images: frozenset[str], workspace: Workspace, key: str) -> bool:
    text = json.dumps(read_note(workspace, key)) if key.endswith(".parquet") else workspace.read(key).decode("latin-1")
    return not images.isdisjoint(re.findall(r"[0-9a-f]{64}", f"{key} {text}"))


def _other_rejects(captions: Captions, rejects: pa.Table) -> pa.Table:
    if "row" not in rejects.column_names:
        return rejects
    rows = rejects["row"].to_pylist()
    return rejects.filter([not captions.are_in(row.replace("\\n", " ")) for row in rows])


def _erase_from_study(study: Study, erasure: Erasure) -> None:
    """Keeps the judgments, but not the words of a caption that annotators marked."""
    ids = set(erasure.ids.to_pylist())

    def without_words(answers: pa.Table) -> pa.Table:
        anchors: list[list[list[str]]] = [
            [[] if item in ids else words for item, words in zip(items, marked, strict=False)]
            for items, marked in zip(answers["items"].to_pylist(), answers["anchors"].to_pylist(), strict=True)
        ]
        return with_columns(answers, {"anchors": pa.array(anchors, answers["anchors"].type)})

    def without_anchors(scores: pa.Table) -> pa.Table:
        if "anchors" not in scores.column_names:
            return scores
        is_erased = pc.is_in(scores["item"].cast(pa.string()), erasure.ids)
        return with_columns(scores, {"anchors": pc.if_else(is_erased, "", scores["anchors"])})

    study.answers().merge(without_words)
    with suppress(FileNotFoundError):
        edit_parquet(study.workspace, f"{study.folder}/analysis/scores.parquet", without_anchors)
    study.workspace.clear(f"{study.folder}/export")
