"""What a user's own encoder implements. It needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, ClassVar, Literal

from ...storage.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from PIL.Image import Image

ENTRY_POINTS = "memetrics.encoders"


class CustomEncoder(ABC):
    """The base of your own encoder. Name your subclass in your package's `memetrics.encoders` entry points.

    Each worker makes one instance, without arguments. Load any weights there, and not on import.

    >>> class Length(CustomEncoder):
    ...     view, width, version = "caption", 1, "1"
    ...     def encode(self, texts, images):
    ...         return [[len(text)] for text in texts]
    >>> Length().encode(["one does not simply"], [])
    [[19]]
    """

    view: ClassVar[Literal["caption", "template", "meme"]]
    """What it looks at: the text, the blank image, or both."""
    width: ClassVar[int]
    version: ClassVar[str]
    """Stands in for a fingerprint. Change it whenever the vectors would change."""

    @abstractmethod
    def encode(self, texts: Sequence[str], images: Sequence["Image"]) -> "ArrayLike":
        """Returns one row of `width` numbers for each meme.

        Args:
            texts: The memes' captions. Empty if the view is `template`.
            images: Their templates, in RGB. Empty if the view is `caption`.
        """


def custom_names() -> set[str]:
    return entry_points(group=ENTRY_POINTS).names


@cache
def custom_class(name: str) -> type[CustomEncoder]:
    if name not in custom_names():
        raise InputError(
            f"The encoder {name!r} is not installed here. Install its package on the client and every worker."
        )
    entry = entry_points(group=ENTRY_POINTS)[name]
    try:
        found = entry.load()
    except Exception as error:  # it is the user's code
        raise InputError(f"Cannot import the encoder {name!r} from {entry.value}: {error!r}.") from error
    is_subclass = isinstance(found, type) and issubclass(found, CustomEncoder)
    if not (is_subclass and getattr(found, "view", None) in ("caption", "template", "meme")) or not all(
        hasattr(found, attribute) for attribute in ("width", "version")
    ):
        raise InputError(
            f"{entry.value} must subclass memetrics.features.CustomEncoder, and set width, version and a view of "
            "'caption', 'template' or 'meme'."
        )
    return found  # type: ignore[no-any-return]
