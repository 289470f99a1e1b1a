"""What rests on some memes, or on a set, labels or an embedding, in words for the user."""

import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.predictions import models_with_predictions, read_model_predictions
from ..corpus.sets import names_in, read_set
from ..features.recipes import available_blocks
from ..features.store.layout import Embedding
from ..storage.parquet import read_parquet
from ..storage.workspace import Workspace
from .experiments import read_experiments
from .staleness import memes_of, model_cards
from .studies.store import Study, study_names


def dependents_of_memes(workspace: Workspace, ids: pa.Array | pa.ChunkedArray) -> list[str]:
    """Names each thing that has any of these memes, with how many."""
    if not len(ids):
        return []
    labels = names_in(workspace, "labels")
    tables = {"the labels": "labels", "the verdicts": "identifications"}
    members = {
        f"the set {name!r}": read_set(workspace, name) for name in names_in(workspace, "sets") if name not in labels
    }
    for kind, folder in tables.items():
        for name in names_in(workspace, folder):
            members[f"{kind} {name!r}"] = read_parquet(workspace, f"{folder}/{name}.parquet", ["meme_id"])["meme_id"]
    members |= {f"the study {name!r}": pa.array(Study(workspace, name).items) for name in study_names(workspace)}
    members |= {f"the experiment {each.name!r}": memes_of(workspace, each) for each in read_experiments(workspace)}
    members |= {f"the model {name!r}": memes_of(workspace, card) for name, card in model_cards(workspace).items()}
    for model in models_with_predictions(workspace):
        members[f"the predictions of {model!r}"] = read_model_predictions(workspace, model)["meme_id"]
    counts = {name: pc.sum(pc.is_in(ids, own.cast(pa.string()))).as_py() for name, own in members.items()}
    return [f"{name} ({count:,} of them)" for name, count in counts.items() if count]


def dependents_of_set(workspace: Workspace, name: str) -> list[str]:
    experiments = [f"the experiment {each.name!r}" for each in read_experiments(workspace) if each.train_set == name]
    studies = [each for each in study_names(workspace) if Study(workspace, each).plan.design.get("set") == name]
    return [*experiments, *(f"the study {each!r}" for each in studies)]


def dependents_of_labels(workspace: Workspace, name: str) -> list[str]:
    experiments = [f"the experiment {each.name!r}" for each in read_experiments(workspace) if each.labels == name]
    models = [f"the model {model!r}" for model, card in model_cards(workspace).items() if card.labels == name]
    return [*experiments, *models, *dependents_of_set(workspace, name)]


def dependents_of_embedding(workspace: Workspace, embedding: Embedding) -> list[str]:
    blocks = {name for name, block in available_blocks({embedding.name: embedding}).items() if block.embedding}
    experiments = [
        f"the experiment {each.name!r}"
        for each in read_experiments(workspace)
        if blocks.intersection(block.strip() for recipe in each.models for block in recipe.split("+"))
    ]
    models = [f"the model {name!r}" for name, card in model_cards(workspace).items() if embedding.name in card.encoders]
    return [*experiments, *models]
