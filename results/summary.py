"""What every step returns."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Summary(ABC):
    """What a step did. Its fields are the command's `--json` output."""

    @abstractmethod
    def __str__(self) -> str: ...

    @property
    def complete(self) -> bool:
        """Whether the work is finished. If not, the command exits 1, and another run could do more."""
        return True

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)
