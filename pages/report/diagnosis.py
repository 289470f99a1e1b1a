"""The page of a diagnosis."""

from datetime import UTC, datetime

import pandas as pd

from ...results.diagnosis.doubts import as_pairs
from ...results.diagnosis.findings import TESTS, Diagnosis
from ...storage.workspace import Workspace
from ..templates import render
from .cards import cards

_PAIRS_SHOWN = 12
_SUSPECTS_SHOWN = 24


def render_diagnosis(
    workspace: Workspace, diagnosis: Diagnosis, pairs: pd.DataFrame, suspects: pd.DataFrame, classes: list[str]
) -> str:
    def varied(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.drop_duplicates("first").drop_duplicates("second").head(_PAIRS_SHOWN)

    conflicts = as_pairs(varied(pairs[pairs["conflict"]]))
    others = as_pairs(varied(pairs[~pairs["conflict"]].sort_values("cross", ascending=False, kind="stable")))
    paired = {meme_id: "" for pair in conflicts + others for meme_id in (pair.first, pair.second)}
    notes = {}
    for row in suspects.head(_SUSPECTS_SHOWN).to_dict("records"):
        labelled = f"Labelled {classes[row['label']]}, which gets {row['of_label']:.0%}."
        notes[row["meme_id"]] = f"{labelled} Likeliest: {classes[row['answer']]}."
    return render(
        "report/diagnosis.html",
        diagnosis=diagnosis,
        tests=TESTS,
        conflicts=conflicts,
        others=others,
        card_of={card.meme_id: card for card in cards(workspace, paired)},
        suspects=cards(workspace, notes),
        workspace_url=workspace.url,
        written=datetime.now(UTC),
    )
