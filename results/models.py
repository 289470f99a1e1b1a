"""Trained models as they are stored: `model.json`, and weights in safetensors or skops's format."""

import hashlib
import re
import shlex
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter
from safetensors import numpy as safetensors

from ..analysis.learning.heads.network import Network, Predictor
from ..analysis.learning.heads.own import FittedEstimator
from ..corpus.erasure import Eraser
from ..corpus.kind import Input, Kind
from ..corpus.labels import YES_OR_NO
from ..corpus.splits import Division
from ..features.encoders.commits import Commit
from ..features.inputs import inputs_of_labelled_memes
from ..features.predictions import drop_other_predictions
from ..features.store.layout import Embedding
from ..storage.checks import Check, parses
from ..storage.errors import InputError, some_of, suggest
from ..storage.parquet import parquet_bytes
from ..storage.workspace import Workspace, check_name, json_bytes
from .saved_estimators import estimator_bytes, read_estimator, types_to_trust

_CARD = "model.json"
_PROJECTIONS = "projections"  # in place of layer 0, in a network that fuses
_PHRASES = "phrases.table"
_PHRASES_AT = "phrases.start"


@dataclass(frozen=True)
class ModelCard:
    recipe: str
    head: str
    labels: str
    memes: int
    """Those that it learnt from."""
    templates: int
    validation_accuracy: float
    chosen: dict[str, Any]
    encoders: dict[str, Embedding]
    simulated: bool
    """Whether the labels came from simulated annotators."""
    synthetic: bool
    weights: str
    """The file beside this one. It is named by its content, so retraining never mixes two models."""
    commits: dict[str, Commit] = field(default_factory=dict)
    """The hub commit of each encoder that came from there, so that another workspace loads the same."""
    classes: list[str] = field(default_factory=lambda: list(YES_OR_NO))
    splits: Division | None = None
    has_learnt: bool = True
    answers_alike: bool = False
    """Whether it gives one class to all the memes that it learnt from."""
    generated: int = 0
    """How many of its memes a language model wrote."""
    tuned_on: int = 0
    """The further memes that only chose its settings."""
    made_from: list[Input] = field(default_factory=list)
    """Empty if that was not recorded."""

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if not self.has_learnt:
            warnings.append(
                "It may have learnt NOTHING: it tells its validation memes apart no better than chance, or they are "
                "too few to show it. Try another --model or more labels."
            )
        if self.answers_alike:
            warnings.append(
                "It is a CONSTANT model: it gives all its memes the SAME class. --head fusion weighs a rare class more."
            )
        if self.synthetic:
            warnings.append("It learnt from SYNTHETIC memes.")
        if self.generated:
            warnings.append(f"It learnt from {self.generated:,} GENERATED memes.")
        if self.simulated:
            warnings.append("Its labels come from SIMULATED annotators.")
        untrained = [name for name, embedding in self.encoders.items() if embedding.untrained]
        if untrained:
            warnings.append(f"It rests on UNTRAINED weights in {' and '.join(untrained)}.")
        return warnings


@dataclass(frozen=True)
class Model:
    card: ModelCard
    network: Predictor


class Models(Kind):
    name = "model"
    patterns = (
        "models/{name}/model.json",
        "models/{name}/{digest}.safetensors",
        "models/{name}/{digest}.skops",
        "models/{name}/{digest}-seen.parquet",
    )
    remedy = "run memetrics train again, or `memetrics remove --model {name}`"
    renewed_by = "train"
    removed_with = ("model",)

    def erase(self, eraser: Eraser) -> None:
        """A model keeps what it learnt, and hashes of the memes that it saw."""

    def checks(self, workspace: Workspace) -> list[Check]:
        checks = []
        for name in self.names(workspace):
            for key in self._needed(workspace, name):
                is_sound = _has_its_hash if key.endswith((".safetensors", ".skops")) else parses
                checks.append(Check(key, self.remedy.format(name=name), is_sound=is_sound))
        return checks

    def inputs(self, workspace: Workspace, name: str) -> list[Input]:
        card = read_card(_folder(workspace, name))
        if card.made_from:
            return card.made_from
        # Without a record, a model still names what it used.
        return inputs_of_labelled_memes(card.labels) + [Input("encoder", encoder) for encoder in card.encoders]

    def leftovers(self, workspace: Workspace) -> list[str]:
        """Returns what models have left behind when they were trained again."""
        leftovers: list[str] = []
        for name in model_names(workspace):
            leftovers += set(self.keys(workspace, name)).difference(self._needed(workspace, name))
        return leftovers

    def _needed(self, workspace: Workspace, name: str) -> list[str]:
        """Returns the keys that a model needs, stored or not. If its card cannot be read, it may need any."""
        keys = self.keys(workspace, name)
        with suppress(InputError, FileNotFoundError):
            card = read_card(_folder(workspace, name))
            keys = [f"models/{name}/{card.weights}", *(key for key in keys if key.endswith(seen_key(card)))]
        return sorted({*keys, self.key(name)})


MODELS = Models()


def _folder(workspace: Workspace, name: str) -> Workspace:
    return workspace.below(f"models/{name}")


def _has_its_hash(workspace: Workspace, key: str) -> bool:
    return key.endswith(weights_name(workspace.read(key)))


def weights_bytes(network: Predictor) -> bytes:
    if isinstance(network, FittedEstimator):
        return estimator_bytes(network)
    assert isinstance(network, Network)
    tensors = {
        f"{_PROJECTIONS if network.fuses and not place else place}.{name}": np.ascontiguousarray(values)
        for place, layer in enumerate(network.layers)
        for name, values in zip(("weight", "bias"), layer, strict=True)
    }
    if network.phrases:
        tensors |= {_PHRASES_AT: np.array([network.phrases[0]]), _PHRASES: network.phrases[1].astype(np.float32)}
    return safetensors.save(tensors)


def save_model(workspace: Workspace, name: str, card: ModelCard, weights: bytes, seen: pa.Table) -> str:
    """Stores a model in place of any of that name, and returns the address of its folder.

    `seen` is the record of the memes that it learnt from or was tuned on.
    """
    folder = _folder(workspace, name)
    folder.write(card.weights, weights)
    folder.write(seen_key(card), parquet_bytes(seen))
    drop_other_predictions(workspace, name, card.weights, card.made_from)
    folder.write(_CARD, json_bytes(asdict(card)))
    return folder.url


def model_names(workspace: Workspace) -> list[str]:
    return [name for name in workspace.folders("models") if workspace.exists(MODELS.key(name))]


def model_folder(workspace: Workspace, model: str) -> Workspace:
    """Returns the folder of a model in this workspace by its name, or of any other by its address."""
    folder = Workspace(model, workspace.storage_options) if "/" in model else _folder(workspace, model)
    if not folder.exists(_CARD):
        raise InputError(
            f"There is no model {model!r}. {suggest(model, model_names(workspace))} "
            "`memetrics train --labels LABELS --name NAME` makes one."
        )
    return folder


def read_card(folder: Workspace) -> ModelCard:
    try:
        card = TypeAdapter(ModelCard).validate_json(folder.read(_CARD))
        # These become paths in the workspace, and the file may be a stranger's.
        for embedding in card.encoders.values():
            for name in (embedding.name, *embedding.views):
                check_name(name)
    except ValueError:
        raise _damaged(folder) from None
    return card


def _damaged(folder: Workspace) -> InputError:
    return InputError(f"The model in {folder.url} is damaged or incomplete. Copy it again, or train it again.")


def read_model(folder: Workspace, trusted: Collection[str] = ()) -> Model:
    """Returns the model, unless opening it would run a class or a function that is not among the `trusted`."""
    card = read_card(folder)
    data = b"" if "/" in card.weights else folder.read_if_present(card.weights) or b""
    if weights_name(data) != card.weights:
        raise _damaged(folder)
    return Model(card, _estimator_in(folder, data, trusted) if card.weights.endswith(".skops") else _network_in(data))


def trust_options(weights: bytes) -> str:
    """Returns the options that let a model with these weights open. Most need none."""
    names = types_to_trust(weights) if weights_name(weights).endswith(".skops") else []
    return shlex.join(word for name in names for word in ("--trust", name))


def _estimator_in(folder: Workspace, data: bytes, trusted: Collection[str]) -> FittedEstimator:
    try:
        untrusted = [name for name in types_to_trust(data) if name not in trusted]
    except Exception:  # skops has no one error for a file that it cannot read
        raise _damaged(folder) from None
    if not all(re.fullmatch(r"[\w.<>]+", name) for name in untrusted):
        raise _damaged(folder)
    if untrusted:
        raise InputError(
            f"Opening the model in {folder.url} would run code that it names: {some_of(untrusted, 12)}. "
            f"If you made it, or trust whoever did, add: {trust_options(data)}"
        )
    try:
        return read_estimator(data, trusted)
    except Exception as error:  # any from the user's code
        raise InputError(
            f"The model in {folder.url} does not open. {type(error).__name__}: {error}. It needs the packages that it "
            "was trained with, and its own file in the current folder or beside the job file."
        ) from error


def _network_in(data: bytes) -> Network:
    tensors = safetensors.load(data)
    phrases = (int(tensors.pop(_PHRASES_AT)[0]), tensors.pop(_PHRASES)) if _PHRASES in tensors else None
    fuses = f"{_PROJECTIONS}.weight" in tensors
    names = [_PROJECTIONS if fuses else 0, *range(1, len(tensors) // 2)]
    return Network([(tensors[f"{name}.weight"], tensors[f"{name}.bias"]) for name in names], fuses, phrases)


def seen_key(card: ModelCard) -> str:
    return f"{PurePosixPath(card.weights).stem}-seen.parquet"


def weights_name(weights: bytes) -> str:
    is_archive = weights.startswith(b"PK\x03\x04")  # safetensors would need a header of 64 MB to start so
    return f"{hashlib.sha256(weights).hexdigest()[:16]}.{'skops' if is_archive else 'safetensors'}"
