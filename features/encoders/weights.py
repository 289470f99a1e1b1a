"""Finds an encoder's checkpoint, and fingerprints what is in it."""

import hashlib
import json
import logging
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from ...storage.errors import InputError, WeightsUnavailableError
from ...storage.workspace import digest
from .catalog import TOKENIZER_FILES, EncoderSpec

# These say where and by what a file was saved, and nothing about the encoder.
_INCIDENTAL_KEYS = {"_name_or_path", "name_or_path", "transformers_version", "is_local", "local_files_only"}


@dataclass(frozen=True)
class Checkpoint:
    spec: EncoderSpec
    weights: Path
    fingerprint: str
    commit: str | None = None
    """The hub's commit, if the files came from there."""

    @property
    def folder(self) -> Path:
        return self.weights.parent

    @property
    def bytes(self) -> int:
        """The size of the weights on disk."""
        return sum((self.folder / name).stat().st_size for name in (self.weights.name, *_files_named_by(self.weights)))


def locate(spec: EncoderSpec) -> Checkpoint:
    """Returns the spec's checkpoint with its fingerprint, downloading it if need be."""
    kind = spec.kind
    if not kind.files:  # a user's own encoder, which vouches for its version
        return Checkpoint(spec, Path(), digest(spec.encoder, kind.method))
    folder = Path(spec.source) if spec.is_folder else _download(spec)
    weights = next((name for name in kind.files if (folder / name).is_file()), None)
    if weights is None:
        raise InputError(
            f"{spec.source} has no {' or '.join(name for name in kind.files if not name.endswith('.json'))}. "
            f"Check the path, which every worker must see, and that it holds a {spec.encoder} checkpoint."
        )
    files = [folder / name for name in (weights, *kind.files[weights], *_files_named_by(folder / weights))]
    hashes = [_content_hash(path, path.stat().st_mtime_ns, path.stat().st_size) for path in files if path.is_file()]
    fingerprint = digest(spec.encoder, kind.method, hashes)
    return Checkpoint(spec, folder / weights, fingerprint, None if spec.is_folder else folder.name)


def _files_named_by(weights: Path) -> list[str]:
    """Returns the files of weights that are split, or of the tokenizer that open_clip borrows from transformers."""
    if weights.name.endswith(".index.json"):
        return sorted(set(read_config(weights).get("weight_map", {}).values()))
    if weights.name.startswith("open_clip"):
        text_tower = read_config(weights.with_name("open_clip_config.json")).get("model_cfg", {}).get("text_cfg", {})
        return list(TOKENIZER_FILES) if text_tower.get("hf_tokenizer_name") else []
    return []


@cache
def _download(spec: EncoderSpec) -> Path:
    """Returns the folder of one commit in the hub's cache. If the hub fails, files that are already there will do."""
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    logging.getLogger("huggingface_hub._snapshot_download").setLevel(logging.ERROR)  # it warns of each name tried
    try:
        return _snapshot(spec, from_disk=False)
    except Exception as error:  # the hub's errors share no class with those of its HTTP client
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        cause = f"HTTP {response.status_code}" if response is not None else type(error).__name__
    try:
        return _snapshot(spec, from_disk=True)
    except (OSError, ValueError):
        version = f" at commit {spec.commit[:12]}, which this workspace uses," if spec.commit else ""
        raise WeightsUnavailableError(
            f"Cannot get {spec.source}{version} from the Hugging Face hub ({cause}). Check the name and the "
            f"workers' network, or give a folder: {spec.folder_option}."
        ) from None


def _snapshot(spec: EncoderSpec, *, from_disk: bool) -> Path:
    from huggingface_hub import snapshot_download

    fetch, revision = partial(snapshot_download, spec.repository, local_files_only=from_disk), spec.revision
    for weights, others in spec.kind.files.items():
        folder = Path(fetch(revision=revision, allow_patterns=[weights]))
        revision = folder.name  # a push between these calls must not mix two commits
        if (folder / weights).is_file():
            fetch(revision=revision, allow_patterns=list(others))
            if more := _files_named_by(folder / weights):
                fetch(revision=revision, allow_patterns=more)
            return folder
    if from_disk:
        raise FileNotFoundError(spec.source)
    return folder


@cache
def _content_hash(path: Path, *_stamp: int) -> str:
    if path.name.endswith("config.json"):
        return digest({key: value for key, value in read_config(path).items() if key not in _INCIDENTAL_KEYS})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_config(path: Path) -> dict[str, Any]:
    """Returns the settings in one of a checkpoint's JSON files, which are empty if it has no such file."""
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Download the checkpoint again.") from error
