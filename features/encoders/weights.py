"""Finds an encoder's checkpoint, and fingerprints what is in it."""

import hashlib
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path

from ...storage.errors import InputError
from ...storage.workspace import digest
from .catalog import EncoderSpec
from .checkpoint_files import files_named_by, read_config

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
        return sum((self.folder / name).stat().st_size for name in (self.weights.name, *files_named_by(self.weights)))

    @property
    def memory(self) -> int:
        """The bytes that a worker needs for it."""
        return self.spec.kind.memory + self.spec.kind.copies * self.bytes


def locate(spec: EncoderSpec) -> Checkpoint:
    """Returns the spec's checkpoint with its fingerprint, downloading it if need be."""
    kind = spec.kind
    if not kind.files:  # a user's own encoder, which vouches for its version
        return Checkpoint(spec, Path(), digest(spec.encoder, kind.method))
    if spec.is_folder:
        folder = Path(spec.source)
    else:
        from .hub import download  # a client need not have the hub's library

        folder = download(spec)
    weights = next((name for name in kind.files if (folder / name).is_file()), None)
    if weights is None:
        raise InputError(
            f"{spec.source} has no {kind.weights_names}. "
            f"Check the path, which every worker must see, and that it holds a {spec.encoder} checkpoint."
        )
    files = [folder / name for name in (weights, *kind.files[weights], *files_named_by(folder / weights))]
    hashes = [_content_hash(path, path.stat().st_mtime_ns, path.stat().st_size) for path in files if path.is_file()]
    asked = [astuple(spec.question)] if spec.question else []
    fingerprint = digest(spec.encoder, kind.method, hashes, *asked)
    return Checkpoint(spec, folder / weights, fingerprint, None if spec.is_folder else folder.name)


@cache
def _content_hash(path: Path, *_stamp: int) -> str:
    if path.name.endswith("config.json"):
        return digest({key: value for key, value in read_config(path).items() if key not in _INCIDENTAL_KEYS})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
