"""Train: embed what a recipe lacks, fit one head on all the labels, and keep it under a name."""

from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.labels import are_simulated
from ...corpus.memes import Corpus
from ...features.cache import Cache
from ...features.encoders.commits import pinned
from ...features.recipes import Recipe, default_embeddings
from ...features.store.layout import read_embeddings
from ...results.models import MODELS, ModelCard, save_card, save_weights
from ...storage.errors import InputError
from ...storage.lease import lease
from ...storage.parquet import parquet_bytes, read_parquet
from ...storage.workspace import Workspace
from ..embedding.embed import EmbedSummary, embed_for
from ..run import ClusterLike, Run, Summary, WorkspaceLike
from ..settings import TrainSettings
from .fitting import design_of, examples_of, fit_head, gpu_worth, memes_to_learn_from, with_vectors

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
    """Saves a model, in place of any of the same name. Memes that cannot be embedded are left out, and counted."""
    with Run("train", workspace, settings, cluster) as run, lease(run.workspace, f"train-{settings.name}"):
        memes, left_out = memes_to_learn_from(run.workspace, settings)
        if (folds := min(_FOLDS, _templates_in(memes))) < 2:
            raise InputError(
                f"A model needs labels on two templates at least, to check itself. Label more as {settings.labels!r}."
            )
        design_of(memes, settings, folds)  # refuses unusable labels before any embedding
        recipe = Recipe.parse(settings.model, default_embeddings() | read_embeddings(run.workspace))
        embedding = embed_for(run, recipe, memes.select(["meme_id", "group"]))
        memes, dropped = with_vectors(Cache(run.workspace), memes, [recipe])

        key = f"staging/train-{settings.name}.parquet"
        run.workspace.write(key, parquet_bytes(design_of(memes, settings, max(2, min(folds, _templates_in(memes))))))
        worth = gpu_worth(settings, len(memes), fits=1)
        card = run.runner(gpu_worth=worth).call(partial(_fit_and_save, run.workspace, settings, worth > 0), key)
        run.workspace.delete(key)
        summary = TrainSummary(
            model=settings.name,
            folder=run.workspace.url_of(f"{MODELS}/{settings.name}"),
            recipe=card.recipe,
            head=card.head,
            memes=card.memes,
            validation_accuracy=card.validation_accuracy,
            embedding=embedding,
            left_out=left_out | dropped,
            warnings=card.warnings,
        )
        return run.finish(summary)


def _templates_in(memes: pa.Table) -> int:
    return int(pc.count_distinct(memes["group"].filter(pc.is_valid(memes["label"]))).as_py())


def _fit_and_save(workspace: Workspace, settings: TrainSettings, may_use_gpu: bool, design_key: str) -> ModelCard:
    design, cache = read_parquet(workspace, design_key), Cache(workspace)
    recipe = Recipe.parse(settings.model, cache.embeddings)
    data, widths = examples_of(design, cache, recipe)
    fit = fit_head(settings, 0, data, design["fold"].to_numpy() == 0, widths, may_use_gpu)
    corpus, folder = Corpus(workspace).read(["synthetic"]), workspace.below(f"{MODELS}/{settings.name}")
    card = ModelCard(
        recipe=settings.model,
        head=settings.head,
        labels=settings.labels,
        memes=len(design),
        templates=_templates_in(design),
        validation_accuracy=fit.validation_accuracy,
        chosen=fit.chosen,
        encoders=recipe.embeddings,
        simulated=are_simulated(workspace, settings.labels),
        synthetic=bool(pc.any(corpus["synthetic"].filter(pc.is_in(corpus["meme_id"], design["meme_id"]))).as_py()),
        weights=save_weights(folder, fit.network),
        commits={
            name: commit for name, each in recipe.embeddings.items() if (commit := pinned(workspace, each.spec).commit)
        },
    )
    save_card(folder, card)
    return card
