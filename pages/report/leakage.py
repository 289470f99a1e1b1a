"""Held-out memes beside their copies and relatives in training: a section of the report, or a page of its own."""

from collections import Counter
from typing import Any

from ...corpus.labels import LABEL_TABLES, read_labels
from ...corpus.memes import Corpus
from ...results.leakage import LEAKAGE, count_leaks, nearest_pairs, read_leaks, read_unusable, with_classes
from ...storage.workspace import Workspace
from ..templates import render
from .cards import cards

_IN_REPORT = 6
_ON_PAGE = 500


def leakage_sections(workspace: Workspace) -> list[dict[str, Any]]:
    """Returns a section for each stored leakage whose labels still have the splits that it was found in."""
    names = sorted(set(LEAKAGE.names(workspace)).intersection(LABEL_TABLES.names(workspace)))
    return list(filter(None, (leakage_section(workspace, name) for name in names)))


def leakage_section(workspace: Workspace, labels: str, most: int = _IN_REPORT) -> dict[str, Any] | None:
    """Returns what `leakage.html` shows as `leakage`, or None if the command has not run on these labels' splits."""
    pairs = read_leaks(workspace, labels)
    if pairs is None:
        return None
    unusable = read_unusable(workspace, labels)
    nearest = with_classes(workspace, labels, nearest_pairs(pairs)).to_pylist()
    known = Corpus(workspace).find({pair[side] for pair in nearest for side in ("meme_id", "training_id")}, [])
    shown = _varied([pair for pair in nearest if pair["meme_id"] in known and pair["training_id"] in known], most)
    notes = {pair[side]: "" for pair in shown for side in ("meme_id", "training_id")}
    return {
        "labels": labels,
        "splits": count_leaks(read_labels(workspace, labels), pairs, unusable),
        "unusable": unusable,
        "leaked": len(nearest),
        "pairs": shown,
        "cards": {card.meme_id: card for card in cards(workspace, notes)},
    }


def render_leakage(workspace: Workspace, labels: str) -> str:
    return render("report/leakage_page.html", leakage=leakage_section(workspace, labels, _ON_PAGE))


def _varied(pairs: list[dict[str, Any]], most: int) -> list[dict[str, Any]]:
    """Chooses from each split and kind in turn. It returns copies first, and the most doubtful relatives last."""
    pairs = sorted(pairs, key=lambda pair: (pair["kind"], -(pair["share"] or 0)))
    taken = Counter[tuple[str, str]]()
    turns = []
    for pair in pairs:
        turns.append(taken[pair["split"], pair["kind"]])
        taken[pair["split"], pair["kind"]] += 1
    return [pairs[place] for place in sorted(sorted(range(len(pairs)), key=turns.__getitem__)[:most])]
