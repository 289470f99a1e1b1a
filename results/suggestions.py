"""The captions that `suggest` returns, and the writer's replies that it keeps for reuse."""

from dataclasses import dataclass
from typing import Any

from ..corpus.erasure import Eraser
from ..corpus.kind import Kind
from ..storage.workspace import digest
from .summary import Summary

CAUTION = "A ranker's score is no proof that a caption is funny. Only a study with people can show that."


class Drafts(Kind):
    name = "draft"
    patterns = ("drafts/{digest}.parquet",)
    remedy = "run memetrics suggest again"
    is_dispensable = True

    def erase(self, eraser: Eraser) -> None:
        """A writer may have repeated any example that it was shown."""
        self.delete(eraser.workspace)


DRAFTS = Drafts()


def draft_key(*inputs: Any) -> str:
    return DRAFTS.patterns[0].format(digest=digest(*inputs))


@dataclass(frozen=True)
class Suggestion:
    template: str
    rank: int
    caption: str
    """Its boxes, with | between them."""
    probability: float
    meme_id: str
    generated_by_model: str


@dataclass(frozen=True)
class Suggestions(Summary):
    captions: list[Suggestion]
    """Each template's best, in order."""
    set: str
    generated_by_model: str
    ranker: str
    of_class: str
    """The ranker's class that the probabilities are of."""
    written: int
    dropped: dict[str, int]
    ranked: int
    sheet: str
    out: str | None
    warnings: list[str]
    is_complete: bool

    @property
    def complete(self) -> bool:
        return self.is_complete

    @property
    def origin(self) -> str:
        """How the captions came to be, in a sentence."""
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items())
        by = "" if self.of_class == "1" else f" by the probability of {self.of_class!r}"
        less = f", less {dropped}" if dropped else ""
        return (
            f"{self.generated_by_model} wrote {self.written:,}{less}, and {self.ranker!r} ranked {self.ranked:,}{by}."
        )

    def __str__(self) -> str:
        lines = []
        for each in self.captions:
            if each.rank == 1:
                lines.append(f"GENERATED captions for {each.template!r}:")
            lines.append(f"{each.rank:3}  {each.probability:.3f}  {each.caption}")
        stored = f"These are the set {self.set!r}, and are drawn in {self.sheet}"
        return "\n".join([*lines, self.origin, stored, *self.warnings, CAUTION])
