"""A verdict with its evidence, as a row of a table, and a person's corrections to it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..analysis.memetics.comparison import Comparison
from ..analysis.memetics.protocol import MEMES, VERDICTS, Finding
from ..jobs.identification.protocol.entries import Entry
from ..storage.errors import InputError, quoted, some_of, suggest
from ..storage.parquet import read_parquet
from ..storage.tables import open_table
from ..storage.workspace import Workspace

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
_CORRECTION_FIELDS = {
    "file": ("file", "meme_id", "image", "filename", "path"),
    "verdict": ("correction", "verdict", "label"),
    "dataset": ("dataset",),
}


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
    """With the first relative."""
    copies: int = 0
    text: str = ""
    automatic: str | None = None
    """The verdict that a correction replaced."""
    problem: str | None = None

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
    def is_meme(self) -> bool:
        return self.verdict in MEMES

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
        text = f"text: {novelty.words}" if novelty.words else "text"
        return "; ".join(["imagery"] * novelty.other_imagery + [text] * novelty.other_text)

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
        }


def count_verdicts(verdicts: Iterable[Verdict]) -> dict[str, int]:
    counts = Counter(each.verdict for each in verdicts)
    return {verdict: counts[verdict] for verdict in VERDICTS}


def read_corrections(
    url: str | None, entries: Sequence[Entry], dataset_of: Callable[[Entry], str] | None = None
) -> dict[Entry, str]:
    """A row that cannot be placed is an error, since a person made each one."""
    if url is None:
        return {}
    table = open_table(url, _CORRECTION_FIELDS)
    if not {"file", "verdict"} <= table.columns.keys():
        raise InputError(f"{url} needs the columns file and verdict, and has {some_of(table.headers, 12)}.")
    by_name: dict[str, list[Entry]] = {}
    for entry in entries:
        by_name.setdefault(_plain_name(entry.name), []).append(entry)
    spellings = {verdict.casefold(): verdict for verdict in VERDICTS}
    corrections: dict[Entry, str] = {}
    for row in table.rows:
        cells = {field: row.cells.get(header, "") for field, header in table.columns.items()}
        where, name = f"{url}, line {row.line}", cells["file"]
        if row.problem:
            raise InputError(f"{where}: {row.problem}.")
        if not cells["verdict"]:
            continue
        if (verdict := spellings.get(cells["verdict"].casefold())) is None:
            raise InputError(
                f"{where}: {quoted(cells['verdict'])} is no verdict. {suggest(cells['verdict'], VERDICTS)}"
            )
        meant = by_name.get(_plain_name(name), [])
        if dataset_of and cells.get("dataset"):
            meant = [entry for entry in meant if dataset_of(entry) == cells["dataset"]]
        if len(meant) != 1:
            advice = "Add a dataset column." if meant else "Give files as the verdicts' table does."
            raise InputError(f"{where}: {len(meant) or 'no'} images are named {quoted(name)}. {advice}")
        if corrections.setdefault(meant[0], verdict) != verdict:
            raise InputError(f"{where}: an earlier line gives {quoted(name)} another verdict. Remove one.")
    return corrections


def kept_corrections(workspace: Workspace, key: str, entries: Iterable[Entry]) -> dict[Entry, str]:
    """Those in a stored table of verdicts."""
    if not workspace.exists(key):
        return {}
    rows = read_parquet(workspace, key, ["meme_id", "verdict", "corrected_from"]).drop_null()
    verdicts = {row["meme_id"]: row["verdict"] for row in rows.to_pylist()}
    return {entry: verdicts[entry.name] for entry in entries if entry.name in verdicts}


def _plain_name(name: str) -> str:
    """As neither Windows, macOS nor a spreadsheet changes it."""
    name = name.encode(errors="backslashreplace").decode()  # as our tables write a name that is not Unicode
    return re.sub(r"^\./|(?<=\d)\.0$", "", unicodedata.normalize("NFKC", name).replace("\\", "/"))


def corrected(verdicts: Iterable[Verdict], corrections: dict[Entry, str]) -> list[Verdict]:
    return [
        each
        if corrections.get(each.entry, each.verdict) == each.verdict
        else replace(each, verdict=corrections[each.entry], automatic=each.verdict, confidence=None)
        for each in verdicts
    ]
