"""bws export: the open tasks for another platform, and the judgments so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...corpus.drawing import ZOOMED_WIDTH, meme_drawing
from ...results.studies.look import fix_look, memes_as_shown
from ...results.studies.store import Record, Study, Tuple
from ...results.summary import Summary
from ...storage.errors import IncompleteError, RowError, quoted
from ...storage.tables import csv_text
from ...storage.workspace import Workspace, digest
from ..run import ClusterLike, Run, WorkspaceLike
from .settings import ExportSettings

_SECONDS_PER_IMAGE = 0.1
_IMAGES_PER_TASK = 100
_SITTING = ("assignment", "annotator", "seconds", "failed_check", "adaptive", "simulated")


@dataclass(frozen=True)
class ExportSummary(Summary):
    folder: str
    tasks: int
    images: int
    judgments: int

    def __str__(self) -> str:
        return (
            f"{self.folder} has tasks.csv with {self.tasks:,} open tasks, {self.images:,} images, "
            f"and judgments.csv with {self.judgments:,} judgments."
        )


def export_study(workspace: WorkspaceLike, settings: ExportSettings, cluster: ClusterLike = None) -> ExportSummary:
    """Writes a study's open tasks, their images, and its judgments, in which annotators have pseudonyms.

    >>> export_study("my-memes", ExportSettings(study="pilot", out="tasks"), cluster).images
    24
    """
    with Run("bws-export", workspace, settings, cluster) as run:
        study = Study(run.workspace, settings.study)
        out = Workspace(settings.out) if settings.out else run.workspace.below(f"{study.folder}/export")
        records = study.records()
        fix_look(study)
        memes = memes_as_shown(study)
        wanted = study.wanted(records)
        tasks = [_task_row(tuples, wanted[task], memes) for task, tuples in study.tasks().items() if wanted[task]]
        _write(out, "tasks.csv", "task", tasks)
        _write(out, "judgments.csv", "item1", [_judgment_row(record) for record in records])
        shown = {item for each in study.tuples if wanted[each.task] and settings.images for item in each.items}
        drawn = set(out.keys("images"))
        run.stage(
            "draw",
            partial(_draw, run.workspace, out),
            [memes[item] for item in sorted(shown)],
            per_task=_IMAGES_PER_TASK,
            done=lambda meme: _image_key(meme) in drawn,
            runner=run.runner(seconds=_SECONDS_PER_IMAGE * len(shown), sources=(out.url,) if settings.out else ()),
        )
        return run.finish(ExportSummary(out.url, len(tasks), len(shown), len(records)))


def _image_key(meme: Mapping[str, Any]) -> str:
    """Names a meme's picture by a hash, since an id can hold anything."""
    return f"images/{digest(dict(meme))}.jpg"


def _draw(workspace: Workspace, out: Workspace, memes: Sequence[Mapping[str, Any]]) -> None:
    for meme in memes:
        try:
            out.write(_image_key(meme), meme_drawing(workspace, meme, ZOOMED_WIDTH).jpeg())
        except RowError as error:
            raise IncompleteError(f"Cannot draw the meme {quoted(meme['meme_id'])}: {error}.") from None


def _task_row(tuples: Sequence[Tuple], annotators: int, memes: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    row: dict[str, Any] = {"task": tuples[0].task, "annotators": annotators}
    for number, each in enumerate(tuples, 1):
        for place, item in enumerate(each.items, 1):
            cells = {"item": item, "image": _image_key(memes[item]), "caption": " ".join(memes[item]["boxes"] or [])}
            row |= {f"{name}{number}_{place}": cell for name, cell in cells.items()}
    return row


def _judgment_row(record: Record) -> dict[str, Any]:
    row: dict[str, Any] = {f"item{place}": item for place, item in enumerate(record.items, 1)}
    row |= {"best": record.items[record.best], "worst": record.items[record.worst]}
    row |= {name.replace("seconds", "seconds_per_question"): getattr(record, name) for name in _SITTING}
    row |= {f"understanding{place}": said for place, said in enumerate(record.understanding, 1)}
    return row | {f"anchors{place}": " ".join(words) for place, words in enumerate(record.anchors, 1)}


def _write(out: Workspace, name: str, first_header: str, rows: Sequence[Mapping[str, Any]]) -> None:
    headers = list(dict.fromkeys([first_header, *(header for row in rows for header in row)]))
    out.write(name, csv_text(headers, (map(row.get, headers) for row in rows)).encode())
