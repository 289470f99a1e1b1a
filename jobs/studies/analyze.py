"""bws analyze: the findings on a file or a study, and a study's labels."""

import posixpath
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import partial

import pandas as pd
import pyarrow as pa

from ...analysis.bws.findings import Batch, Repeats, analyze_with
from ...analysis.bws.groups import GroupDifference, GroupScore, compare_groups
from ...analysis.bws.rules import Rules, post_process
from ...cluster.connection import Cluster
from ...cluster.stage import Work
from ...corpus.labels import LABELS, write_labels
from ...corpus.sets import require_free_name
from ...results.studies.analyses import Analysis, record_analysis_inputs, save_analysis
from ...results.studies.store import Study
from ...storage.errors import InputError, some_of
from ...storage.workspace import Workspace, write_file
from ..run import ClusterLike, Run, WorkspaceLike, enter_cluster
from .score import Collected, collect_judgments, scores_csv
from .settings import AnalyzeSettings

_SECONDS_TO_SPLIT_A_JUDGMENT = 2e-6
_SHUFFLES_WORTH_A_SPLIT = 40
_MOST_GROUPS = 12


def analyze_judgments(
    workspace: WorkspaceLike | None, settings: AnalyzeSettings, cluster: ClusterLike = None
) -> Analysis:
    """Returns the agreement and reliability of some judgments. A study's are stored; a file needs no workspace.

    >>> analyze_judgments(None, AnalyzeSettings(file="judgments.csv", splits=5)).sizes["raw"]
    12
    """
    with ExitStack() as stack:
        cluster = enter_cluster(cluster, stack)
        if settings.study is None:
            return _analyze(collect_judgments(None, settings), settings, cluster, None)[0]
        run = stack.enter_context(Run("bws-analyze", workspace, settings))
        if settings.save_labels:
            require_free_name(run.workspace, settings.save_labels, "labels")
        study = Study(run.workspace, settings.study)
        inputs = record_analysis_inputs(study, settings.by)
        analysis, scores = _analyze(collect_judgments(run.workspace, settings), settings, cluster, study)
        save_analysis(run.workspace, analysis, scores, inputs)
        if settings.save_labels:
            analysis.notes.append(_save_labels(run.workspace, settings.save_labels, analysis, scores))
        return run.finish(analysis)


def _analyze(
    source: Collected, settings: AnalyzeSettings, cluster: Cluster, study: Study | None
) -> tuple[Analysis, pd.DataFrame]:
    chosen = settings.model_dump(include={field.name for field in fields(Rules)}, exclude_none=True)
    if study and study.min_seconds is not None and "min_seconds" not in settings.model_fields_set:
        chosen["min_seconds"] = study.min_seconds
    rules = replace(Rules(tail=study.plan.tail) if study else Rules(), **chosen)
    groups, differences = _by_column(study.workspace, settings.by, source, rules) if study and settings.by else ({}, [])
    findings, scores = analyze_with(source.judgments, rules, partial(_run_repeats, cluster))
    name = settings.study or posixpath.basename(str(settings.file))
    analysis = Analysis(**vars(findings), name=name, simulated=source.simulated, odd=source.odd, notes=source.notes)
    analysis = replace(analysis, by=settings.by, groups=groups, differences=differences)
    if settings.out:
        write_file(settings.out, scores_csv(scores).encode())
    if settings.report:
        from ...pages.report.page import render_analysis

        write_file(settings.report, render_analysis(analysis, scores, study.workspace if study else None).encode())
    return analysis, scores


def _by_column(
    workspace: Workspace, column: str, source: Collected, rules: Rules
) -> tuple[dict[str, GroupScore], list[GroupDifference]]:
    from ...results.expressions.names import values_by_id  # which the base install cannot load

    processed = post_process(source.judgments, rules)
    judgments = processed.judgments
    kept = processed.kept
    if not judgments.adaptive.all():  # later rounds make near equals meet, which hides the gaps between groups
        judgments = judgments[~judgments.adaptive]
    every = values_by_id(workspace, column).reindex(judgments.items)
    values = every[kept].dropna()
    left_out = Counter(every[~kept])
    found = sorted(values.unique())
    if not 2 <= len(found) <= _MOST_GROUPS:
        listed = f": {some_of(found)}" if found else ""
        raise InputError(
            f"--by compares 2 to {_MOST_GROUPS} groups, and the study's memes have {len(found):,} in {column!r}"
            f"{listed}. Choose another column, or the name of a set."
        )
    groups, differences = compare_groups(judgments, values)
    return {name: replace(each, left_out=left_out[name]) for name, each in groups.items()}, differences


def _run_repeats(cluster: Cluster, repeats: Repeats) -> Iterable[Batch]:
    splits = repeats.rules.splits + repeats.rules.shuffles / _SHUFFLES_WORTH_A_SPLIT
    work = Work(cluster)
    runner = work.runner(seconds=_SECONDS_TO_SPLIT_A_JUDGMENT * len(repeats.judgments) * splits)
    return work.stage("splits and shuffles", lambda batch: repeats(*batch), repeats.batches, runner=runner)


def _save_labels(workspace: Workspace, name: str, analysis: Analysis, scores: pd.DataFrame) -> str:
    if not analysis.sizes["refined"]:
        raise InputError("Refinement keeps no meme, so there are no labels to save. Lower --threshold.")
    columns = [scores.index, scores["label"], scores["utility" if analysis.adaptive else "score"]]
    labels = pa.table(columns, schema=LABELS)
    if "anchors" in scores:
        labels = labels.append_column("anchors", pa.array(scores["anchors"], pa.string()))
    write_labels(workspace, name, labels, simulated=analysis.simulated)
    doubt = "" if analysis.better_than_chance else " Nothing shows that they are more than noise."
    return f"Saved the refined memes as the labels {name!r}.{doubt}"
