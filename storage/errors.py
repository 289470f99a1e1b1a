"""The errors that users see. Each message names the cause and the next step."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

_EXTRAS = {
    "lingua": "language",
    **dict.fromkeys(["huggingface_hub", "open_clip", "sentencepiece", "tokenizers"], "models"),
    **dict.fromkeys(["torch", "torchvision", "transformers"], "models"),
    **dict.fromkeys(["cv2", "faiss", "onnxruntime", "rapidfuzz", "rapidocr"], "identify"),
}


class MemetricsError(Exception):
    """A failure that needs a message and no traceback."""

    exit_status = 1


class InputError(MemetricsError):
    """Something that the user gave is wrong, so running again will not help."""

    exit_status = 2


class StorageError(MemetricsError):
    """Storage refused or did not answer. Running again may help."""


class DamagedError(MemetricsError):
    """A stored object does not parse or fails its checksum."""

    @classmethod
    def at(cls, url: str) -> "DamagedError":
        return cls(f"{url} is damaged. Run `memetrics verify` to see what can be done.")


class LostError(DamagedError, FileNotFoundError):
    """An object is not there. Code that can do without it catches `FileNotFoundError`."""

    @classmethod
    def at(cls, url: str) -> "LostError":
        return cls(f"{url} is missing. Run `memetrics verify` to see what can be done.")


class IncompleteError(MemetricsError):
    """Some work is left. What was finished is kept, and a rerun does the rest."""


class MissingVectorsError(MemetricsError):
    """Some of the memes asked for have no vector in the cache."""


class WeightsUnavailableError(MemetricsError):
    """The hub did not hand over a checkpoint."""


class DeviceError(MemetricsError):
    """A worker's GPU or memory failed. Its rows are not at fault, and another worker can take them."""


class RowError(Exception):
    """One row or image is unusable. It is recorded with this reason, and the job goes on."""


def missing_package(error: ModuleNotFoundError) -> str:
    if error.name is None:  # a library's own complaint
        return f"A library cannot be imported: {error} Install it again."
    package = error.name.partition(".")[0]
    extra = _EXTRAS.get(package, "jobs")
    advice = f"This needs the package {package}. Install the {extra} extra: in a clone, pip install '.[{extra}]'."
    return f"{advice} To embed, or for a head on torch, install models, which has it." if extra == "jobs" else advice


@contextmanager
def naming_extras() -> Iterator[None]:
    """Turns a failed import into the name of the extra that brings the package."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(missing_package(error)) from error


def suggest(name: str, known: Iterable[str]) -> str:
    """Returns a sentence that names the likeliest intended word, or else the choices."""
    choices = sorted(set(known))
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    if close:
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Choose from {some_of(choices, 12)}." if choices else "There are none yet."


def some_of(values: Sequence[str], limit: int = 5) -> str:
    """Lists the first few values for a message, quoted so that control characters in them stay text."""
    shown = ", ".join(quoted(value) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def quoted(value: str, limit: int = 80) -> str:
    return repr(value if len(value) <= limit else f"{value[:limit]}...")
