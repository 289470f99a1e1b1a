"""Erases the copies of captions and images that lie outside the corpus and the cache."""

import json
import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.erasure import Captions, Erasure, unused_images
from ...corpus.images import image_key
from ...corpus.memes import Corpus, without
from ...corpus.schema import with_columns
from ...corpus.sets import names_in, set_key
from ...features.descriptions import ROOT as DESCRIPTIONS
from ...results.studies.store import Study, study_names
from ...storage.parquet import edit_parquet, parquet_bytes, read_note, read_parquet
from ...storage.workspace import Workspace, json_bytes, read_mark
from ..corpus.pruning import crawled, delete_where, over_objects
from ..run import Run

_IMAGE_ID = re.compile(r"[0-9a-f]{64}")
_FREE_TEXT = {"settings", "summary", "error", "note", "log"}
_MADE_AGAIN_BY_THEIR_COMMAND = ("report.html", "demo-source", "drafts", "suggestions")


def erase_copies(run: Run, erasure: Erasure) -> None:
    """Deletes what can be made again, and edits the rest. The images themselves go last."""
    workspace, images = run.workspace, frozenset(erasure.images.to_pylist())
    redact = partial(_redact_records, workspace, erasure.captions)
    over_objects(run, "searching run records", redact, workspace.keys("runs"))
    if images:
        keys = [key for folder in (DESCRIPTIONS, "comparisons", "searches") for key in workspace.keys(folder)]
        keys += crawled(workspace, "images")
        delete_where(run, "records of images", partial(_names_image, images), keys)
    edits: dict[str, Callable[[pa.Table], pa.Table]] = {
        "identifications": partial(_other_verdicts, erasure),
        "corrections": partial(_other_corrections, erasure),
        "rejected": partial(_other_rejects, erasure),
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


def delete_stray_images(run: Run, corpus: Corpus) -> int:
    """Deletes and counts the images of rows that were refused, and of imports that never committed."""
    workspace = run.workspace
    stored = pa.array([posixpath.basename(key) for key in workspace.keys("images")], pa.string())
    strays = {image for image in unused_images(corpus, stored).to_pylist() if _IMAGE_ID.fullmatch(image)}
    records = crawled(workspace, "images") if strays else []  # a crawl counts on what it has downloaded
    for named in over_objects(run, "reading downloads", partial(_images_named, workspace), records):
        strays -= named
    return len(workspace.concurrently(workspace.delete, map(image_key, strays)))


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
    return not images.isdisjoint(_images_named(workspace, [key]))


def _images_named(workspace: Workspace, keys: Sequence[str]) -> set[str]:
    def text_of(key: str) -> str:
        return json.dumps(read_note(workspace, key)) if key.endswith(".parquet") else repr(workspace.read(key))

    return set(_IMAGE_ID.findall(" ".join([*keys, *workspace.concurrently(text_of, keys)])))


def _other_rejects(erasure: Erasure, rejects: pa.Table) -> pa.Table:
    if "row" not in rejects.column_names:
        return rejects
    ids, rows = set(erasure.ids.to_pylist()), map(json.loads, rejects["row"].to_pylist())
    texts = ((row.get("meme_id"), " ".join(map(str, row.values())).replace("\\n", " ")) for row in rows)
    return rejects.filter([meme_id not in ids and not erasure.captions.are_in(text) for meme_id, text in texts])


def _other_verdicts(erasure: Erasure, verdicts: pa.Table) -> pa.Table:
    verdicts = without(verdicts, erasure.ids)
    is_reworded = pc.is_in(verdicts["meme_id"], erasure.reworded)
    return with_columns(verdicts, {name: pc.if_else(is_reworded, "", verdicts[name]) for name in ("text", "novel")})


def _other_corrections(erasure: Erasure, corrections: pa.Table) -> pa.Table:
    return without(corrections.filter(pc.invert(pc.is_in(corrections["image_id"], erasure.images))), erasure.ids)


def _erase_from_study(study: Study, erasure: Erasure) -> None:
    """Keeps the judgments, but not the words of a caption that annotators marked."""
    ids = set(erasure.reworded.to_pylist())

    def without_words(answers: pa.Table) -> pa.Table:
        anchors: list[list[list[str]]] = [
            [[] if item in ids else words for item, words in zip(items, marked, strict=False)]
            for items, marked in zip(answers["items"].to_pylist(), answers["anchors"].to_pylist(), strict=True)
        ]
        return with_columns(answers, {"anchors": pa.array(anchors, answers["anchors"].type)})

    def without_anchors(scores: pa.Table) -> pa.Table:
        if "anchors" not in scores.column_names:
            return scores
        is_erased = pc.is_in(scores["item"].cast(pa.string()), erasure.reworded)
        return with_columns(scores, {"anchors": pc.if_else(is_erased, "", scores["anchors"])})

    study.answers().merge(without_words)
    with suppress(FileNotFoundError):
        edit_parquet(study.workspace, f"{study.folder}/analysis/scores.parquet", without_anchors)
    study.workspace.clear(f"{study.folder}/export")
