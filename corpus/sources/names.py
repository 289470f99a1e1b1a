"""What a file's name says of it."""

import re
import unicodedata
from collections.abc import Iterable

IMAGE_ENDING = re.compile(r"\.(jpe?g|png|gif|webp|bmp|tiff?|avif|hei[cf])$", re.IGNORECASE)

_ARCHIVE = re.compile(r"\.(zip|tgz|tar(\.gz|\.bz2|\.xz)?)$", re.IGNORECASE)
_NOT_AN_IMAGE = re.compile(
    r"\.(csv|tsv|jsonl?|ndjson|parquet|xlsx|te?xt|caption|cls|md|html|xml|toml|ya?ml|cff|bib|pdf|py|ipynb"
    r"|arrow|np[yz]|zip|tar|tgz|gz|bz2|xz)$"
    r"|(^|/)(LICENSE|README|_SUCCESS|(_common)?_metadata)$",
    re.IGNORECASE,
)


def image_names(names: Iterable[str]) -> list[str]:
    """Returns the names that are not of tables or notes. An image is known by its bytes, not by its ending."""
    return [name for name in names if not _NOT_AN_IMAGE.search(name)]


def archive_names(names: Iterable[str]) -> list[str]:
    return list(filter(_ARCHIVE.search, names))


def composed(path: str) -> str:
    """Returns the one spelling of a path that macOS and other systems write with different code points."""
    return unicodedata.normalize("NFC", path)


def folded(path: str) -> str:
    return composed(path).casefold()
