"""The files in `runs/`, and how an erasure blanks them. It stands apart, so that `jobs` need not load Arrow."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ..corpus.erasure import ERASED, Captions, Eraser
from ..corpus.kind import Kind
from ..storage.workspace import Workspace, json_bytes, read_mark

_FREE_TEXT = ("settings", "summary", "error", "note", "log")


class Runs(Kind):
    name = "run"
    patterns = ("runs/{run}.json", "runs/{run}-cancel", "runs/{run}-hold", "runs/{run}-log/{number}.json")
    remedy = None  # no work depends on one

    def erase(self, eraser: Eraser) -> None:
        """Blanks the settings, results and log lines that quote a caption."""
        blank = partial(_blanked_record, eraser.erasure.captions)
        eraser.spread(partial(blank_json, eraser.workspace, blank=blank), self.keys(eraser.workspace))


RUNS = Runs()


def blank_json(workspace: Workspace, keys: Iterable[str], blank: Callable[[Any], Any]) -> None:
    """Replaces each JSON object with what `blank` makes of it, if that differs."""
    for key in keys:
        stored = read_mark(workspace, key, object)
        blanked = blank(stored)
        if blanked != stored:
            workspace.write(key, json_bytes(blanked))


def _blanked_record(captions: Captions, stored: Any) -> Any:
    """Takes a record, or a page of its log."""
    if not isinstance(stored, dict):
        return captions.blanked(stored)
    record = stored | {part: captions.blanked(stored[part]) for part in _FREE_TEXT if part in stored}
    settings = record.get("settings") or {}
    # However a removal described its memes, that is about them alone.
    if record.get("step") == "remove" and settings.get("where"):
        settings = settings | {"where": ERASED}
        record["settings"] = settings
    if settings.get("where") == ERASED and record.get("error"):  # which may quote a part of it
        record |= {"error": ERASED, "log": [ERASED for _ in record.get("log", [])]}
    return record
