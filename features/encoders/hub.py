"""Fetches a checkpoint from the Hugging Face hub, file by file: a mirror of the hub may not list a repository."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.utils.tqdm import disable_progress_bars

from ...storage.errors import WeightsUnavailableError
from .catalog import EncoderSpec
from .checkpoint_files import files_named_by

_FILES_AT_ONCE = 8


@cache
def download(spec: EncoderSpec) -> Path:
    """Returns the folder of one commit in the hub's cache. If the hub fails, files that are already there will do."""
    disable_progress_bars()
    try:
        folder = _from_hub(spec)
        cause = f"HTTP 404 for {spec.kind.weights_names}"
    except Exception as error:  # the hub's errors share no class with those of its HTTP client
        folder = None
        status = _http_status(error)
        cause = f"HTTP {status}" if status else type(error).__name__
    folder = folder or _from_disk(spec)
    if folder is None:
        version = f" at commit {spec.commit[:12]}, which this workspace uses," if spec.commit else ""
        raise WeightsUnavailableError(
            f"Cannot get {spec.source}{version} from the Hugging Face hub ({cause}). Check the name and the "
            f"workers' network, or give a folder: {spec.folder_option}."
        )
    return folder


def _from_hub(spec: EncoderSpec) -> Path | None:
    """Fetches the first weights that the repository has, with the files that go with them."""
    for name, companions in spec.kind.files.items():
        commit = _commit_with(spec, name)
        if commit is None:
            continue
        # The weights come after their companions, so that the disk never has them without their settings.
        _fetch_those_present(spec.repository, commit, companions)
        # Asking by branch, and not by commit, lets the cache answer for that branch when the hub is out of reach.
        weights = Path(hf_hub_download(spec.repository, name, revision=spec.revision))
        if weights.parent.name != commit:  # somebody pushed meanwhile
            return _from_hub(spec)
        _fetch_those_present(spec.repository, commit, files_named_by(weights))
        return weights.parent
    return None


def _from_disk(spec: EncoderSpec) -> Path | None:
    with suppress(ValueError):  # a name that no repository can have
        for name in spec.kind.files:
            path = try_to_load_from_cache(spec.repository, name, revision=spec.revision)
            if isinstance(path, str):
                return Path(path).parent
    return None


def _commit_with(spec: EncoderSpec, name: str) -> str | None:
    """Returns the commit that the spec stands for, or None if it has no file of this name.

    Unlike a download, this asks only once, so a worker without a network soon turns to its disk.
    """
    with _ignoring_not_found():
        return get_hf_file_metadata(hf_hub_url(spec.repository, name, revision=spec.revision)).commit_hash
    return None


def _fetch_those_present(repository: str, commit: str, names: Sequence[str]) -> None:
    with ThreadPoolExecutor(_FILES_AT_ONCE) as threads:
        list(threads.map(partial(_fetch_if_present, repository, commit), names))


def _fetch_if_present(repository: str, commit: str, name: str) -> None:
    # The cache also remembers the files that a commit lacks.
    if try_to_load_from_cache(repository, name, revision=commit) is None:
        with _ignoring_not_found():
            hf_hub_download(repository, name, revision=commit)


@contextmanager
def _ignoring_not_found() -> Iterator[None]:
    """Ignores a 404 and nothing else. Going on without a file that exists would change the fingerprint."""
    try:
        yield
    except Exception as error:
        if _http_status(error) != HTTPStatus.NOT_FOUND:
            raise


def _http_status(error: Exception) -> int | None:
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    return None if response is None else int(response.status_code)
