"""Each audited data set's shares of verdicts, and the table of them."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..analysis.memetics.shares import Share, shares_of
from ..storage.errors import InputError
from .verdicts import Verdict, count_verdicts


@dataclass(frozen=True)
class Audited:
    images: int
    judged: int
    shares: dict[str, Share]
    """The share of each verdict, and of `memes` and `non_memes`."""

    @classmethod
    def of(cls, folder: str, images: int, verdicts: Sequence[Verdict]) -> "Audited":
        """Counts those of the verdicts that are on this folder's images."""
        counts = count_verdicts(each for each in verdicts if each.entry.source == folder)
        judged = sum(counts.values())
        if not judged:
            raise InputError(f"No sampled image of {folder} is usable. Check that it is the right folder.")
        return cls(images, judged, shares_of(counts))


def dataset_names(folders: Sequence[str]) -> dict[str, str]:
    """Names each folder by the end of its path, as much of it as tells them apart."""
    paths = {folder: folder.split("/") for folder in folders}
    depth = 1
    while len({tuple(steps[-depth:]) for steps in paths.values()}) < len(paths):
        depth += 1
    return {folder: posixpath.join(*steps[-depth:]) for folder, steps in paths.items()}


def share_rows(datasets: Mapping[str, Audited]) -> list[dict[str, Any]]:
    """Returns a row for each data set and type, with its share and that share's interval."""
    rows = []
    for name, audited in datasets.items():
        for kind, share in audited.shares.items():
            low, high = share.interval
            rows.append(
                {
                    "dataset": name,
                    "type": kind,
                    "count": share.count,
                    "judged": audited.judged,
                    "share": round(share.share, 4),
                    "low": round(low, 4),
                    "high": round(high, 4),
                }
            )
    return rows
