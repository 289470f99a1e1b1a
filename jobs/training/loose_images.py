"""The part of predict that scores a folder of finished memes. They pass through a workspace that is then deleted."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory

import pandas as pd

from ...cluster.connection import Cluster
from ...corpus.meme_files import MemeFiles
from ...corpus.memes import Corpus
from ...corpus.schema import FILE, captions
from ...corpus.sources.folders import open_folder
from ...corpus.sources.names import image_names
from ...features.blocks import Stored
from ...features.recipes import Recipe
from ...features.store.layout import read_embeddings
from ...features.views import VIEWS
from ...results.models import Model
from ...results.staging import STAGING
from ...storage.errors import InputError
from ...storage.workspace import Workspace, digest
from ..corpus.import_ import import_memes
from ..corpus.settings import ImportSettings
from ..run import Run


def with_weights_of(workspace: Workspace, model: Model) -> Model:
    """Has the model load its encoders from where this workspace does, since their folders may have moved."""
    stored = read_embeddings(workspace)
    encoders = dict(model.card.encoders)
    for name, trained in model.card.encoders.items():
        if name in stored and (stored[name].fingerprint, stored[name].views) == (trained.fingerprint, trained.views):
            encoders[name] = stored[name]
    return replace(model, card=replace(model.card, encoders=encoders))


@contextmanager
def scratch_workspace(run: Run | None, cluster: Cluster, images: str) -> Iterator[Workspace]:
    """Yields a place that the workers can see. For those of a scheduler, that is inside the run's workspace."""
    if run is None or not cluster.has_scheduler:
        with TemporaryDirectory(prefix="memetrics-") as folder:
            yield Workspace(folder)
        return
    name = f"predict-{digest(images)}"
    run.take_turn(name)
    STAGING.delete(run.workspace, name)  # the folder may have other images by now
    yield run.workspace.below(run.staging(name))


def import_images(scratch: Workspace, images: str, model: Model, cluster: Cluster) -> pd.DataFrame:
    """Returns each image's `file`, and its `meme_id` and `caption` unless it cannot be read."""
    folder = open_folder(images)
    names = sorted(image_names(folder.files)) if folder else []
    if not names:
        raise InputError(f"{images} is no folder or archive of images. Check --images.")
    recipe = Recipe.parse(model.card.recipe, model.card.encoders)
    if any(isinstance(block, Stored) and block.needs_blank for block in recipe.blocks) or recipe.has_context:
        raise InputError(
            f"The recipe {model.card.recipe} needs each meme's template, and finished images have none. Train a model "
            "on the picture and the caption, such as --model clip."
        )
    views = [view for embedding in recipe.embeddings.values() for view in embedding.views]
    needs_captions = not all(recipe.pictures) or any(VIEWS[view].text for view in views)
    settings = ImportSettings(source=images, finished=True, read_captions=needs_captions)
    import_memes(scratch, settings, cluster)

    memes = Corpus(scratch).require_memes().read([FILE, "rendered_id", "boxes"])
    id_of = dict(zip(memes[FILE].to_pylist(), memes["meme_id"].to_pylist(), strict=True))
    others = [name for name in names if name not in id_of]  # `import` makes one meme of an image that is there twice
    ids = id_of | dict(zip(others, MemeFiles(memes).ids_by_content([(images, name) for name in others]), strict=True))
    caption_of = dict(zip(memes["meme_id"].to_pylist(), captions(memes["boxes"]).to_pylist(), strict=True))
    files = pd.DataFrame({"file": names, "meme_id": [ids[name] for name in names]}, dtype="str")
    return files.assign(caption=files["meme_id"].map(caption_of))
