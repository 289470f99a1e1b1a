"""verify's checks of one embedding. Repair withdraws what is lost, so that the next embed redoes just that."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from functools import partial

import numpy as np

from ...cluster.stage import SECONDS_PER_ROW
from ...features.store import merging
from ...features.store.layout import ROOT, Axis, Embedding, record_key
from ...features.store.ledger import DONE, Ledger, Reservation
from ...features.store.publish import Publication, republish
from ...features.store.reading import seals_of
from ...features.store.shards import ShardSeal, decode_shard
from ...storage.checks import NOTHING, Check
from ...storage.errors import DamagedError, IncompleteError, StorageError
from ...storage.lease import lease
from ...storage.workspace import Workspace, json_bytes
from .examiner import Examiner, Problem


@dataclass(frozen=True)
class _Findings:
    reservation: Reservation
    fault: str | None = None
    shards: dict[int, str] = field(default_factory=dict)
    """The fault of each shard that has one."""


def verify_embedding(examine: Examiner, embedding: Embedding, *, has_corpus: bool) -> list[Problem]:
    workspace = examine.run.workspace
    rerun = f"run {embedding.command}"
    with ExitStack() as stack:
        with suppress(StorageError):  # where it cannot write it can only risk a false alarm, beside a running job
            stack.enter_context(lease(workspace, f"embed-{embedding.name}"))
        ledger = Ledger(workspace, embedding)
        marks = [key for axis in embedding.axes for key in workspace.keys(axis.marks)]
        checks = [*ledger.manifest.checks(), *(Check(key, rerun, is_dispensable=True) for key in marks)]
        problems = examine(checks, f"verify {embedding.name} ledger") + _verify_record(examine, embedding)
        for axis in reversed(embedding.axes):
            problems += _verify_axis(examine, ledger, axis, rerun)
        if has_corpus and not problems and not _is_published(examine, embedding):
            key = f"{ROOT}/{embedding.name}"
            problems.append(Problem(key, "out of step with its ledger", rerun, True, examine.repairs))
        if has_corpus and problems and examine.repairs:
            republish(workspace, embedding)
    return problems


def _verify_record(examine: Examiner, embedding: Embedding) -> list[Problem]:
    found = examine([Check(record_key(embedding.name), NOTHING)], f"verify {embedding.name} record")
    if found and examine.repairs:
        examine.run.workspace.write(record_key(embedding.name), json_bytes(asdict(embedding)))
    return [Problem(each.key, each.fault, each.remedy, True, examine.repairs) for each in found]


def _verify_axis(examine: Examiner, ledger: Ledger, axis: Axis, rerun: str) -> list[Problem]:
    own = ledger.reservations(axis)
    examine.checked += len(own)
    if axis.view:
        examine.checked += sum(len(each.shards) for each in own)
    runner = examine.run.runner(seconds=SECONDS_PER_ROW * sum(each.rows for each in own))
    found = examine.run.stage(
        f"verify {axis.embedding.name} shards", partial(_inspect, ledger, axis), own, runner=runner
    )
    faults = {each.reservation.key: each.fault for each in found if each.fault}
    faults |= {axis.shard_key(shard): fault for each in found for shard, fault in each.shards.items()}
    if faults and examine.repairs:
        _withdraw(ledger, axis, [each for each in found if each.fault or each.shards])
    return [Problem(key, fault, rerun, True, examine.repairs) for key, fault in sorted(faults.items())]


def _inspect(ledger: Ledger, axis: Axis, reservations: Sequence[Reservation]) -> _Findings:
    [reservation] = reservations
    try:
        rows = ledger.read([reservation])
    except DamagedError as error:
        return _Findings(reservation, "missing" if isinstance(error, FileNotFoundError) else "damaged")
    done = rows["row"].to_numpy()[rows["state"].to_numpy() == DONE]
    faults = {}
    seals = seals_of(axis, rows) if axis.view else {}
    for number, seal in seals.items():
        offsets = done[done // axis.shard_rows == number] % axis.shard_rows
        fault = _shard_fault(ledger.workspace, seal, offsets) if len(offsets) else None
        if fault:
            faults[number] = fault
    return _Findings(reservation, None, faults)


def _shard_fault(workspace: Workspace, seal: ShardSeal, offsets: np.ndarray) -> str | None:
    data = workspace.read_if_present(seal.key)
    if data is None:
        return "missing"
    vectors = decode_shard(seal, data)
    return "damaged" if vectors is None or np.isnan(vectors[offsets]).any() else None


def _withdraw(ledger: Ledger, axis: Axis, found: list[_Findings]) -> None:
    draft = ledger.manifest.draft()
    replacements = [
        ([each.reservation], []) if each.fault else merging.failing(ledger, draft, each.reservation, each.shards)
        for each in found
    ]
    if not draft.commit(merging.with_replaced(ledger.book, replacements, loses_rows=True)):
        raise IncompleteError("Another job changed the cache while it was repaired. Run the command again.")
    for shard in (shard for each in found for shard in each.shards):
        ledger.workspace.delete(axis.shard_key(shard))
    ledger.manifest.sweep()


def _is_published(examine: Examiner, embedding: Embedding) -> bool:
    publication = Publication(examine.run.workspace, embedding)
    if publication.stale_metadata():
        return False
    chunks = publication.chunks()
    runner = examine.run.runner(seconds=SECONDS_PER_ROW * sum(len(chunk.rows) for chunk in chunks))
    return all(examine.run.stage(f"verify {embedding.name} index", publication.is_stored, chunks, runner=runner))
