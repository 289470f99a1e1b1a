"""Has the workers rewrite the corpus and the vectors without their outdated rows, in few files."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import pyarrow as pa

from ...cluster.runner import Runner
from ...cluster.stage import SECONDS_PER_ROW
from ...corpus.changes import merged_files
from ...corpus.memes import Corpus, MemeFile
from ...features.store import merging
from ...features.store.layout import Embedding
from ...features.store.ledger import Ledger
from ...features.store.publish import publish
from ...storage.errors import IncompleteError
from ...storage.lease import lease
from ...storage.manifest import Draft, Listing
from ..run import Run

_OVERTAKEN = "Another job changed the workspace while it was compacted. Run the command again."


def rewrite_corpus(run: Run, corpus: Corpus, draft: Draft) -> None:
    runner = run.runner(seconds=SECONDS_PER_ROW * corpus.count_rows(corpus.files))
    # Generated memes keep files of their own, so that results which leave them out do not turn stale.
    generated = corpus.generated_files()
    batches = corpus.batches(lambda file: file.key in generated) + corpus.batches(
        lambda file: file.key not in generated
    )
    batches.sort(key=lambda batch: corpus.files.index(batch[0]))
    merged = run.stage("merging memes", partial(_merge_batch, corpus, draft), batches, runner=runner)
    _commit(draft, replace(corpus.manifest.content, memes=list(chain(*merged))))
    corpus.manifest.sweep()


def _merge_batch(corpus: Corpus, draft: Draft, batches: Sequence[list[MemeFile]]) -> list[MemeFile]:
    [batch] = batches
    return merged_files(corpus, draft, batch)


def rewrite_embedding(run: Run, corpus: Corpus, embedding: Embedding, erased_images: Collection[str]) -> None:
    images = pa.array(list(erased_images), pa.string())
    with lease(run.workspace, f"embed-{embedding.name}"):
        ledger = Ledger(run.workspace, embedding)
        runner = run.runner(seconds=SECONDS_PER_ROW * sum(each.rows for each in ledger.book.reservations))
        for axis in embedding.axes:
            _rewrite_axis(run, runner, merging.Merger(ledger, corpus, axis, images))
        publish(run.workspace, embedding, partial(run.stage, f"publishing {embedding.name}", runner=runner))
        merging.sweep(ledger)


def _rewrite_axis(run: Run, runner: Runner, merger: merging.Merger) -> None:
    ledger = merger.ledger
    name = f"{merger.axis.embedding.name} {merger.axis.dimension}s".replace("_", " ")
    draft = ledger.manifest.draft()
    planned = run.stage(f"examining {name}", merger.plan, merger.neighbours(), runner=runner)
    book, merges = merger.with_new_rows(list(chain(*planned)))
    _commit(draft, book)  # the new rows are taken before they are written, and files of failed commits become unused
    ledger.manifest.refresh()
    if not merges:
        return
    if ledger.book != book:
        raise IncompleteError(_OVERTAKEN)
    draft = ledger.manifest.draft()
    replacements = run.stage(f"merging {name}", partial(merger.apply, draft), merges, runner=runner)
    _commit(draft, merging.with_replaced(book, list(chain(*replacements)), loses_rows=True))
    ledger.manifest.refresh()


def _commit(draft: Draft, content: Listing) -> None:
    if not draft.commit(content):
        raise IncompleteError(_OVERTAKEN)
