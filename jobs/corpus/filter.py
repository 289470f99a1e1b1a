"""filter: workers judge the captions, then the per-template limits are applied to what is left."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...cluster.stage import SECONDS_PER_ROW
from ...cluster.worker import timed
from ...corpus.copies import caption_keys
from ...corpus.filters import limits
from ...corpus.filters.rules import KEPT, Captions, first_broken
from ...corpus.filters.word_lists import default_words, read_words
from ...corpus.kind import Input
from ...corpus.memes import Corpus, is_latest
from ...corpus.schema import GENERATED, template_groups
from ...corpus.sets import read_set, require_free_name
from ...features.cache import Cache
from ...features.inputs import Present
from ...results.filters import FilterSummary, finished_filter, save_filter
from ...storage.errors import InputError
from ...storage.parquet import parquet_bytes, read_parquet, read_parquets, row_group_sizes
from ...storage.workspace import Workspace, digest
from ..run import ClusterLike, Run, WorkspaceLike
from .settings import FilterSettings, Rule

_SECONDS_TO_TELL_A_LANGUAGE = 2e-3


@dataclass(frozen=True)
class _RowGroup:
    file: str
    number: int
    rows: int


def filter_memes(
    workspace: WorkspaceLike, settings: FilterSettings | None = None, cluster: ClusterLike = None
) -> FilterSummary:
    """Keeps the memes that pass as a set, and the reason for each that does not in `filters/NAME.parquet`.

    >>> filter_memes("my-memes", FilterSettings(name="best", min_captions=0, top=2), cluster).kept
    12
    """
    settings = settings or FilterSettings()
    with Run("filter", workspace, settings, cluster) as run:
        present = Present(Cache(run.workspace))
        corpus = present.cache.corpus.require_memes()
        words = _listed_words(settings)
        require_free_name(run.workspace, settings.name, "filters")
        scope = None if settings.set is None else read_set(run.workspace, settings.set)
        if scope is not None and not len(scope):
            raise InputError(f"The set {settings.set!r} is empty. Choose another with --set.")
        run.take_turn(f"filter-{settings.name}")
        inputs = present.record([Input("corpus"), Input("set", settings.set)] if settings.set else [Input("corpus")])
        job = _job_digest(settings, words, corpus, scope)
        summary = finished_filter(run.workspace, settings.name, job, inputs)
        if summary:
            return run.finish(summary)

        memes = corpus.revisions(["template", "template_id", "rendered_id", "votes", GENERATED])
        reasons = list(_rules_in_force(settings))
        in_scope = is_latest(memes) & ~np.asarray(pc.is_in(memes["meme_id"], corpus.amendments.removed))
        # Generated memes count only where a set names them.
        in_scope &= np.asarray(pc.is_null(memes[GENERATED]) if scope is None else pc.is_in(memes["meme_id"], scope))
        verdicts = _judge_captions(run, settings, reasons, words, corpus, job)
        reasons, dropped_by = _apply_limits(settings, memes, in_scope, reasons, verdicts)
        kept = memes.filter(in_scope & (dropped_by == KEPT))
        gone = in_scope & (dropped_by != KEPT)
        counts = dict(zip(reasons, np.bincount(dropped_by[gone], minlength=len(reasons)).tolist(), strict=True))
        templates = pc.count_distinct(template_groups(kept)).as_py()
        summary = FilterSummary(settings.name, int(in_scope.sum()), len(kept), templates, counts)
        if not len(kept):
            raise InputError(_explain_empty(settings, summary))
        dropped = {"meme_id": memes["meme_id"].filter(gone), "reason": pa.array(reasons).take(dropped_by[gone])}
        save_filter(run.workspace, summary, job, inputs, kept, pa.table(dropped))
        return run.finish(summary)


def _job_digest(settings: FilterSettings, words: list[str], corpus: Corpus, scope: pa.Array | None) -> str:
    parts = [settings.model_dump(), words, corpus.stamp, None if scope is None else scope.to_pylist()]
    if settings.drop_duplicates:  # a stored filter may have looked only within templates
        parts.append("copies")
    return digest(*parts)


def _listed_words(settings: FilterSettings) -> list[str]:
    words = read_words(settings.words) if settings.words else default_words()
    return words + (read_words(settings.extra_words) if settings.extra_words else [])


def _rules_in_force(settings: FilterSettings) -> dict[str, str]:
    """Returns the reason of each rule in force, in order, with how to do without that rule."""
    remedies = {"no_caption": "Import memes with captions."}
    for name, field in FilterSettings.model_fields.items():
        for rule in (note for note in field.metadata if isinstance(note, Rule) and getattr(settings, name)):
            flag = name.replace("_", "-")
            switch = f"Use --no-{flag}." if field.default else f"Leave out --{flag}."
            remedies[rule.reason] = f"{switch} {rule.other_way}".strip()
    return remedies


def _judge_captions(
    run: Run, settings: FilterSettings, reasons: list[str], words: list[str], corpus: Corpus, job: str
) -> pa.Table:
    """Returns, for each stored row, the first rule that it has `broken`, and its caption's `key` if that is needed."""
    staging = run.staging(f"filter-{settings.name}")
    row_groups = [
        _RowGroup(file.key, *each)
        for file in corpus.files
        for each in enumerate(row_group_sizes(run.workspace, file.key))
    ]
    units = {f"{staging}/{job}-{place}.parquet": each for place, each in enumerate(row_groups)}
    judge = partial(_judge_row_group, run.workspace, reasons, words, settings.drop_duplicates)
    seconds_per_meme = _SECONDS_TO_TELL_A_LANGUAGE if settings.english_only else SECONDS_PER_ROW
    runner = run.runner(seconds=seconds_per_meme * sum(each.rows for each in row_groups))
    run.stored_stage("filter", judge, units, size=lambda row_group: row_group.rows, runner=runner)
    return pa.concat_tables(read_parquets(run.workspace, list(units)))


def _judge_row_group(workspace: Workspace, reasons: list[str], words: list[str], keyed: bool, rows: _RowGroup) -> bytes:
    with timed("reading"):
        boxes = read_parquet(workspace, rows.file, ["boxes"], [rows.number])["boxes"]
    with timed("computing"):
        keys = {"key": caption_keys(boxes)} if keyed else {}
        return parquet_bytes(pa.table({"broken": first_broken(reasons, Captions(boxes, words)), **keys}))


def _apply_limits(
    settings: FilterSettings, memes: pa.Table, in_scope: NDArray[np.bool_], reasons: list[str], verdicts: pa.Table
) -> tuple[list[str], NDArray[np.int8]]:
    """Returns the reasons with the limits' added, and for each stored row the place of the one that drops it."""
    dropped_by = verdicts["broken"].to_numpy().copy()
    left = np.flatnonzero(in_scope & (dropped_by == KEPT))
    keys = verdicts["key"].to_numpy()[left] if settings.drop_duplicates else None
    limited = limits.apply_limits(memes.take(left), keys, settings.min_captions, settings.top, settings.seed)
    for place, rows in enumerate(limited.values(), len(reasons)):
        dropped_by[left[rows]] = place
    return [*reasons, *limited], dropped_by


def _explain_empty(settings: FilterSettings, summary: FilterSummary) -> str:
    remedies = _rules_in_force(settings) | {limits.SMALL_TEMPLATE: "Lower --min-captions; 0 keeps every template."}
    if not summary.memes:
        return "All the memes here are generated. To filter those, name them with --set."
    last = [reason for reason, count in summary.dropped.items() if count][-1]
    return f"No meme is left: the last {summary.dropped[last]:,} of {summary.memes:,} fell to {last}. {remedies[last]}"
