"""bws score: each item's score from a file or a study."""

import logging
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...analysis.bws.judgments import Judgments, judgments_of
from ...analysis.bws.scores import score
from ...results.studies.files import JudgmentFile, read_file
from ...results.studies.store import Study
from ...results.summary import Summary
from ...storage.errors import InputError
from ...storage.tables import Dialect, csv_text
from ...storage.workspace import write_file
from ..run import WorkspaceLike, open_workspace
from .settings import ImportAnswersSettings, JudgmentsSettings, ScoreSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Collected:
    judgments: Judgments
    simulated: bool
    odd: dict[str, int]
    notes: list[str]


def read_answers(settings: JudgmentsSettings | ImportAnswersSettings) -> JudgmentFile:
    dialect = Dialect(settings.encoding, settings.decimal)
    return read_file(str(settings.file), settings.columns, settings.answers, settings.map, settings.tuples, dialect)


def collect_judgments(workspace: WorkspaceLike | None, settings: JudgmentsSettings) -> Collected:
    if settings.study is None:
        file = read_answers(settings)
        records = file.accepted
        odd = file.odd
        notes = file.notes
    else:
        study = Study(open_workspace(workspace), settings.study)
        records = study.records()
        odd = {}
        progress = study.progress(records)
        if not records:
            raise InputError(f"There are no answers yet. {progress.next_step or ''}")
        notes = [f"The study is not finished: it has {progress}."] if progress.next_step else []
    return Collected(judgments_of(records), any(record.simulated for record in records), odd, notes)


def scores_csv(scores: pd.DataFrame) -> str:
    return csv_text(["item", *scores.columns], (row.values() for row in _rows(scores)))


def _rows(scores: pd.DataFrame) -> list[dict[Any, Any]]:
    return scores.round(6).reset_index().to_dict("records")


@dataclass(frozen=True)
class ScoreSummary(Summary):
    judgments: int
    odd: dict[str, int]
    simulated: bool
    scores: list[dict[str, Any]]
    out: str | None

    def __str__(self) -> str:
        if self.out:
            return f"Scored {len(self.scores):,} items from {self.judgments:,} judgments, into {self.out}"
        return scores_csv(pd.DataFrame(self.scores).set_index("item")).removesuffix("\n")


def score_judgments(workspace: WorkspaceLike | None, settings: ScoreSettings) -> ScoreSummary:
    """Returns each item's counting score and logit utility, without post-processing. A file needs no workspace.

    >>> len(score_judgments(None, ScoreSettings(file="judgments.csv")).scores)
    12
    """
    source = collect_judgments(workspace, settings)
    for note in source.notes:
        log.warning("%s", note)
    if source.simulated:
        log.warning("These are SIMULATED annotators' scores.")
    scores = score(source.judgments)
    if settings.out:
        write_file(settings.out, scores_csv(scores).encode())
    return ScoreSummary(len(source.judgments), source.odd, source.simulated, _rows(scores), settings.out)
