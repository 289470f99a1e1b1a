"""Loads what cv, train and evaluate work on: the labels, their memes, the sets, the head and the recipes."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.heads.fitting import Head
from ...corpus.copies import with_copies
from ...corpus.filters.rules import Captions, lacks_upper_or_lower
from ...corpus.kind import Input, Scope
from ...corpus.labels import LABEL_TABLES, are_simulated, class_names, labelled_memes, read_labels
from ...corpus.memes import Corpus, without
from ...corpus.schema import GENERATED
from ...corpus.sets import read_set
from ...corpus.splits import Division, in_splits, split_names, with_role
from ...features.cache import Cache
from ...features.inputs import Present, inputs_of_labelled_memes, inputs_of_recipes, scope_of_memes
from ...features.recipes import Recipe, default_embeddings
from ...features.store.layout import Embedding, read_questions
from ...results.searches import candidates_of
from ...results.training import defaults
from ...results.training.by_value import COLUMN, read_values, regrouped
from ...results.training.plan import Labels
from ...results.training.splits import LeftOut, memes_to_test, memes_to_train
from ...storage.errors import InputError, some_of
from ...storage.workspace import Workspace
from .head_settings import AUTO
from .settings import CrossValidationSettings, EvaluateSettings, FitSettings, TrainSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    labels: Labels
    simulated: bool
    """Whether the labels come from simulated annotators."""
    memes: pa.Table
    """Sorted by id, with their labels and `group`."""
    made_from: list[Input]
    """With the digests that they had before they were read."""


@dataclass(frozen=True)
class FitInputs(Inputs):
    head: Head
    candidates: list[Head]
    """The head with each combination of the settings to try."""
    tune_by: str
    recipes: dict[str, Recipe]
    """By their text."""
    left_out: LeftOut
    """How many labelled memes are not among `memes`, by reason."""


def _load(cache: Cache, labels: str, set_name: str | None, needed: list[Input]) -> Inputs:
    """Returns the memes of the set that have a class or a score. All three commands start from this."""
    workspace = cache.workspace
    return Inputs(
        made_from=Present(cache, {"column": COLUMN}).record(needed),
        labels=Labels(labels, class_names(workspace, labels)),
        simulated=are_simulated(workspace, labels),
        memes=labelled_memes(workspace, labels, set_name, unclassified=True),
    )


def load_for_cv(workspace: Workspace, settings: CrossValidationSettings) -> FitInputs:
    cache = Cache(workspace)
    needed = inputs_of_labelled_memes(settings.labels, settings.set)
    for name in filter(None, [settings.train_set, settings.test_set]):
        needed.append(Input("set", name, Scope(LABEL_TABLES.key(settings.labels), name)))
    values = {}
    for column in filter(None, [settings.group_by, settings.by]):
        values[column] = read_values(workspace, column, settings.labels)  # an unknown column is refused before any fit
        needed.append(Input("column", column, Scope(LABEL_TABLES.key(settings.labels), settings.set)))
    inputs = _load_for_fitting(cache, settings, needed, defaults.head_to_test)
    memes, left_out = memes_to_test(
        inputs.memes, settings.labels, split=settings.split, inside_train=settings.inside_train
    )
    memes = _with_sides(workspace, memes, settings)
    texts = settings.models
    if "models" not in settings.model_fields_set and defaults.are_finished(cache, memes):
        texts = (defaults.recipe_for_finished(cache, memes),)
    memes = with_copies(cache.corpus, memes)
    if settings.group_by:
        memes = regrouped(memes, values[settings.group_by], settings.group_by)
    follows_splits = Division.for_testing(memes) is not None
    is_papers = defaults.is_paper_protocol(inputs.head.name, len(inputs.labels.classes), follows_splits=follows_splits)
    inputs = replace(
        inputs,
        memes=memes,
        candidates=[replace(head, tunes_by_accuracy=is_papers) for head in inputs.candidates],
        recipes=_parse_recipes(texts, cache.embeddings, inputs),
        left_out=inputs.left_out | left_out,
    )
    if settings.drop_missing:
        return keep_embedded(workspace, inputs)
    return _with_recipes_recorded(cache, inputs, lack_vectors=False)


def _with_sides(workspace: Workspace, memes: pa.Table, settings: CrossValidationSettings) -> pa.Table:
    """Flags the memes that a fit may learn from, and those to score. One that can do neither needs no vector."""
    for column, name in [("teaches", settings.train_set), ("scored", settings.test_set)]:
        if name:
            memes = memes.append_column(column, pc.is_in(memes["meme_id"], read_set(workspace, name)))
    if settings.train_set and settings.test_set and len(split_names(memes)) < 2:
        return memes.filter(pc.field("teaches") | pc.field("scored"))
    return memes


def load_for_train(workspace: Workspace, settings: TrainSettings) -> FitInputs:
    """Its recipe may name encoders that have yet to be run."""
    cache = Cache(workspace)
    test_splits = with_role(read_labels(workspace, settings.labels), "test")
    needed = inputs_of_labelled_memes(settings.labels, settings.set, unused_splits=test_splits)
    inputs = _load_for_fitting(cache, settings, needed, defaults.head_to_train)
    memes, left_out = memes_to_train(inputs.memes, settings.labels, inputs.head.kind)
    text = settings.model
    if "model" not in settings.model_fields_set and defaults.are_finished(cache, memes):
        text = defaults.recipe_for_finished(cache, memes)
    recipes = _parse_recipes([text], default_embeddings() | cache.embeddings, inputs)
    memes = with_copies(cache.corpus, memes)
    return replace(inputs, memes=memes, recipes=recipes, left_out=inputs.left_out | left_out)


def load_for_evaluate(workspace: Workspace, settings: EvaluateSettings) -> Inputs:
    """Returns the memes of every split."""
    needed = inputs_of_labelled_memes(settings.labels, settings.set) if settings.name else []
    if settings.name and settings.model in read_questions(workspace):
        needed.append(Input("encoder", settings.model))
    inputs = _load(Cache(workspace), settings.labels, settings.set, needed)
    memes = inputs.memes
    if memes["score"].null_count or len(inputs.labels.classes) > 2:  # there is no order to test
        memes = memes.filter(pc.is_valid(memes["label"]))
    return replace(inputs, memes=memes)


def keep_embedded(workspace: Workspace, inputs: FitInputs) -> FitInputs:
    """Leaves out the memes that lack a vector of any recipe. The recipes then name the cache's own embeddings."""
    cache = Cache(workspace)
    recipes = _parse_recipes(list(inputs.recipes), cache.embeddings, inputs)
    memes = inputs.memes
    is_embedded = np.all([recipe.covers(cache, memes["meme_id"]) for recipe in recipes.values()], axis=0)
    lost = [name for name in split_names(memes) if not is_embedded[in_splits(memes, [name])].any()]
    if lost:
        raise InputError(
            f"No meme of the split {some_of(lost)} has the recipe's vectors. Embed them, or choose another --model."
        )
    if not is_embedded.all():  # filtering copies the table
        memes = memes.filter(is_embedded)
    left_out = inputs.left_out | {"without a vector": int((~is_embedded).sum())}
    inputs = replace(inputs, memes=memes, recipes=recipes, left_out=left_out)
    return _with_recipes_recorded(cache, inputs, lack_vectors=not is_embedded.all())


def _with_recipes_recorded(cache: Cache, inputs: FitInputs, *, lack_vectors: bool) -> FitInputs:
    scope = scope_of_memes(inputs.made_from)
    assert scope is not None
    needed = inputs_of_recipes(scope, list(inputs.recipes.values()), lack_vectors=lack_vectors)
    return replace(inputs, made_from=inputs.made_from + Present(cache).record(needed))


def _load_for_fitting(
    cache: Cache, settings: FitSettings, needed: list[Input], default_head: Callable[[Cache, pa.Table, int], str]
) -> FitInputs:
    """Returns the head and the memes that it can use, with no recipes yet."""
    loaded = _load(cache, settings.labels, settings.set, needed)
    memes = loaded.memes
    left_out = {}
    generated = len(memes) - memes[GENERATED].null_count
    if generated and not settings.with_generated:
        memes = memes.filter(pc.is_null(memes[GENERATED]))
        left_out["that a language model wrote (--with-generated takes them)"] = generated

    named = settings.head
    if named == AUTO:
        training = with_role(memes, "train")  # held-out labels must not sway the choice
        seen = memes.filter(in_splits(memes, training)) if training else memes
        named = default_head(cache, seen, len(loaded.labels.classes))
    head = settings.as_head(named)
    if not head.kind.on_scores or memes["score"].null_count:  # it learns from classes, so a meme needs one
        memes = memes.filter(pc.is_valid(memes["label"]))
    if not head.kind.on_scores and "weight" in memes.column_names:
        log.warning(
            "The %s head takes no notice of the labels' weights. The heads on scores, such as ranking, do.", head.name
        )

    if settings.require_both:
        lacking = _lacking_a_caption(cache.corpus, memes["meme_id"])
        memes = without(memes, lacking)
        left_out["without both captions"] = len(lacking)
    return FitInputs(
        **vars(replace(loaded, memes=memes)),
        head=head,
        candidates=candidates_of(head, settings.tries),
        tune_by=settings.tune_by,
        recipes={},
        left_out=left_out,
    )


def _lacking_a_caption(corpus: Corpus, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    tables = []
    for batch in corpus.rows_of(ids, ["boxes"]):
        is_lacking = lacks_upper_or_lower.drops(Captions(batch["boxes"]))
        tables.append(batch.select(["meme_id"]).filter(is_lacking))
    return pa.concat_tables(tables)["meme_id"]


def _parse_recipes(texts: Sequence[str], embeddings: Mapping[str, Embedding], inputs: FitInputs) -> dict[str, Recipe]:
    recipes = {text: Recipe.parse(text, embeddings) for text in texts}
    has_phrases = any(recipe.phrases_part is not None for recipe in recipes.values())
    if has_phrases and not (inputs.head.kind.on_scores and len(inputs.labels.classes) == 2):
        raise InputError("phrases needs --head ranking, top or regression, and scores or two classes. Else use words.")
    return recipes
