"""Finds a model's files, and fingerprints what is in them."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...storage.errors import InputError, WeightsUnavailableError
from ...storage.workspace import digest
from .catalog import EncoderSpec

# These say where and by what a file was saved, and nothing about the model.
_INCIDENTAL_KEYS = {"_name_or_path", "name_or_path", "transformers_version", "is_local", "local_files_only"}


@dataclass(frozen=True)
class Checkpoint:
    spec: EncoderSpec
    weights: Path
    fingerprint: str

    @property
    def folder(self) -> Path:
        return self.weights.parent


def locate(spec: EncoderSpec) -> Checkpoint:
    kind = spec.kind
    if not kind.weight_files:  # a user's own encoder, which vouches for its version
        return Checkpoint(spec, Path(), digest(spec.encoder, kind.method))
    folder = Path(spec.source) if Path(spec.source).is_absolute() else _download(spec)
    weights = next((folder / name for name in kind.weight_files if (folder / name).is_file()), None)
    if weights is None:
        raise InputError(
            f"{spec.source} has no {' or '.join(kind.weight_files)}. Check the path, which every worker "
            f"must see, and that it holds a {spec.encoder} checkpoint."
        )
    files = [weights, *(folder / name for name in kind.other_files if (folder / name).is_file())]
    hashes = [_content_hash(path, path.stat().st_mtime_ns, path.stat().st_size) for path in files]
    return Checkpoint(spec, weights, digest(spec.encoder, kind.method, hashes))


@cache
def _download(spec: EncoderSpec) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        for weights in spec.kind.weight_files:
            folder = Path(snapshot_download(spec.source, allow_patterns=[weights, *spec.kind.other_files]))
            if (folder / weights).is_file():
                break
    except (OSError, ValueError, HfHubHTTPError) as error:
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        cause = f"HTTP {response.status_code}" if response is not None else type(error).__name__
        raise WeightsUnavailableError(
            f"Cannot get {spec.source} from the Hugging Face hub ({cause}). Check the name and the "
            f"workers' network, or give a folder: --encoder {spec.encoder}=FOLDER."
        ) from None
    return folder


@cache
def _content_hash(path: Path, *_stamp: int) -> str:
    if path.name.endswith("config.json"):
        try:
            return digest({k: v for k, v in json.loads(path.read_bytes()).items() if k not in _INCIDENTAL_KEYS})
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}. Download the checkpoint again.") from error
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
