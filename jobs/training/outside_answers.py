"""The part of evaluate that takes predictions made elsewhere, and keeps them as an experiment."""

import posixpath

import numpy as np
import pandas as pd
import pyarrow as pa

from ...analysis.learning.folds import shuffle_within
from ...analysis.learning.results import score_recipes
from ...corpus.copies import has_copy_in
from ...corpus.memes import Corpus
from ...corpus.splits import Division, in_splits, split_names, with_role
from ...features.store.layout import Embedding
from ...results.experiment_summary import Experiment
from ...results.experiments import has_copy, store_experiment
from ...results.seen_memes import Exposure
from ...results.training.answer_files import AnswerFile, read_answer_file
from ...results.training.by_value import recipes_by_value
from ...results.training.held_out import HeldOut
from ...results.training.overlap import Overlap
from ...storage.errors import InputError, some_of
from ...storage.tables import Dialect
from ...storage.workspace import Workspace
from ..run import Run
from .inputs import Inputs
from .settings import EvaluateSettings


def assumed_exposure(memes: pa.Table, scored: list[str]) -> Exposure:
    """Takes the model to have seen the labels' training split, and the validation split unless that is scored."""
    if not split_names(memes):
        return Exposure(*np.zeros((2, len(memes)), bool))
    is_seen = in_splits(memes, with_role(memes, "train") + with_role(memes, "validation")) & ~in_splits(memes, scored)
    return Exposure(is_seen, has_copy_in(memes, is_seen))


def read_answers(workspace: Workspace, settings: EvaluateSettings, classes: list[str], held_out: HeldOut) -> AnswerFile:
    """Returns the file's predictions for the memes that are scored. It must have one for each that has a class."""
    file = read_answer_file(
        Corpus(workspace),
        str(settings.answers),
        classes,
        chosen=settings.columns,
        renaming=settings.map,
        id_prefix=settings.id_prefix,
        dialect=Dialect(settings.encoding, settings.decimal),
    )
    memes = held_out.memes.select(["meme_id", "label"]).to_pandas()
    needed = memes["meme_id"][memes["label"].notna()]
    missing = needed[~needed.isin(file.predictions["meme_id"])].tolist()
    if missing:
        where = f" of {some_of(held_out.splits)}" if held_out.splits else ""
        raise InputError(
            f"{settings.answers} has no answer for {len(missing):,} of the {len(needed):,} labelled memes{where}: "
            f"{some_of(missing)}. Add them, or say what to score with --split or --set."
        )
    return AnswerFile(file.predictions[file.predictions["meme_id"].isin(needed)], file.note)


def keep_as_experiment(
    run: Run,
    settings: EvaluateSettings,
    inputs: Inputs,
    answers: pd.DataFrame,
    splits: list[str],
    overlap: Overlap | None,
    values: "pd.Series[str] | None",
    asked: Embedding | None,
) -> Experiment:
    """Its baseline is the same answers against shuffled labels, as the model cannot be fitted again."""
    name = str(settings.name)
    real = answers.astype({"label": int, "group": str}).assign(recipe=name, seed=0, fold=0, shuffled=False)
    shuffled = real.assign(label=real["label"].to_numpy()[shuffle_within(np.zeros(len(real), int))], shuffled=True)
    predictions = pd.concat([real, shuffled], ignore_index=True)
    experiment = Experiment(
        **vars(score_recipes(predictions, inputs.labels.classes)),
        name=name,
        labels=settings.labels,
        head="answers",
        answers=asked.name if asked else posixpath.basename(str(settings.answers)),
        asked=asked.whose_answers if asked else None,
        memes=len(real),
        templates=real["group"].nunique(),
        left_out={},
        untrained=[asked.name] if asked and asked.untrained else [],
        fitted=0,
        run=run.id,
        simulated=inputs.simulated,
        classes=inputs.labels.classes,
        splits=Division(with_role(inputs.memes, "train"), [], splits) if splits else None,
        test_set=settings.set,
        by_column=settings.by,
        by=recipes_by_value(predictions[~has_copy(predictions)], values),
        overlap=overlap,
        made_from=inputs.made_from,
    )
    return store_experiment(run.workspace, experiment, predictions)
