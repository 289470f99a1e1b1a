"""One HTML page of suggested captions, each drawn on its template."""

from ...results.suggestions import CAUTION, Suggestions
from ...storage.workspace import Workspace
from ..report.cards import Card, cards
from ..templates import render

_MOST_CARDS = 1000


def render_sheet(workspace: Workspace, suggestions: Suggestions) -> str:
    shown = suggestions.captions[:_MOST_CARDS]
    drawn = cards(workspace, {each.meme_id: f"{each.rank}. Rated {each.probability:.2f}" for each in shown})
    templates: list[tuple[str, list[Card]]] = []
    for each, card in zip(shown, drawn, strict=True):
        if each.rank == 1:
            templates.append((each.template, []))
        templates[-1][1].append(card)
    return render("suggestions/sheet.html", found=suggestions, shown=len(shown), templates=templates, caution=CAUTION)
