"""The memes, template links and studies of format 1: files numbered from 0, with no manifest.

Format 2 gave a table its manifest only when it first changed it, and kept the files' names.
"""

import re
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DamagedError
from ..manifest import read_newest
from ..parquet import read_parquet
from ..workspace import Workspace
from .changes import Changes, new_key, old_files, old_number, replaced_files

_NUMBERED = re.compile(r"/(\d{6,})(-[0-9a-f]{12})?\.parquet")
_MEMES = "memes"


def plan_tables(workspace: Workspace, changes: Changes) -> None:
    _plan_table(workspace, changes, _MEMES)
    _plan_table(workspace, changes, "template_links")
    for study in workspace.folders("studies"):
        _plan_table(workspace, changes, f"studies/{study}/rounds")
        _plan_table(workspace, changes, f"studies/{study}/answers")


def _plan_table(workspace: Workspace, changes: Changes, folder: str) -> None:
    manifest = read_newest(workspace, f"{folder}.manifest")
    if manifest:
        content = manifest.content
        version = manifest.number + 1
    elif old_files(workspace, folder):
        content, version = _listing_of_files(workspace, folder)
    else:
        return

    if folder == _MEMES:
        keys = [file["key"] for file in content["memes"]]
        content = content | {"memes": [file | {"key": new_key(file["key"])} for file in content["memes"]]}
    else:
        keys = content["files"]
        content = {"files": [new_key(key) for key in keys]}
    renamed = {new_key(key): key for key in keys if old_number(key) is not None}
    if renamed:
        changes.renamed |= renamed
        changes.commit(f"{folder}.manifest", version, manifest, content)
    changes.obsolete += replaced_files(workspace, folder, map(new_key, keys))


def _listing_of_files(workspace: Workspace, folder: str) -> tuple[dict[str, Any], int]:
    """Returns the listing of a table without a manifest, and its version. It names the lost files too."""
    last = max(old_number(key) or 0 for key in old_files(workspace, folder))
    old = [f"{folder}/{number:06d}.parquet" for number in range(last + 1)]
    copies = {new_key(key) for key in old}  # which a killed migration may have made
    later = {key: number for key, number in _numbered(workspace, folder).items() if key not in {*old, *copies}}
    if folder != _MEMES:
        return {"files": [*old, *later]}, max([last, *later.values()])

    amendments = _numbered(workspace, f"{_MEMES}/_amendments")
    if not later and not amendments and _lacks_memes(workspace, old):
        last += 1
        old.append(f"{folder}/{last:06d}.parquet")
    files = [{"key": key, "added": [0, 0]} for key in old]
    files += [{"key": key, "added": [0, number]} for key, number in later.items()]
    version = max([last, *later.values(), *amendments.values()])
    return {"memes": files, "amendments": max(amendments, default=None)}, version


def _numbered(workspace: Workspace, folder: str) -> dict[str, int]:
    matches = {key: _NUMBERED.fullmatch(key.removeprefix(folder)) for key in workspace.keys(folder)}
    return {key: int(match[1]) for key, match in matches.items() if match}


def _lacks_memes(workspace: Workspace, files: list[str]) -> bool:
    """Tells whether sets, labels or vectors have memes that these files lack. Nothing else shows a lost last file."""
    try:
        known = pa.chunked_array([chunk for key in files for chunk in _ids(workspace, key, "meme_id")], pa.string())
    except DamagedError:  # then the loss is plain
        return False
    columns = {key: "meme_id" for folder in ("sets", "labels") for key in workspace.keys(folder)}
    for name in workspace.folders("features.zarr"):
        columns |= dict.fromkeys(old_files(workspace, f"features.zarr/{name}/_ledger/row/reserved"), "id")
    used = []
    for key, column in columns.items():
        with suppress(DamagedError, KeyError):
            used += _ids(workspace, key, column)
    is_known = pc.is_in(pa.chunked_array(used, pa.string()), known)
    return not pc.all(is_known, min_count=0).as_py()


def _ids(workspace: Workspace, key: str, column: str) -> list[pa.Array]:
    return list(read_parquet(workspace, key, [column])[column].cast(pa.string()).chunks)
