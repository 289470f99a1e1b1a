"""train: embed what a recipe lacks, fit one head on all the labels, and keep it under a name."""

from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.worker import timed
from ...corpus.labels import are_simulated
from ...corpus.memes import Corpus
from ...features.cache import Cache
from ...features.encoders.commits import pinned
from ...features.recipes import Recipe, default_embeddings
from ...features.store.layout import read_embeddings
from ...results.models import ModelCard, network_bytes, save_model, weights_name
from ...results.summary import Summary
from ...storage.errors import InputError
from ...storage.parquet import parquet_bytes, read_note, read_parquet
from ...storage.workspace import Workspace, digest
from ..embedding.embed import EmbedSummary, embed_for
from ..run import ClusterLike, Run, WorkspaceLike
from .fitting import design_of, examples_of, features_version, fit_head, gpu_worth, memes_to_learn_from, with_vectors
from .settings import TrainSettings

_FOLDS = 10  # of which the classifiers validate on one


@dataclass(frozen=True)
class TrainSummary(Summary):
    model: str
    folder: str
    recipe: str
    head: str
    memes: int
    validation_accuracy: float
    """On held-out templates, which also settled the head's own settings. `cv` gives an unbiased figure."""
    embedding: EmbedSummary
    left_out: dict[str, int]
    warnings: list[str]

    @property
    def complete(self) -> bool:
        return self.embedding.complete

    def __str__(self) -> str:
        return "\n".join(
            [
                *str(self.embedding).splitlines(),
                f"Trained {self.model!r}: {self.recipe} with the {self.head} head, on {self.memes:,} memes. "
                f"Its validation accuracy is {self.validation_accuracy:.1%}; `memetrics cv` tests it properly.",
                *(f"Left out {count:,} memes {reason}." for reason, count in self.left_out.items() if count),
                *self.warnings,
                f"It is in {self.folder}",
            ]
        )


def train(workspace: WorkspaceLike, settings: TrainSettings, cluster: ClusterLike = None) -> TrainSummary:
    """Saves a model, in place of any of the same name. Memes that cannot be embedded are left out, and counted.

    >>> train("my-memes", TrainSettings(labels="humor", name="judge", model="plain+minilm"), cluster).memes
    24
    """
    with Run("train", workspace, settings, cluster) as run:
        run.take_turn(f"train-{settings.name}")
        memes, left_out = memes_to_learn_from(run.workspace, settings)
        if (folds := min(_FOLDS, _templates_in(memes))) < 2:
            raise InputError(
                f"A model needs labels on two templates at least, to check itself. Label more as {settings.labels!r}."
            )
        design_of(memes, settings, folds)  # refuses unusable labels before any embedding
        recipe = Recipe.parse(settings.model, default_embeddings() | read_embeddings(run.workspace))
        embedded = embed_for(run, recipe, memes.select(["meme_id", "group"]))
        memes, dropped = with_vectors(Cache(run.workspace), memes, [recipe])

        design = design_of(memes, settings, max(2, min(folds, _templates_in(memes))))
        card, weights = _make_model(run, settings, design)
        summary = TrainSummary(
            model=settings.name,
            folder=save_model(run.workspace, settings.name, card, weights),
            recipe=card.recipe,
            head=card.head,
            memes=card.memes,
            validation_accuracy=card.validation_accuracy,
            embedding=embedded,
            left_out=left_out | dropped,
            warnings=card.warnings,
        )
        return run.finish(summary)


def _templates_in(memes: pa.Table) -> int:
    return int(pc.count_distinct(memes["group"].filter(pc.is_valid(memes["label"]))).as_py())


def _make_model(run: Run, settings: TrainSettings, design: pa.Table) -> tuple[ModelCard, bytes]:
    """Has a worker fit the head, unless one did for a run that was cut short. Returns its card and its weights."""
    workspace, corpus = run.workspace, Corpus(run.workspace)
    recipe = Recipe.parse(settings.model, read_embeddings(workspace))
    features = features_version(workspace, settings.model, recipe)
    staging = run.staging(f"train-{settings.name}")
    key = f"{staging}/{digest(settings.model_dump(), design.to_pydict(), features, corpus.files)}.parquet"
    workspace.write(design_key := f"{key}.design", parquet_bytes(design))
    worth = gpu_worth(settings, len(design), fits=1)
    fit = partial(_fit, workspace, settings, worth > 0)
    run.stored_stage("train", fit, {key: design_key}, runner=run.runner(gpu_worth=worth))

    weights, memes = read_parquet(workspace, key)["weights"][0].as_py(), corpus.read(["synthetic"])
    commits = {name: pinned(workspace, each.spec).commit for name, each in recipe.embeddings.items()}
    card = ModelCard(
        recipe=settings.model,
        head=settings.head,
        labels=settings.labels,
        memes=len(design),
        templates=_templates_in(design),
        encoders=recipe.embeddings,
        simulated=are_simulated(workspace, settings.labels),
        synthetic=bool(pc.any(memes["synthetic"].filter(pc.is_in(memes["meme_id"], design["meme_id"]))).as_py()),
        weights=weights_name(weights),
        commits={name: commit for name, commit in commits.items() if commit},
        **read_note(workspace, key),
    )
    return card, weights


@timed("computing")
def _fit(workspace: Workspace, settings: TrainSettings, may_use_gpu: bool, design_key: str) -> bytes:
    design, cache = read_parquet(workspace, design_key), Cache(workspace)
    data, widths = examples_of(design, cache, Recipe.parse(settings.model, cache.embeddings))
    fit = fit_head(settings, 0, data, design["fold"].to_numpy() == 0, widths, may_use_gpu)
    outcome = {"validation_accuracy": fit.validation_accuracy, "chosen": fit.chosen}
    return parquet_bytes(pa.table({"weights": [network_bytes(fit.network)]}), outcome)
