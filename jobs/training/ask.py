"""ask: put one question about each meme to a vision-language model.

The answers' probabilities are cached as an encoder's vectors are, so the work is spread, resumed and kept as theirs is.
"""

from dataclasses import dataclass
from functools import partial

import pandas as pd
import pyarrow as pa

from ...analysis.learning.predictions import as_columns
from ...corpus.classes import class_order
from ...corpus.memes import Corpus
from ...corpus.sets import within
from ...features.cache import Cache
from ...features.inputs import Present
from ...features.naming import require_own_name
from ...features.predictions import keep_answers
from ...features.store.layout import Embedding, read_embeddings
from ...results.models import model_names
from ...results.summary import Summary
from ...storage.errors import InputError
from ..embedding.batches import Wanted
from ..embedding.filling import EncoderSummary, fill
from ..run import ClusterLike, Run, WorkspaceLike
from .inference import by_class_name, keep_if_possible, write_predictions
from .settings import AskSettings


@dataclass(frozen=True)
class AskSummary(Summary):
    name: str
    model: str
    question: str
    answered: int
    """The memes that have an answer, from this run or an earlier one."""
    answers: dict[str, int]
    """For each answer, the memes for which it is the likeliest."""
    work: EncoderSummary
    out: str | None

    @property
    def complete(self) -> bool:
        return not self.work.retryable

    def __str__(self) -> str:
        untrained = " (UNTRAINED weights)" if self.work.untrained else ""
        counts = ", ".join(f"{answer!r} for {count:,}" for answer, count in self.answers.items())
        lines = [
            f"The MODEL {self.model}{untrained} answered {self.question!r} for {self.answered:,} memes: {counts}.",
            f"{self.work.cached:,} were answered before, and {self.work.truncated:,} have a truncated caption.",
            *(f"  {count:,} failed: {reason}" for reason, count in self.work.reasons.items()),
        ]
        if len(self.answers) == 2:
            lines.append(f"predictions.{self.name}.probability is that of {list(self.answers)[1]!r}.")
        if self.out:
            lines.append(f"The probabilities are in {self.out}")
        lines.append(f"To test the answers against people's, run `memetrics evaluate {self.name} --labels LABELS`.")
        return "\n".join(lines)


def ask(workspace: WorkspaceLike, settings: AskSettings, cluster: ClusterLike = None) -> AskSummary:
    """Gives each meme the probability of each answer, and keeps them as the predictions of this name.

    >>> small = "HuggingFaceTB/SmolVLM-256M-Instruct"
    >>> ask("my-memes", AskSettings(name="cats", question="Is there a cat?", checkpoint=small), cluster).answered
    24
    """
    asked = settings.embedding()
    with Run("ask", workspace, settings, cluster) as run:
        if asked.name in model_names(run.workspace):
            raise InputError(f"{asked.name!r} is a trained model, whose predictions have that name. Choose another.")
        require_own_name(asked, read_embeddings(run.workspace))
        work = fill(run, asked, Wanted(Corpus(run.workspace).require_memes(), settings.set))

        memes = within(run.workspace, settings.set, Corpus(run.workspace).read([]))
        table = by_class_name(collect_answers(run, asked.name, memes), classes_of(asked)).to_pandas()
        if settings.out:
            write_predictions(settings.out, table.assign(answered_by=asked.source))
        counts = {answer: int((table["class"] == answer).sum()) for answer in classes_of(asked)}
        summary = AskSummary(asked.name, asked.source, settings.question, len(table), counts, work, settings.out)
        return run.finish(summary)


def classes_of(asked: Embedding) -> list[str]:
    """Returns the answers in the order that labels give their classes, where `no` comes before `yes`."""
    assert asked.question is not None
    return sorted(asked.question.answers, key=class_order)


def collect_answers(run: Run, name: str, memes: pa.Table) -> pd.DataFrame:
    """Returns a `meme_id` and probabilities, sorted by id, for the memes that have an answer. It keeps them too."""
    cache = Cache(run.workspace)
    asked = cache.embeddings[name]
    assert asked.question is not None
    ids = memes["meme_id"].cast(pa.string()).combine_chunks().sort()
    ids = ids.filter(cache.has_vectors(name, ids))
    classes = classes_of(asked)
    columns = [asked.question.answers.index(each) for each in classes]
    probabilities = cache.vectors(name, asked.views[0], ids)[:, columns]
    predictions: pd.DataFrame = pa.table({"meme_id": ids, **as_columns(probabilities)}).to_pandas()
    if len(predictions):
        keep_if_possible(run, name, partial(keep_answers, Present(cache), asked, by_class_name(predictions, classes)))
    return predictions
