"""The workspace's memes: Parquet files in which an id's last row counts, and the manifest that lists them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..storage.checks import RESTORE, Check
from ..storage.errors import InputError, LostError
from ..storage.manifest import Manifest
from ..storage.parquet import column_names, read_matching, read_parquet, row_group_sizes
from ..storage.workspace import Workspace
from .amendments import Amendments
from .erasure import Eraser
from .kind import Kind
from .schema import GENERATED, MEME

FOLDER = "memes"
AMENDMENTS_FOLDER = f"{FOLDER}/_amendments"  # pandas passes over a name that starts so
FILE_ROWS = 2**19
"""The most memes in one file, and so the most that a worker plans at once."""

Item = TypeVar("Item")
Versions = tuple[int, int]
"""The first and the last of some versions of the corpus."""


@dataclass(frozen=True)
class MemeFile:
    key: str
    rows: int | None = None
    """None if they have not been counted."""
    added: Versions = (0, 0)
    """Its memes first came into the corpus between these versions. That outlasts compaction, which the key does not."""
    revises: bool = True
    """Whether an earlier file may have a row for one of its memes."""


@dataclass(frozen=True)
class Contents:
    memes: list[MemeFile]
    amendments: str | None = None

    @property
    def files(self) -> list[str]:
        return [*(file.key for file in self.memes), *filter(None, [self.amendments])]


def _from_files(versions: dict[str, int]) -> Contents:
    amendments = [key for key in versions if key.startswith(AMENDMENTS_FOLDER)]
    files = [MemeFile(key, added=(0, version)) for key, version in sorted(versions.items()) if key not in amendments]
    return Contents(files, max(amendments, default=None))


class Memes(Kind):
    name = "memes"
    patterns = ("memes/{file}", "memes/_amendments/{file}", "memes.manifest/{version}")
    remedy = RESTORE

    def erase(self, eraser: Eraser) -> None:
        """Compaction rewrites the corpus after all else, since its old rows tell what is left to erase."""

    def checks(self, workspace: Workspace) -> list[Check]:
        corpus = Corpus(workspace)
        return [*corpus.manifest.checks(), *(Check(key, self.remedy) for key in corpus.stamp)]


MEMES = Memes()


class Corpus:
    """The memes as they stood when this object was made, or later if compaction has replaced their files since."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.manifest = Manifest(workspace, f"{FOLDER}.manifest", [FOLDER, AMENDMENTS_FOLDER], Contents, _from_files)
        self._amendments: dict[str | None, Amendments] = {}

    @property
    def version(self) -> int:
        return self.manifest.version

    @property
    def files(self) -> list[MemeFile]:
        return self.manifest.content.memes

    @property
    def stamp(self) -> list[str]:
        """Changes whenever the memes do."""
        return self.manifest.content.files

    def stamp_of_people(self) -> list[str]:
        """Returns a `stamp` that stays as it is when generated memes are added."""
        generated = self.manifest.following(self.generated_files)
        return [key for key in self.stamp if key not in generated]

    def generated_files(self) -> set[str]:
        """Returns the keys of the files that only add generated memes."""

        def is_generated(file: MemeFile) -> bool:
            authors = None if file.revises else read_parquet(self.workspace, file.key, [GENERATED])
            return bool(authors and authors.num_columns and not authors[GENERATED].null_count)

        return {file.key for file in compress(self.files, self.workspace.concurrently(is_generated, self.files))}

    @property
    def amendments(self) -> Amendments:
        def read() -> Amendments:
            key = self.manifest.content.amendments
            if key not in self._amendments:
                self._amendments = {key: Amendments(read_parquet(self.workspace, key)) if key else Amendments()}
            return self._amendments[key]

        return self.manifest.following(read)

    def require_memes(self) -> "Corpus":
        if not self.files:
            raise InputError(f"{self.workspace.url} has no memes yet. Add some with `memetrics import SOURCE`.")
        # Only so many removals can have taken them all, and to be sure costs a reading.
        removed = len(self.amendments.removed)
        if removed and removed >= max(file.rows or 0 for file in self.files) and not len(self.read([])):
            raise InputError("All memes have been removed. Run `memetrics remove --undo`, or import others.")
        return self

    def require_files(self) -> None:
        """Raises if a file is missing, without reading any."""

        def require() -> None:
            missing = set(self.stamp).difference(self.workspace.keys(FOLDER))
            if missing:
                raise LostError.at(self.workspace.url_of(min(missing)))

        self.manifest.following(require)

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Returns each meme's latest revision, with `meme_id` and these columns, or all."""
        return self.manifest.following(lambda: self.read_batch(self.files, columns))

    def read_batch(self, files: Sequence[MemeFile], columns: Sequence[str] | None = None) -> pa.Table:
        """Returns the memes whose latest revision is in these files, which follow one another."""
        rows = _joined([read_parquet(self.workspace, file.key, _with_id(columns)) for file in files], columns)
        if any(file.revises for file in files[1:]):
            rows = _where(rows, is_latest(rows))
        later_files = self.files[self.files.index(files[-1]) + 1 :] if files else []
        for later in later_files:
            if later.revises:
                rows = without(rows, read_parquet(self.workspace, later.key, ["meme_id"])["meme_id"])
        return without(rows, self.amendments.removed)

    def batches(self, wanted: Callable[[MemeFile], bool] = lambda _: True) -> list[list[MemeFile]]:
        """Divides the wanted files into runs that one worker can hold."""
        sizes = self.workspace.concurrently(lambda file: self._size(file) if wanted(file) else None, self.files)
        return runs_of(self.files, sizes, FILE_ROWS)

    def rows_of(self, ids: pa.ChunkedArray, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Yields these columns of these memes, a batch at a time and in the order stored."""
        for batch in self.batches():
            memes = self.read_batch(batch, columns)
            yield memes.filter(pc.is_in(memes["meme_id"], ids.filter(pc.is_in(ids, memes["meme_id"]))))

    def count_rows(self, files: Iterable[MemeFile]) -> int:
        """Returns how many rows these files store. A meme that was revised has several."""
        return sum(self.workspace.concurrently(self._size, files))

    def _size(self, file: MemeFile) -> int:
        return sum(row_group_sizes(self.workspace, file.key)) if file.rows is None else file.rows

    def further_columns(self) -> list[str]:
        """Returns the names of the columns that sources brought, and reads no rows."""
        names = self.manifest.following(
            lambda: self.workspace.concurrently(lambda file: column_names(self.workspace, file.key), self.files)
        )
        return sorted(set().union(*names).difference(MEME.names))

    def look_up(self, ids: pa.Array | pa.ChunkedArray, columns: Sequence[str] | None = None) -> pa.Table:
        """Returns the latest revision of each known id, in the order stored, without holding the whole corpus."""

        def search() -> pa.Table:
            wanted = without(pa.table({"meme_id": ids}), self.amendments.removed)
            newest_first = []
            for file in reversed(self.files):  # so that a row which was replaced is never read
                if not len(wanted):
                    break
                rows = self._matching(wanted["meme_id"], columns, file)
                if len(rows):
                    newest_first.append(rows)
                    wanted = without(wanted, rows["meme_id"])
            return _joined(newest_first[::-1], columns)

        return self.manifest.following(search)

    def find(self, ids: Iterable[str], columns: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Returns what `look_up` does, by id."""
        return {meme["meme_id"]: meme for meme in self.look_up(pa.array(list(ids), pa.string()), columns).to_pylist()}

    def revisions(self, columns: Sequence[str] | None = None, ids: pa.ChunkedArray | None = None) -> pa.Table:
        """Returns every stored row of these memes or of all, removed or not, in the order stored."""
        if ids is not None:
            matching = map(partial(self._matching, ids, columns), self.files if len(ids) else [])
            return _joined(list(filter(len, matching)), columns)
        return _joined([read_parquet(self.workspace, file.key, _with_id(columns)) for file in self.files], columns)

    def gone(self) -> pa.ChunkedArray:
        """Returns the ids that sets and labels may still list, and the corpus no longer has."""
        doubtful = pa.table({"meme_id": self.amendments.doubtful})
        lost = without(doubtful, self.look_up(doubtful["meme_id"], [])["meme_id"])["meme_id"]
        return pa.chunked_array([*self.amendments.removed.chunks, *lost.chunks], pa.string())

    def _matching(self, ids: pa.ChunkedArray, columns: Sequence[str] | None, file: MemeFile) -> pa.Table:
        return read_matching(self.workspace, file.key, "meme_id", ids, columns)


def is_latest(revisions: pa.Table) -> NDArray[np.bool_]:
    return np.asarray(~revisions["meme_id"].to_pandas().duplicated(keep="last"))


def without(rows: pa.Table, ids: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Returns the rows whose `meme_id` is not among these."""
    return _where(rows, ~np.asarray(pc.is_in(rows["meme_id"], ids))) if len(ids) else rows


def spanning(spans: Iterable[Versions]) -> Versions:
    firsts, lasts = zip(*spans, strict=True)
    return min(firsts), max(lasts)


def runs_of(items: Sequence[Item], sizes: Sequence[int | None], limit: int) -> list[list[Item]]:
    """Divides items into runs of neighbours whose sizes add up to `limit` at most. One with no size is left out."""
    runs: list[list[Item]] = []
    room = -1
    for item, size in zip(items, sizes, strict=True):
        if size is None:
            room = -1
        elif size <= room:
            runs[-1].append(item)
            room -= size
        else:
            runs.append([item])
            room = limit - size
    return runs


def _where(rows: pa.Table, chosen: NDArray[np.bool_]) -> pa.Table:
    return rows if chosen.all() else rows.filter(chosen)  # which would copy them all


def _with_id(columns: Sequence[str] | None) -> list[str] | None:
    return None if columns is None else list(dict.fromkeys(["meme_id", *columns]))


def _joined(tables: Sequence[pa.Table], columns: Sequence[str] | None) -> pa.Table:
    names = _with_id(columns) or MEME.names
    types = {name: MEME.field(name).type if name in MEME.names else pa.string() for name in names}
    empty = pa.schema(types).empty_table()  # so that a column which no file has is there too
    return pa.concat_tables([empty, *tables], promote_options="default")
