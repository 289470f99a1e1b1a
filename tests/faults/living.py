"""A workspace beside a plain dictionary that says what it must hold."""

import hashlib
import itertools
import zlib
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np

from memetrics import jobs
from memetrics.corpus.memes import Corpus
from memetrics.features import MemetricsError, open_features
from tests.support.data import picture, write_csv
from tests.support.references import by_id
from tests.support.stand_in import stand_in_clip
from tests.support.store import vectors_of
from tests.support.traces import contents, holders

IDS = [f"m{number}" for number in range(10)]
CAPTIONS = 3
IMAGES = {f"t{number}": picture(zlib.crc32(b"%d" % number)) for number in range(4)}
IMAGE_IDS = {name: hashlib.sha256(data).hexdigest() for name, data in IMAGES.items()}
NAMES = {image_id: name for name, image_id in IMAGE_IDS.items()}


def caption(meme_id, wording):
    return f"wording{wording} of {meme_id} here"


def vector(meme):
    text, template = meme
    return np.hstack(vectors_of([IMAGE_IDS[template], text]))


@dataclass
class Action:
    step: str
    settings: dict = field(default_factory=dict)
    memes: dict = field(default_factory=dict)
    """What it gives each id: a caption and a template, or None to remove it."""

    def __call__(self, workspace, cluster):
        with stand_in_clip(), patch("memetrics.corpus.memes.FILE_ROWS", 4):
            step = jobs.steps.STEPS[self.step]
            return step(workspace, step.settings(**self.settings), cluster)


@contextmanager
def dying_at(write, die):
    """Calls `die` in place of that write to the workspace's contents, and of each later one."""
    count = itertools.count(1)

    def guarded(method):
        def call(workspace, key, *arguments):
            if not key.startswith(("leases", "runs")) and next(count) >= write:
                die()
            return method(workspace, key, *arguments)

        return call

    writers = {name: guarded(getattr(jobs.Workspace, name)) for name in ("write", "create", "delete")}
    with patch.multiple(jobs.Workspace, **writers):
        yield


class Living:
    def __init__(self, folder):
        self.folder, self.workspace = folder, jobs.Workspace(folder / "workspace")
        self.workspace.initialize()
        self.memes, self.removed, self.embedded = {}, set(), set()
        self.past, self._files, self._reader = set(), itertools.count(), None
        for name, data in IMAGES.items():
            (folder / f"{name}.png").write_bytes(data)

    def importing(self, offered, replace):
        """`offered` gives each id a wording and a template. Without `replace`, a known meme is offered as it is."""
        memes = {each: (caption(each, wording), template) for each, (wording, template) in offered.items()}
        memes |= {} if replace else {each: self.memes[each] for each in memes.keys() & self.memes}
        rows = [{"meme_id": each, "caption": text, "image": f"{name}.png"} for each, (text, name) in memes.items()]
        source = write_csv(self.folder / f"{next(self._files)}.csv", rows)
        kept = {each: meme for each, meme in memes.items() if each not in self.removed}
        return Action("import", {"source": source, "replace": replace}, kept)

    def removing(self, ids):
        return Action("remove", {"ids": ids}, dict.fromkeys(ids))

    embedding, compacting = Action("embed", {"encoders": "clip"}), Action("compact")

    def take_in(self, action, summary):
        """Follows an action. Without a summary it was killed, and must have happened whole or not at all."""
        after = {each: meme for each, meme in (self.memes | action.memes).items() if meme}
        rows = Corpus(self.workspace).read(["boxes", "template_id"]).to_pylist()
        stored = {row["meme_id"]: (row["boxes"][0], NAMES[row["template_id"]]) for row in rows}
        assert len(rows) == len(stored)
        assert stored == after or (summary is None and stored == self.memes)
        if summary and action.step == "import":
            assert summary.revised == sum(after[each] != meme for each, meme in self.memes.items())
        if summary and action.step == "embed":
            assert (summary.embedded + summary.cached, summary.failed) == (len(stored), 0)
            assert summary.cached >= len(self.embedded)
        self.removed |= self.memes.keys() - stored.keys()
        self.embedded = {each for each in self.embedded if stored.get(each) == self.memes[each]}
        self.memes, self.past = stored, self.past | set(stored.items())
        self._check_vectors(must_have=set(stored) if summary and action.step == "embed" else self.embedded)
        if summary and self.embedded and action.step in ("embed", "compact"):
            self._check_zarr()
        if summary and action.step == "compact":
            self._check_erasure()

    def _check_vectors(self, must_have):
        earlier, self._reader, self.embedded = self._reader, open_features(self.workspace.url), set()
        for each in IDS:
            with suppress(MemetricsError):
                [found] = self._reader.matrix("clip", [each])
                np.testing.assert_array_equal(found, vector(self.memes[each]))
                self.embedded.add(each)
            # A reader from before the action may be out of date, but never gets another meme's vector.
            with suppress(MemetricsError):
                for found in earlier.matrix("clip", [each]) if earlier else ():
                    assert any((found == vector(meme)).all() for owner, meme in self.past if owner == each)
        assert self.embedded >= must_have

    def _check_zarr(self):
        stored, ids = by_id(self.workspace.url, "clip"), sorted(self.embedded)
        assert sorted(stored.meme_id.values) == ids
        chosen = stored.sel(meme_id=ids)
        found = np.hstack([chosen.template[chosen.template_index.values].values, chosen.caption.values])
        np.testing.assert_array_equal(found, [vector(self.memes[each]) for each in ids])

    def _check_erasure(self):
        stored, present = contents(self.workspace.url), {part for meme in self.memes.values() for part in meme}
        for text in {text for _, (text, _) in self.past} - present:
            assert holders(stored, text) == holders(stored, vectors_of([text]).tobytes()) == []
        assert all(holders(stored, text) for text, _ in self.memes.values())
        for name in IMAGES.keys() & present:
            assert holders(stored, IMAGES[name])
        for name in IMAGES.keys() - present:
            assert holders(stored, IMAGES[name]) == holders(stored, vectors_of([IMAGE_IDS[name]]).tobytes()) == []
