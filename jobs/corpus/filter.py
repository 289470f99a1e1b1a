"""Filter: workers judge the captions, then the per-template limits are applied to what is left."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...cluster.worker import Stopwatch
from ...corpus.filters import limits, profanity, rules
from ...corpus.memes import Corpus, is_latest
from ...corpus.schema import template_groups
from ...corpus.sets import read_set, require_free_name, write_set
from ...storage.errors import InputError
from ...storage.parquet import group_sizes, parquet_bytes, read_note, read_parquet
from ...storage.workspace import Workspace, digest
from ..run import ClusterLike, Run, Summary, WorkspaceLike
from ..settings import FilterSettings

_REMEDIES = {
    "no_caption": "Import memes with captions.",
    "not_ascii": "Use --no-ascii-only.",
    "profanity": "Use --no-drop-profanity, or other --words.",
    "disguised_profanity": "Leave out --catch-disguised.",
    "lacks_upper_or_lower": "Leave out --require-both.",
    "not_english": "Leave out --english-only.",
    limits.SMALL_TEMPLATE: "Lower --min-captions; 0 keeps every template.",
}


@dataclass(frozen=True)
class FilterSummary(Summary):
    name: str
    memes: int
    kept: int
    templates: int
    dropped: dict[str, int]
    """By reason, in the order applied. A meme counts under the first that drops it."""

    def funnel(self) -> dict[str, int]:
        """The memes left at the start, and after each reason."""
        left = self.memes - np.cumsum([0, *self.dropped.values()])
        return dict(zip(["all memes", *self.dropped], left.tolist(), strict=True))

    def __str__(self) -> str:
        lines = [
            f"{left:>10,}  {stage}" + (f" (-{self.dropped[stage]:,})" if stage in self.dropped else "")
            for stage, left in self.funnel().items()
        ]
        return "\n".join([*lines, f"The set {self.name!r} has {self.kept:,} memes on {self.templates:,} templates."])


@dataclass(frozen=True)
class _Block:
    part: str
    row_group: int
    size: int


def filter_memes(
    workspace: WorkspaceLike, settings: FilterSettings | None = None, cluster: ClusterLike = None
) -> FilterSummary:
    """Writes a set, and `filters/NAME.parquet` with the reason for every meme that was dropped."""
    settings = settings or FilterSettings()
    with Run("filter", workspace, settings, cluster) as run:
        corpus = Corpus(run.workspace).require_memes()
        require_free_name(run.workspace, settings.name, "filters")
        words = _words(settings)
        scope = None if settings.set is None else read_set(run.workspace, settings.set)
        record = f"filters/{settings.name}.parquet"
        inputs = digest(settings.model_dump(), words, corpus.files, scope and scope.to_pylist())
        note = read_note(run.workspace, record)
        if note and note["inputs"] == inputs and note["kept"] == _stored_set(run.workspace, settings.name):
            return run.finish(FilterSummary(**note["summary"]))

        memes = corpus.revisions(["template", "template_id", "votes"])
        in_scope = is_latest(memes)
        if scope is not None:
            in_scope = in_scope & np.asarray(pc.is_in(memes["meme_id"], scope))
        reasons, dropped_by = _judge(run, settings, _rules(settings, words), corpus, memes, in_scope)
        kept = memes.filter(in_scope & (dropped_by == rules.KEPT))
        gone = in_scope & (dropped_by != rules.KEPT)
        counts = dict(zip(reasons, np.bincount(dropped_by[gone], minlength=len(reasons)).tolist(), strict=True))
        templates = pc.count_distinct(template_groups(kept)).as_py()
        summary = FilterSummary(settings.name, int(in_scope.sum()), len(kept), templates, counts)
        if not len(kept):
            raise InputError(_explain_empty(summary))

        write_set(run.workspace, settings.name, kept["meme_id"])
        dropped = pa.table(
            {"meme_id": memes["meme_id"].filter(gone), "reason": pa.array(reasons).take(dropped_by[gone])}
        )
        note = {"inputs": inputs, "kept": digest(kept["meme_id"].to_pylist()), "summary": summary.as_dict()}
        run.workspace.write(record, parquet_bytes(dropped, note))
        return run.finish(summary)


def _stored_set(workspace: Workspace, name: str) -> str | None:
    return digest(read_set(workspace, name).to_pylist()) if workspace.exists(f"sets/{name}.parquet") else None


def _words(settings: FilterSettings) -> list[str]:
    words = profanity.read_words(settings.words) if settings.words else profanity.default_words()
    return words + (profanity.read_words(settings.extra_words) if settings.extra_words else [])


def _rules(settings: FilterSettings, words: list[str]) -> dict[str, rules.Rule]:
    candidates: list[tuple[bool, str, rules.Rule]] = [
        (True, "no_caption", rules.no_caption),
        (settings.ascii_only, "not_ascii", rules.not_ascii),
        (settings.drop_profanity, "profanity", partial(rules.matches, profanity.word_pattern(words))),
        (settings.catch_disguised, "disguised_profanity", partial(rules.matches, profanity.disguise_pattern(words))),
        (settings.require_both, "lacks_upper_or_lower", rules.lacks_upper_or_lower),
        (settings.english_only, "not_english", rules.not_english),
    ]
    return {reason: rule for wanted, reason, rule in candidates if wanted}


def _judge(
    run: Run,
    settings: FilterSettings,
    chosen: Mapping[str, rules.Rule],
    corpus: Corpus,
    memes: pa.Table,
    in_scope: NDArray[np.bool_],
) -> tuple[list[str], NDArray[np.int8]]:
    """The reasons in force, and for each stored row the position of the one that drops it."""
    blocks = [
        _Block(part, row_group, size)
        for part in corpus.files
        for row_group, size in enumerate(group_sizes(run.workspace, part))
    ]
    task = partial(_judge_block, run.workspace, chosen, settings.drop_duplicates)
    results = dict(run.runner().map(task, blocks, "filter", size=lambda block: block.size))
    broken, keys, stopwatches = zip(*(results[block] for block in blocks), strict=True)
    for stopwatch in stopwatches:
        run.stopwatch.add(stopwatch)

    dropped_by = np.concatenate(broken)
    left = np.flatnonzero(in_scope & (dropped_by == rules.KEPT))
    caption_keys = np.concatenate(keys)[left] if settings.drop_duplicates else None
    limited = limits.apply_limits(memes.take(left), caption_keys, settings.min_captions, settings.top, settings.seed)
    for position, rows in enumerate(limited.values(), len(chosen)):
        dropped_by[left[rows]] = position
    return [*chosen, *limited], dropped_by


def _judge_block(
    workspace: Workspace, chosen: Mapping[str, rules.Rule], with_keys: bool, block: _Block
) -> tuple[NDArray[np.int8], NDArray[np.uint64] | None, Stopwatch]:
    stopwatch = Stopwatch()
    with stopwatch.time("reading"):
        boxes = read_parquet(workspace, block.part, ["boxes"], block.row_group)["boxes"]
    with stopwatch.time("computing"):
        return rules.first_broken(chosen, boxes), limits.caption_keys(boxes) if with_keys else None, stopwatch


def _explain_empty(summary: FilterSummary) -> str:
    if not summary.memes:
        return "The set to filter is empty. Choose another with --set."
    last = [reason for reason, count in summary.dropped.items() if count][-1]
    return f"No meme is left: the last {summary.dropped[last]:,} of {summary.memes:,} fell to {last}. {_REMEDIES[last]}"
