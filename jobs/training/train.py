"""train: embed what a recipe lacks, fit one head on all but a test split, and keep it under a name."""

from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from ...corpus.memes import Corpus
from ...corpus.schema import GENERATED
from ...features.encoders.commits import pinned
from ...features.store.layout import read_questions
from ...results.fits import PlannedFit, features_version, read_final_fit
from ...results.models import ModelCard, save_model, trust_options, weights_name
from ...results.searches import Search
from ...results.seen_memes import record_of
from ...results.summary import Summary
from ...results.training.plan import FoldPlan, plan_folds
from ...storage.errors import InputError
from ...storage.parquet import table_digest
from ...storage.workspace import Workspace, digest
from ..embedding.embed import EmbedSummary, embed_for
from ..run import ClusterLike, Run, WorkspaceLike
from .fitting.stage import FitStage, Searched
from .inputs import FitInputs, keep_embedded, load_for_train
from .settings import TrainSettings


@dataclass(frozen=True)
class TrainSummary(Summary):
    model: str
    folder: str
    recipe: str
    head: str
    memes: int
    """Those that it learnt from."""
    tuned_on: int
    """The further memes that only chose its settings. A head on scores has none, as it makes folds of the others."""
    validation_accuracy: float
    """On the memes that chose its settings, so it is no test. `cv` gives an unbiased figure."""
    majority: float
    """The largest class's share of those memes: the accuracy of always answering it."""
    embedding: EmbedSummary
    left_out: dict[str, int]
    warnings: list[str]
    chosen: dict[str, Any]
    """The settings that were tried and did best, and those that the head chose for itself."""
    search: Search | None
    trust: str
    """The options that the commands which use the model need, since opening it runs that code."""

    @property
    def complete(self) -> bool:
        return self.embedding.complete

    def __str__(self) -> str:
        tuning = f"the further {self.tuned_on:,} that tuned it" if self.tuned_on else "the inner folds that tuned it"
        return "\n".join(
            [
                *str(self.embedding).splitlines(),
                f"Trained {self.model!r}: {self.recipe} with the {self.head} head, on {self.memes:,} memes. On "
                f"{tuning}, its validation accuracy is {self.validation_accuracy:.1%}, and the largest class is "
                f"{self.majority:.1%}. That is no test; the cv command makes one.",
                *(f"Left out {count:,} memes {reason}." for reason, count in self.left_out.items() if count),
                *([str(self.search)] if self.search else []),
                *self.warnings,
                f"It is in {self.folder}",
                *([f"To use it, allow the code that it names: {self.trust}"] if self.trust else []),
            ]
        )


def train(workspace: WorkspaceLike, settings: TrainSettings, cluster: ClusterLike = None) -> TrainSummary:
    """Saves a model, in place of any of the same name. Memes that cannot be embedded are left out, and counted.

    >>> train("my-memes", TrainSettings(labels="humor", name="judge", model="plain+minilm"), cluster).memes
    24
    """
    with Run("train", workspace, settings, cluster) as run:
        run.take_turn(f"train-{settings.name}")
        if settings.name in read_questions(run.workspace):
            raise InputError(f"{settings.name!r} is a question, whose answers have that name. Choose another --name.")
        inputs = load_for_train(run.workspace, settings)
        plan_folds(inputs.memes, inputs.labels, inputs.head.kind, folds=None)  # refuses bad labels before any embedding
        [recipe] = inputs.recipes.values()
        embedded = embed_for(run, recipe, inputs.memes.select(["meme_id", "group"]))
        inputs = keep_embedded(run.workspace, inputs)

        plan = plan_folds(inputs.memes, inputs.labels, inputs.head.kind, folds=None)
        searched = _fit(run, settings.name, inputs, plan)
        [fit] = searched.winners
        weights, outcome = read_final_fit(run.workspace, fit)
        outcome["chosen"] |= searched.chosen(fit.recipe)
        card, folder = _store_model(run.workspace, settings.name, inputs, plan, fit, weights, outcome)
        summary = TrainSummary(
            model=settings.name,
            folder=folder,
            recipe=card.recipe,
            head=card.head,
            memes=card.memes,
            tuned_on=card.tuned_on,
            validation_accuracy=card.validation_accuracy,
            majority=_largest_class_in_validation(plan, fit),
            embedding=embedded,
            left_out=inputs.left_out | plan.left_out,
            warnings=card.warnings,
            chosen=card.chosen,
            search=searched.searches.get(fit.recipe),
            trust=trust_options(weights),
        )
        return run.finish(summary)


def _fit(run: Run, name: str, inputs: FitInputs, plan: FoldPlan) -> Searched:
    """Has the workers make the plan's one fit with each candidate, unless they did for a run that was cut short."""
    [(text, recipe)] = inputs.recipes.items()
    [fold] = plan.folds
    features = features_version(run.workspace, text, recipe)
    staging = run.staging(f"train-{name}")
    memes = f"{staging}/{table_digest(plan.memes, fold.tuning, Corpus(run.workspace).stamp)}"
    fits = []
    for head in inputs.candidates:
        folder = f"{memes}-{digest(head.identity(len(inputs.labels.classes)), features)}"
        fits.append(PlannedFit(folder, text, head, fold, features=digest(features)))
    stage = FitStage(run, inputs, plan, f"{memes}/memes.parquet", staging)
    searched = stage.search(fits)
    stage.make("train", searched.winners)
    return searched


def _store_model(
    workspace: Workspace,
    name: str,
    inputs: FitInputs,
    plan: FoldPlan,
    fit: PlannedFit,
    weights: bytes,
    outcome: dict[str, Any],
) -> tuple[ModelCard, str]:
    """Returns the model's card, and the address of its folder."""
    encoders = inputs.recipes[fit.recipe].embeddings
    commits = {encoder: pinned(workspace, embedding.spec).commit for encoder, embedding in encoders.items()}
    corpus = Corpus(workspace)
    every_meme = corpus.read(["synthetic"])
    synthetic_ids = every_meme["meme_id"].filter(every_meme["synthetic"])
    ids = plan.memes["meme_id"]
    tuned_on = 0 if fit.head.kind.on_scores else int((plan.memes["fold"].to_numpy() == fit.fold.tuning).sum())
    seen = inputs.memes.filter(pc.is_in(inputs.memes["meme_id"], ids))  # with their own groups
    card = ModelCard(
        recipe=fit.recipe,
        head=fit.head.name,
        labels=inputs.labels.name,
        memes=len(ids) - tuned_on,
        tuned_on=tuned_on,
        templates=len(seen["group"].filter(seen["label"].is_valid()).unique()),
        encoders=encoders,
        simulated=inputs.simulated,
        synthetic=bool(pc.any(pc.is_in(ids, synthetic_ids)).as_py()),
        weights=weights_name(weights),
        commits={encoder: commit for encoder, commit in commits.items() if commit},
        classes=inputs.labels.classes,
        splits=plan.splits,
        made_from=inputs.made_from,
        generated=len(inputs.memes) - inputs.memes[GENERATED].null_count,
        **outcome,
    )
    return card, save_model(workspace, name, card, weights, record_of(corpus, seen))


def _largest_class_in_validation(plan: FoldPlan, fit: PlannedFit) -> float:
    labels = plan.memes["label"]
    if not fit.head.kind.on_scores:  # a head on scores is validated on all its memes, through its inner folds
        labels = labels.filter(pc.equal(plan.memes["fold"], fit.fold.tuning))
    return float(labels.to_pandas().value_counts(normalize=True).max())
