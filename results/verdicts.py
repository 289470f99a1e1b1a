"""Verdicts on images, with their evidence."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..analysis.memetics.comparison import Comparison
from ..analysis.memetics.protocol import Finding
from ..analysis.memetics.verdicts import VERDICTS
from ..corpus.image_bytes import image_id_of, read_image_file
from ..corpus.images import read_stored_image
from ..features.descriptions.store import Outline
from ..storage.errors import RowError
from ..storage.files import File
from ..storage.workspace import Workspace

WORKSPACE = "workspace"
WEB = "web"
STEP_NAMES = {
    0: "only text or only image",
    1: "whole image",
    3: "without its text",
    4: "each panel",
    5: "without the white space",
    6: "superimposed element",
    7: "reused text",
    8: "no relative in these references",
}
_RELATIVES_LISTED = 5
_UNREAD = "-unread"


@dataclass(frozen=True, slots=True)
class Entry:
    """An image that is judged or serves as a reference: a file, a meme of the workspace, or a find on the web."""

    source: str
    """A folder, `WORKSPACE` or `WEB`."""
    name: str
    """A path in that folder, a meme's id or a URL."""
    image_id: str = ""
    file: File | None = None
    """None if the workspace has the image."""
    boxes: tuple[str, ...] | None = None
    """The captions, where a table supplied them."""
    template: str | None = None
    """If the image is a blank template, its name."""
    adopted: tuple[str, str] | None = None
    """The name and id of the template that an earlier run inferred."""
    problem: str | None = None

    @property
    def needs_reading(self) -> bool:
        """Whether OCR must read it. A blank is read for its own words; an image with known text is not."""
        return self.boxes is None or self.template is not None

    @property
    def image(self) -> str:
        """The name that its description is kept under."""
        return self.image_id if self.needs_reading else self.image_id + _UNREAD

    def read(self, workspace: Workspace) -> bytes:
        """Returns its image's file."""
        if self.file is None:
            return read_stored_image(workspace, self.image_id)
        data = read_image_file(self.file)
        if image_id_of(data) != self.image_id:
            raise RowError("it changed while the job ran")
        return data

    def __str__(self) -> str:
        return self.name if self.source in (WORKSPACE, WEB) else f"{self.source}/{self.name}"


@dataclass(frozen=True)
class Verdict:
    entry: Entry
    verdict: str | None = None
    """None if the image is unusable."""
    also: Sequence[str] = ()
    step: int | None = None
    confidence: float | None = None
    relatives: Sequence[Entry] = ()
    comparison: Comparison | None = None
    """What it shares with its first relative."""
    copies: int = 0
    text: str = ""
    automatic: str | None = None
    """The verdict that a correction replaced."""
    problem: str | None = None
    decided_at: float = 0
    """When a person last gave a verdict on it, if one has."""

    @classmethod
    def of(
        cls, entry: Entry, findings: Sequence[Finding], entries: Sequence[Entry], copies: int, text: str
    ) -> "Verdict":
        first, *further = findings
        relatives = dict.fromkeys(relative.number for finding in findings for relative in finding.relatives)
        return cls(
            entry,
            first.verdict,
            also=[finding.verdict for finding in further],
            step=first.step,
            confidence=round(first.confidence, 2),
            relatives=[entries[number] for number in list(relatives)[:_RELATIVES_LISTED]],
            comparison=first.relatives[0].comparison if first.relatives else None,
            copies=copies,
            text=text,
        )

    @property
    def relative(self) -> Entry | None:
        return self.relatives[0] if self.relatives else None

    @property
    def reason(self) -> str | None:
        return None if self.step is None else STEP_NAMES[self.step]

    @property
    def novel(self) -> str:
        if self.comparison is None:
            return "imagery" if self.relatives else ""
        novelty = self.comparison.novelty
        parts = []
        if novelty.other_imagery:
            parts.append("imagery")
        if novelty.other_text:
            parts.append(f"text: {novelty.words}" if novelty.words else "text")
        return "; ".join(parts)

    def row(self, family: str | None, references: int) -> dict[str, Any]:
        return {
            "file": self.entry.name,
            "verdict": self.verdict,
            "also": " ".join(self.also),
            "step": self.step,
            "reason": self.reason,
            "confidence": self.confidence,
            "relatives": " | ".join(
                each.name if each.source == self.entry.source else str(each) for each in self.relatives
            ),
            "region": " ".join(f"{edge:.2f}" for edge in self.comparison.region) if self.comparison else None,
            "novel": self.novel,
            "copies": self.copies,
            "family": family,
            "references": references,
            "text": self.text,
            "corrected_from": self.automatic,
            "problem": self.problem,
            "mirrored": self.comparison.mirrored if self.comparison else None,
            "machine_verdict": self.automatic or self.verdict,
        }


@dataclass(frozen=True)
class Judged:
    """The outcome of the protocol."""

    verdicts: list[Verdict]
    entries: list[Entry]
    """All references, the candidates among them."""
    outlines: dict[str, Outline]
    families: dict[str, str]
    """By image: the first image of its family. One that shares nothing has none."""
    same_pictures: list[tuple[str, str]]
    copies: dict[str, str]
    """By image: the first of those that are copies of each other."""
    references: int
    described: int
    notes: list[str]
    retryable: int


def count_verdicts(verdicts: Iterable[Verdict]) -> dict[str, int]:
    counts = Counter(each.verdict for each in verdicts)
    return {verdict: counts[verdict] for verdict in VERDICTS}
