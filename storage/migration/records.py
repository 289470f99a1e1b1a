"""Records and small tables that older formats kept otherwise, or without something that today's code needs."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DamagedError
from ..manifest import read_newest
from ..parquet import column_names, parquet_bytes, read_note, read_parquet
from ..workspace import Workspace, digest, json_bytes, read_mark
from .changes import Changes

_RUN = r"\d{8}T\d{6}\.\d{6}-[a-z-]+-[0-9a-f]{4}"
_CORRECTIONS = "corrections/verdicts.parquet"
_CORRECTION = pa.schema(
    {
        "meme_id": pa.string(),
        "file": pa.string(),
        "image_id": pa.string(),
        "verdict": pa.string(),
        "given": pa.float64(),
    }
)


def plan_records(workspace: Workspace, changes: Changes) -> None:
    """Plans the changes that readers need."""
    for key in _matching(workspace, "runs", rf"{_RUN}\.json"):
        changes.edited[key] = _with_state
    for folder in ("experiments", "removed/experiments"):
        for key in _matching(workspace, folder, r"[^/]+/result\.json"):
            changes.edited[key] = partial(_with_whole_scores, key.removesuffix("result.json") + "predictions.parquet")


def complete_for_writers(workspace: Workspace) -> None:
    """Makes the changes that matter only to commands that write, and that the adapter can therefore do without."""
    _gather_corrections(workspace)
    _note_sources_of_rejects(workspace)
    _note_images_of_rejects(workspace)
    _reopen_erasure(workspace)
    # Format 1's marks of finished imports and scrapes cannot vouch for their memes, so each source is read once more.
    workspace.delete_many(_matching(workspace, "imports", r"[0-9a-f]{16}\.json"))
    for crawl in workspace.folders("crawls"):
        workspace.delete_many(_matching(workspace, f"crawls/{crawl}/done", r"[0-9a-f]{16}\.json"))
    workspace.delete_many(_matching(workspace, "staging", rf"{_RUN}\.parquet"))


def migrate_study_database(database: sqlite3.Connection) -> None:
    """Forgets the Prolific ids that format 1 stored before their owners consented."""
    database.execute("DELETE FROM annotators WHERE consented IS NULL AND invitation IS NULL")


def _matching(workspace: Workspace, folder: str, pattern: str) -> list[str]:
    return [key for key in workspace.keys(folder) if re.fullmatch(pattern, key.removeprefix(f"{folder}/"))]


def _with_state(workspace: Workspace, data: bytes) -> bytes:
    """Format 1 wrote a run's record only at its end, with no state."""
    with suppress(ValueError, AttributeError, RecursionError):
        record = json.loads(data)
        if record.get("state") is None:
            return json_bytes(record | {"state": "failed" if record.get("error") else "done"})
    return data


def _with_whole_scores(predictions_key: str, workspace: Workspace, data: bytes) -> bytes:
    """Gives each recipe's scores in an experiment the fields that older formats kept elsewhere in it, or lacked."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        result = json.loads(data)
        if "made_from" in result:
            return data
        for recipe, scores in result["models"].items():
            scores.setdefault("memes", result["memes"])
            scores.setdefault("ordered", result.get("ordered"))
            accuracy = {
                "value": scores["accuracy"],
                "interval": scores["interval"],
                "chance": result["majority"],
                "shuffled": scores["shuffled"],
            }
            scores["metrics"] = {"accuracy": accuracy} | scores.get("metrics", {})
            if "is_constant" not in scores:
                with suppress(DamagedError):
                    scores["is_constant"] = _is_constant(read_parquet(workspace, predictions_key), recipe)
        for recipe, scores in result.get("without_leaks", {}).items():
            scores.setdefault("fits", result["models"][recipe]["fits"])
            scores.setdefault("interval", scores["metrics"]["accuracy"]["interval"])
        return json_bytes(result)
    return data


def _is_constant(predictions: pa.Table, recipe: str) -> bool:
    """Tells whether each fit of a recipe gives all its memes the same class. Format 1 had two classes."""
    own = predictions.filter((pc.field("recipe") == recipe) & ~pc.field("shuffled")).to_pandas()
    answers = own.assign(answer=own["probability"] >= 0.5).groupby(["seed", "fold"])["answer"]
    return bool(answers.nunique().max() == 1 and answers.size().max() > 1)


def _gather_corrections(workspace: Workspace) -> None:
    """Format 1 kept people's corrections only among the verdicts."""
    corrected: dict[str, str] = {}
    for folder in ("removed/identifications", "identifications"):
        for key in _matching(workspace, folder, r"[^/]+\.parquet"):
            with suppress(DamagedError, KeyError):
                if "machine_verdict" not in column_names(workspace, key):
                    rows = read_parquet(workspace, key, ["meme_id", "verdict", "corrected_from"])
                    rows = rows.filter(pc.is_valid(rows["corrected_from"])).to_pylist()
                    corrected |= {row["meme_id"]: row["verdict"] for row in rows}
    if not corrected:
        return
    with suppress(DamagedError):
        kept = read_parquet(workspace, _CORRECTIONS).to_pylist() if workspace.exists(_CORRECTIONS) else []
        known = {row["meme_id"] for row in kept}
        for meme_id, verdict in corrected.items():
            if meme_id not in known:
                kept.append({"meme_id": meme_id, "verdict": verdict, "given": 0.0})
        workspace.write(_CORRECTIONS, parquet_bytes(pa.Table.from_pylist(kept, _CORRECTION)))


def _note_sources_of_rejects(workspace: Workspace) -> None:
    """Notes how rejected rows name their memes. Formats 1 and 2 have that only in the record of the run."""
    latest = dict(_settings_by_rejects(workspace))
    for key, settings in latest.items():
        with suppress(DamagedError):
            if workspace.exists(key) and read_note(workspace, key) is None:
                note = {"id_prefix": settings.get("id_prefix", ""), "columns": settings.get("columns", {})}
                workspace.write(key, parquet_bytes(read_parquet(workspace, key), note))


def _settings_by_rejects(workspace: Workspace) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the key of each import's and labels' rejected rows with the run's settings, oldest first."""
    for key in _matching(workspace, "runs", r"[\dT.]+-(import|labels)-[0-9a-f]{4}\.json"):
        record = read_mark(workspace, key, dict[str, Any]) or {}
        settings = record.get("settings") or {}
        if record.get("step") == "import":
            yield f"rejected/import-{digest(str(settings.get('source')))}.parquet", settings
        elif "name" in settings:
            yield f"rejected/labels-{settings['name']}.parquet", settings


def _note_images_of_rejects(workspace: Workspace) -> None:
    """Lists the images that were stored for rejected rows. Older formats have no list of their own for that."""
    images: set[str] = set()
    for key in _matching(workspace, "rejected", r"import-[0-9a-f]{16}\.parquet"):
        with suppress(DamagedError, KeyError):
            for row in read_parquet(workspace, key, ["row"])["row"].to_pylist():
                images.update(re.findall(r'"(?:template|rendered)_id": "([0-9a-f]{64})"', row))
    if images:
        workspace.write(f"imports/spare-images/{digest(sorted(images))}.json", json_bytes(sorted(images)))


def _reopen_erasure(workspace: Workspace) -> None:
    """Has the next compaction erase again. Format 2's left copies in several places, and in a bucket's versions."""
    memes = read_newest(workspace, "memes.manifest")
    if memes and memes.content.get("amendments"):
        workspace.write("removed/erasure-unfinished.json", b"{}\n")
