"""Has the workers write and sift the candidates of `suggest`. Each batch of replies is kept in `drafts/`."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...cluster.devices import worker_device
from ...cluster.worker import all_cores, blaming_device, release_freed_memory, timed
from ...corpus.filters.near_copies import copies_of, repeats_in
from ...corpus.prompts import Brief
from ...features.encoders.catalog import WriterSpec
from ...features.encoders.commits import pin, pinned
from ...features.encoders.weights import locate
from ...results.suggestions import draft_key
from ...storage.errors import InputError
from ...storage.parquet import parquet_bytes, read_parquets
from ...storage.workspace import Workspace, digest
from ..run import Run
from .settings import SuggestSettings
from .suggest_templates import Template, are_profane, listed_words

_REPLIES_PER_BATCH = 16
_PROTOCOL = 2  # part of every draft's name: raise it when the prompt or the sampling changes


@dataclass(frozen=True)
class FoundWriter:
    spec: WriterSpec
    fingerprint: str
    bytes_needed: int


@dataclass(frozen=True)
class _Batch:
    brief: Brief
    seed: int
    temperature: float


@dataclass(frozen=True)
class Candidates:
    """What is left of one template's replies."""

    boxes: list[list[str]]
    dropped: Counter[str]


def find_writer(run: Run, source: str) -> FoundWriter:
    """Has a worker check that the writer can chat and fetch it, and keeps the workspace to that version of it."""
    writer = run.runner(gpu_worth=math.inf).call(_inspect, pinned(run.workspace, WriterSpec.of(source)))
    pin(run.workspace, writer.spec)
    return writer


def write_candidates(
    run: Run, settings: SuggestSettings, writer: FoundWriter, templates: list[Template]
) -> list[Candidates]:
    """Returns each template's candidates. A batch depends on its seed alone, so a larger run reuses a smaller one's."""
    batches = [dict(_batches(settings, writer, template)) for template in templates]
    runner = run.runner(memory=writer.bytes_needed, gpu_worth=math.inf)
    units = {key: batch for own in batches for key, batch in own.items()}
    run.stored_stage(
        "writing captions", partial(_write, writer), units, size=lambda _: _REPLIES_PER_BATCH, runner=runner
    )
    sift = partial(_sift, run.workspace, settings.candidates, listed_words(settings))
    return run.stage(
        "sifting captions", sift, [(each, list(own)) for each, own in zip(templates, batches, strict=True)]
    )


def _batches(settings: SuggestSettings, writer: FoundWriter, template: Template) -> list[tuple[str, _Batch]]:
    count = math.ceil(settings.candidates / _REPLIES_PER_BATCH)
    seeds = [int(digest(settings.seed, template.group, number), 16) // 2 for number in range(count)]
    batches = [_Batch(template.brief, seed, settings.temperature) for seed in seeds]
    return [(draft_key(_PROTOCOL, writer.fingerprint, asdict(each)), each) for each in batches]


def _inspect(spec: WriterSpec) -> FoundWriter:
    from ...features.encoders.writer import require_chat_template

    require_chat_template(spec)
    checkpoint = locate(spec)
    return FoundWriter(replace(spec, commit=checkpoint.commit), checkpoint.fingerprint, checkpoint.memory)


def _write(writer: FoundWriter, batch: _Batch) -> bytes:
    from ...features.encoders.loading import load_writer

    with all_cores(), blaming_device():
        with timed("loading"):
            checkpoint = locate(writer.spec)
            if checkpoint.fingerprint != writer.fingerprint:
                raise InputError(f"The workers' copies of {writer.spec.source} differ. Give them all the same files.")
            model = load_writer(checkpoint, worker_device().kind)
        with timed("computing"):
            chat = batch.brief.chat(batch.seed, model.as_text)
            replies = model.replies(chat, _REPLIES_PER_BATCH, batch.seed, batch.temperature)
    release_freed_memory()  # or Dask, seeing a full worker, would give it no next batch
    return parquet_bytes(pa.table({"reply": replies}))


def _sift(workspace: Workspace, most: int, words: list[str], units: Sequence[tuple[Template, list[str]]]) -> Candidates:
    [(template, keys)] = units
    replies = pa.concat_tables(read_parquets(workspace, keys))["reply"][:most].to_pylist()
    kept = [boxes for boxes in map(template.brief.boxes_in, replies) if boxes]
    dropped = Counter({"unfinished or with the wrong number of boxes": len(replies) - len(kept)})
    rules: dict[str, Callable[[Sequence[str]], NDArray[np.bool_]]] = {
        "with profanity": partial(are_profane, words),
        "too like a known caption": partial(copies_of, template.known),
        "too like an earlier one": repeats_in,
    }
    for reason, drops in rules.items():
        is_dropped = drops(list(map(" ".join, kept)))
        kept = list(compress(kept, ~is_dropped))
        dropped[reason] = int(is_dropped.sum())
    return Candidates(kept, dropped)
