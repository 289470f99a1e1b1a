"""What a workspace holds, and what is left to do."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from ..corpus.memes import Corpus
from ..corpus.schema import template_groups
from ..corpus.sets import names_in, read_set
from ..features.store.currency import against_corpus
from ..features.store.index import Index
from ..features.store.layout import ROW, Axis, Embedding, read_embeddings
from ..features.store.ledger import FAILED, PENDING, Ledger
from ..results.experiments import read_experiments
from ..results.models import model_names
from ..results.staleness import outdated, outdated_models
from ..results.studies.store import Progress, Study, study_names
from ..storage.workspace import Workspace
from .removal import removed_things
from .summary import Summary


@dataclass(frozen=True)
class EncoderStatus:
    source: str
    fingerprint: str
    untrained: bool
    embedded: int
    truncated: int
    pending: int
    """Reserved rows that no worker has finished, templates included."""
    failed: int
    command: str


@dataclass(frozen=True)
class Status(Summary):
    workspace: str
    memes: int
    templates: int
    synthetic: int
    sets: dict[str, int]
    labels: list[str]
    studies: dict[str, Progress]
    encoders: dict[str, EncoderStatus]
    experiments: list[str]
    outdated: list[str]
    """The experiments that would come out differently today."""
    why_outdated: dict[str, str]
    models: list[str]
    outdated_models: dict[str, str]
    """For each model that learnt from memes which have changed since, how they have."""
    left: list[str]

    def __str__(self) -> str:
        synthetic = f", {self.synthetic:,} of them SYNTHETIC" if self.synthetic else ""
        lines = [f"{self.workspace}: {self.memes:,} memes on {self.templates:,} templates{synthetic}"]
        lines.append(f"Sets: {', '.join(f'{name} ({size:,})' for name, size in self.sets.items()) or 'none'}")
        lines.append(f"Labels: {', '.join(self.labels) or 'none'}")
        lines += [f"Study {name}: {progress}" for name, progress in self.studies.items()]
        lines.append("Encoders:" if self.encoders else "Encoders: none")
        lines += [
            f"  {name}: {each.embedded:,} of {self.memes:,} memes, {each.pending:,} pending, {each.failed:,} failed, "
            f"{each.truncated:,} truncated; {each.source}{' (UNTRAINED weights)' * each.untrained}"
            for name, each in self.encoders.items()
        ]
        experiments = [f"{name} ({why})" if (why := self.why_outdated.get(name)) else name for name in self.experiments]
        lines.append(f"Experiments: {', '.join(experiments) or 'none'}")
        models = [f"{name} ({why})" if (why := self.outdated_models.get(name)) else name for name in self.models]
        lines.append(f"Models: {', '.join(models) or 'none'}")
        return "\n".join([*lines, *(f"To do: {task}" for task in self.left)])


def take_inventory(workspace: Workspace) -> Status:
    """Counts the workspace's memes, sets, labels, vectors and experiments."""
    corpus = Corpus(workspace)
    memes = corpus.read(["template", "template_id", "synthetic"])
    encoders = {name: _encoder_status(corpus, embedding) for name, embedding in read_embeddings(workspace).items()}
    labels = names_in(workspace, "labels")
    experiments = read_experiments(workspace)
    old = outdated(workspace, experiments)
    left = [f"finish {name}: {each.command}" for name, each in encoders.items() if each.pending or each.failed]
    studies = {name: Study(workspace, name).progress() for name in study_names(workspace)}
    left += [progress.next_step for progress in studies.values() if progress.next_step]
    if removed_things(workspace) or len(corpus.revisions([], corpus.amendments.removed)):
        left.append("erase what was removed: memetrics compact")
    stages = {
        "memetrics import SOURCE": len(memes),
        "memetrics embed --encoder NAME": encoders,
        "memetrics labels FILE --name NAME": labels,
        "memetrics cv --labels NAME --model RECIPE": len(experiments) > len(old),
    }
    return Status(
        workspace=workspace.url,
        memes=len(memes),
        templates=pc.count_distinct(template_groups(memes.filter(pc.is_valid(memes["template"])))).as_py(),
        synthetic=pc.sum(memes["synthetic"], min_count=0).as_py(),
        sets={name: len(read_set(workspace, name)) for name in names_in(workspace, "sets")},
        labels=labels,
        studies=studies,
        encoders=encoders,
        experiments=[each.name for each in experiments],
        outdated=sorted(old),
        why_outdated=old,
        models=model_names(workspace),
        outdated_models=outdated_models(workspace),
        left=left + [command for command, result in stages.items() if not result][:1],
    )


def _encoder_status(corpus: Corpus, embedding: Embedding) -> EncoderStatus:
    index = Index(corpus, embedding)
    states = index.ledger.manifest.following(
        lambda: [_best_states(corpus, index.ledger, each) for each in embedding.axes]
    )
    return EncoderStatus(
        source=embedding.source,
        fingerprint=embedding.fingerprint,
        untrained=embedding.untrained,
        embedded=len(index),
        truncated=index.ready().truncated,
        pending=sum(int((each == PENDING).sum()) for each in states),
        failed=sum(int((each == FAILED).sum()) for each in states),
        command=embedding.command,
    )


def _best_states(corpus: Corpus, ledger: Ledger, axis: Axis) -> np.ndarray:
    """Returns the state of each id that has a row for its present input."""
    rows = ledger.read(ledger.reservations(axis), ["id", "input_hash", "picture", "state"])
    if axis.dimension == ROW:
        rows = rows.filter(against_corpus(corpus, axis, rows)[0])
    return np.asarray(rows.group_by("id").aggregate([("state", "max")])["state_max"])
