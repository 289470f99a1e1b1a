"""From labels with splits to the entries that `leakage` compares, and from their leaks to the table of pairs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from ..analysis.memetics.comparison import Comparison
from ..analysis.memetics.kinship import DescribedImage
from ..analysis.memetics.leaks import Leak
from ..corpus.splits import in_splits, split_names, with_role
from ..storage.errors import InputError, some_of
from .leakage import PAIRS, held_out_splits
from .verdicts import WORKSPACE, Entry

_PAIRS_PER_MEME = 5


def require_both_sides(labels: pa.Table, name: str) -> None:
    """Refuses labels that lack a training split or a held-out one."""
    advice = f"Add them again with `memetrics labels TRAIN_FILE TEST_FILE --name {name}`, or with a `split` column."
    splits = split_names(labels)
    if not splits:
        raise InputError(f"The labels {name!r} have no splits, so nothing is held out. {advice}")
    if not with_role(labels, "train"):
        raise InputError(f"The labels {name!r} have no training split, only {some_of(splits)}. {advice}")
    if not held_out_splits(labels):
        raise InputError(f"The labels {name!r} have no validation or test split, only {some_of(splits)}. {advice}")


def split_entries(labels: pa.Table, entries: Iterable[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Returns the training entries and the held-out ones, each sorted by id."""
    known = {entry.name: entry for entry in entries}

    def entries_in(splits: Sequence[str]) -> list[Entry]:
        ids = sorted(labels["meme_id"].filter(in_splits(labels, splits)).to_pylist())
        return [known.get(each) or Entry(WORKSPACE, each, problem="it is not in the workspace") for each in ids]

    return entries_in(with_role(labels, "train")), entries_in(held_out_splits(labels))


def same_files(
    memes: pa.Table, outlines: Mapping[str, DescribedImage], training: Sequence[Entry], held_out: Sequence[Entry]
) -> list[list[Leak]]:
    """Returns each held-out entry's copies that have its very bytes, whatever is said of their text or template.

    `memes` has a `meme_id` and a `rendered_id`.
    """
    finished = memes.drop_null()
    file_of = dict(zip(finished["meme_id"].to_pylist(), finished["rendered_id"].to_pylist(), strict=True))
    with_file: dict[str, list[int]] = {}
    for number, entry in enumerate(training):
        if entry.name in file_of:
            with_file.setdefault(file_of[entry.name], []).append(number)

    found = []
    for entry in held_out:
        copies = with_file.get(file_of[entry.name], []) if entry.name in file_of else []
        whole = Comparison.with_itself(outlines[entry.image].layout)
        found.append([Leak(number, True, whole) for number in copies[:_PAIRS_PER_MEME]])
    return found


def pairs_table(
    labels: pa.Table, training: Sequence[Entry], held_out: Sequence[Entry], *sources: Iterable[Sequence[Leak]]
) -> pa.Table:
    """Returns the first few `PAIRS` of each held-out entry.

    Each source has a list of leaks for each held-out entry. Where two name the same pair, the earlier counts.
    """
    split_of = dict(zip(labels["meme_id"].to_pylist(), labels["split"].to_pylist(), strict=True))
    rows = []
    for entry, *lists in zip(held_out, *sources, strict=True):
        first: dict[int, Leak] = {}
        for leaks in lists:
            for leak in leaks:
                first.setdefault(leak.training, leak)
        for leak in list(first.values())[:_PAIRS_PER_MEME]:
            rows.append(_row(entry, training[leak.training], split_of[entry.name], leak))
    return pa.Table.from_pylist(rows, PAIRS)


def _row(held_out: Entry, training: Entry, split: str, leak: Leak) -> dict[str, Any]:
    return {
        "meme_id": held_out.name,
        "training_id": training.name,
        "split": split,
        "kind": "copy" if leak.is_copy else "relative",
        "mirrored": leak.comparison.mirrored,
        "strength": round(leak.comparison.strength, 2),
        "share": round(leak.comparison.share, 2),
        "region": [round(edge, 2) for edge in leak.comparison.region],
        "training_region": [round(edge, 2) for edge in leak.comparison.their_region],
    }
