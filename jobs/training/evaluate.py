"""evaluate: score a saved model or a file of predictions against labels, on a split, and for each value of a column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.annotators import Person
from ...analysis.learning.by_class import class_lines
from ...analysis.learning.predictions import as_columns, probabilities_in
from ...analysis.learning.scores import Scores, score_answers
from ...corpus.copies import with_copies, with_copies_grouped
from ...corpus.labels import read_labels
from ...corpus.memes import Corpus
from ...corpus.schema import GENERATED
from ...corpus.splits import split_names, splits_meant, with_role
from ...features.recipes import Recipe
from ...features.store.layout import Embedding, read_questions
from ...results.experiments import HAS_COPY
from ...results.leakage import Cleared, cleared_by_leakage, without_which
from ...results.seen_memes import Exposure, exposure_of
from ...results.summary import Summary
from ...results.training.by_value import read_values, rows_by_value, too_many_values
from ...results.training.class_matching import match_classes
from ...results.training.held_out import HeldOut, hold_out
from ...results.training.overlap import OFFICIAL, WITHOUT_COPIES, Overlap, figure_name, overlap_of, verdict_of
from ...results.training.person import person_on
from ...storage.errors import InputError, quoted, some_of
from ...storage.workspace import Workspace
from ..embedding.embed import EmbedSummary, embed_for
from ..run import ClusterLike, Run, WorkspaceLike
from .ask import classes_of, collect_answers
from .inference import apply_model, model_warnings, open_model
from .inputs import Inputs, load_for_evaluate
from .outside_answers import assumed_exposure, keep_as_experiment, read_answers
from .settings import EvaluateSettings


@dataclass(frozen=True)
class Evaluation(Scores, Summary):
    """Its own scores are the official ones, which count any copies of training memes."""

    model: str
    labels: str
    splits: list[str]
    overlap: Overlap | None
    """What those splits have in common with training."""
    without_copies: Scores | None
    """If some of their memes have a copy in training, the scores on the rest."""
    by: dict[str, Scores]
    """The scores for each value of the column, the commonest first."""
    by_without_copies: dict[str, Scores]
    leaked: int | None
    """The scored memes with a copy or a relative in the labels' training split. None until `leakage` has looked."""
    uncompared: int
    """Those that it could not compare."""
    without_leaks: Scores | None
    person: Person | None
    """How well one person agrees with the others on the scored memes, if the labels are several people's."""
    seen: int
    """The memes that were left out because the model learnt from them or was tuned on them."""
    skipped: int
    """Memes that lack something that the recipe needs."""
    embedding: EmbedSummary
    warnings: list[str]

    @property
    def complete(self) -> bool:
        return self.embedding.complete

    @property
    def verdict(self) -> str:
        if self.without_copies:
            return f"{self.without_copies.verdict} {WITHOUT_COPIES}"
        return verdict_of(super().verdict, self.overlap)

    def as_dict(self) -> dict[str, Any]:
        return figure_name(self.overlap) | super().as_dict() | {"verdict": self.verdict}

    def __str__(self) -> str:
        where = f" in {some_of(self.splits)}" if self.splits else ""
        lines = [f"{self.model!r} on the {self.memes:,} memes of {self.labels!r}{where}: {self.verdict}."]
        if self.seen:
            lines.append(f"Left out {self.seen:,} memes that it has SEEN in training or tuning, or seen copies of.")
        if self.overlap:
            lines.append(str(self.overlap))
        if self.without_copies:
            lines.append(f"{WITHOUT_COPIES.capitalize()}, on {self.without_copies.memes:,} memes:")
            lines += _lines_of(self.without_copies, self.by_without_copies)
        if self.overlap and self.overlap.copies:
            lines.append(f"{OFFICIAL.capitalize()}, on {self.memes:,} memes:")
        lines += _lines_of(self, self.by)
        if self.without_leaks:
            lines.append(f"And {without_which(self.leaked, self.uncompared)}: {self.without_leaks}")
        if self.person:
            lines.append(str(self.person))
        if self.skipped:
            lines.append(f"Skipped {self.skipped:,} memes without a vector. rejected/ in the workspace says why.")
        return "\n".join([*lines, *self.warnings])


def _lines_of(scores: Scores, by: dict[str, Scores]) -> list[str]:
    lines = [Scores.__str__(scores)]
    if scores.ordered:
        lines.append(str(scores.ordered))
    lines += class_lines(scores.per_class, scores.confusion)
    lines += [f"{quoted(value)}, {each.memes:,} memes: {each}" for value, each in by.items()]
    return [f"  {line}" for line in lines]


def evaluate(workspace: WorkspaceLike, settings: EvaluateSettings, cluster: ClusterLike = None) -> Evaluation:
    """Scores a saved model on the labelled memes that it has not seen, embedding what is missing.

    It also scores a question of `ask`, or `answers` made elsewhere. With a `name`, those become an experiment.

    >>> settings = EvaluateSettings(model="held-out", labels="humor", by="template")
    >>> evaluate("my-memes", settings, cluster).by["t0"].memes
    4
    """
    with Run("evaluate", workspace, settings, cluster) as run:
        inputs = load_for_evaluate(run.workspace, settings)
        values = read_values(run.workspace, settings.by, settings.labels) if settings.by else None
        asked = read_questions(run.workspace).get(settings.model or "")
        if asked:
            predicted = _by_question(run, settings, asked, inputs)
        elif settings.model:
            predicted = _by_model(run, settings, settings.model, inputs)
        else:
            predicted = _from_file(run.workspace, settings, inputs)
        held_out = predicted.held_out
        scored = _memes_with_predictions(held_out.memes.append_column(HAS_COPY, [held_out.has_copy]), predicted.table)
        answers = _answers(scored, predicted.table)

        classes = inputs.labels.classes
        overlap = overlap_of(scored, scored[HAS_COPY].to_numpy(), held_out.training) if held_out.splits else None
        has_both_figures = overlap is not None and 0 < overlap.copies < overlap.memes
        not_copied = answers[~answers[HAS_COPY]]
        cleared = cleared_by_leakage(run.workspace, settings.labels, answers["meme_id"][answers["label"].notna()])
        evaluation = Evaluation(
            **vars(score_answers(answers, classes)),
            model=settings.model or str(settings.name),
            labels=settings.labels,
            splits=held_out.splits,
            overlap=overlap,
            without_copies=score_answers(not_copied, classes) if has_both_figures else None,
            by=_score_by_value(answers, values),
            by_without_copies=_score_by_value(not_copied, values) if has_both_figures else {},
            leaked=cleared.leaked if cleared else None,
            uncompared=cleared.unknown if cleared else 0,
            without_leaks=_score_without_leaks(answers, cleared),
            person=person_on(run.workspace, settings.labels, not_copied if has_both_figures else answers),
            seen=held_out.seen,
            skipped=len(held_out.memes) - len(scored) if settings.model else 0,
            embedding=predicted.embedded,
            warnings=_data_warnings(inputs, scored) + too_many_values(answers, values) + predicted.notes,
        )
        if settings.name:
            keep_as_experiment(run, settings, inputs, answers, held_out.splits, overlap, values, asked)
        return run.finish(evaluation)


@dataclass(frozen=True)
class _Predicted:
    held_out: HeldOut
    table: pd.DataFrame
    """A `meme_id` and the probabilities of the labels' classes, sorted by id."""
    embedded: EmbedSummary
    notes: list[str]


def _by_model(run: Run, settings: EvaluateSettings, name: str, inputs: Inputs) -> _Predicted:
    model = open_model(run.workspace, name, settings.trust)
    if settings.name:
        raise InputError("--name goes with --answers or a question. The command cv makes experiments of recipes.")
    class_matrix = match_classes(model.card.classes, inputs.labels.classes, settings.map)
    held_out = _hold_out(
        run.workspace, settings, inputs.memes, lambda memes, _: exposure_of(run.workspace, name, model.card, memes)
    )
    predictions, embedded = apply_model(run, name, model, held_out.memes.select(["meme_id", "group"]))
    table = predictions[["meme_id"]].assign(**as_columns(probabilities_in(predictions) @ class_matrix))
    return _Predicted(held_out, table, embedded, model_warnings(run.workspace, name, model))


def _by_question(run: Run, settings: EvaluateSettings, asked: Embedding, inputs: Inputs) -> _Predicted:
    """Its model learnt from no split, but is scored on the same memes as those that did, so that figures compare."""
    class_matrix = match_classes(classes_of(asked), inputs.labels.classes, settings.map)
    held_out = _hold_out(run.workspace, settings, inputs.memes, assumed_exposure)
    memes = held_out.memes.select(["meme_id", "group"])
    embedded = embed_for(run, Recipe.parse(asked.name, {asked.name: asked}), memes)
    predictions = collect_answers(run, asked.name, memes)
    table = predictions[["meme_id"]].assign(**as_columns(probabilities_in(predictions) @ class_matrix))
    note = f"These are the answers of {asked.whose_answers}. What it learnt from cannot be checked."
    return _Predicted(held_out, table, embedded, [note])


def _from_file(workspace: Workspace, settings: EvaluateSettings, inputs: Inputs) -> _Predicted:
    held_out = _hold_out(workspace, settings, inputs.memes, assumed_exposure)
    file = read_answers(workspace, settings, inputs.labels.classes, held_out)
    notes = [
        file.note,
        f"They are kept as the experiment {settings.name!r}. What their model learnt from cannot be checked.",
    ]
    return _Predicted(held_out, file.predictions, EmbedSummary.of({}), notes)


def _hold_out(
    workspace: Workspace,
    settings: EvaluateSettings,
    memes: pa.Table,
    exposure: Callable[[pa.Table, list[str]], Exposure],
) -> HeldOut:
    splits = splits_meant(read_labels(workspace, settings.labels), settings.split) if settings.split else []
    splits = splits or with_role(memes, "test") or with_role(memes, "validation") or split_names(memes)
    memes = with_copies(Corpus(workspace), memes)
    held_out = hold_out(memes, exposure(memes, splits), settings.labels, splits)
    # Copies of each other are not independent, so intervals must draw them together.
    return replace(held_out, memes=with_copies_grouped(held_out.memes))


def _memes_with_predictions(memes: pa.Table, predictions: pd.DataFrame) -> pa.Table:
    scored = memes.filter(pc.is_in(memes["meme_id"], pa.array(predictions["meme_id"], pa.string())))
    if scored["label"].null_count == len(scored):
        raise InputError(f"None of these {len(memes):,} memes can be embedded. rejected/ in the workspace says why.")
    return scored


def _answers(memes: pa.Table, predictions: pd.DataFrame) -> pd.DataFrame:
    """Returns each meme's label beside its probabilities."""
    labels: pd.DataFrame = memes.select(["meme_id", "group", "label", "score", HAS_COPY]).to_pandas()
    return labels.merge(predictions, on="meme_id")


def _data_warnings(inputs: Inputs, scored: pa.Table) -> list[str]:
    warnings = []
    generated = len(scored) - scored[GENERATED].null_count
    if generated:
        warnings.append(f"{generated:,} of these memes were GENERATED by a language model.")
    if inputs.simulated:
        warnings.append("These labels come from SIMULATED annotators.")
    return warnings


def _score_by_value(answers: pd.DataFrame, values: "pd.Series[str] | None") -> dict[str, Scores]:
    if values is None:
        return {}
    return {value: score_answers(rows) for value, rows in rows_by_value(answers, values).items()}


def _score_without_leaks(answers: pd.DataFrame, cleared: Cleared | None) -> Scores | None:
    """Returns None unless `leakage` has cleared some of the memes, and not all."""
    if cleared is None or not cleared.ids or not (cleared.leaked or cleared.unknown):
        return None
    return score_answers(answers[answers["meme_id"].isin(cleared.ids)])
