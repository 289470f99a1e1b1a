"""Has the workers describe each image that the cache lacks."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from ....analysis.memetics.thumbnails import propose_leads
from ....cluster.stage import SECONDS_PER_OBJECT
from ....features.descriptions.store import Outline, read_outlines
from ....features.encoders.catalog import EncoderSpec
from ....features.encoders.commits import pin, pinned
from ....results.verdicts import Entry
from ....storage.lease import lease
from ...embedding.tasks import identify_weights
from ...run import Run
from .describing_tasks import Order, describe_images, fingerprint_of, make_thumbnails

_IMAGES_PER_TASK = 16
_THUMBNAILS_PER_TASK = 200


class Describer:
    def __init__(self, run: Run, encoder: str) -> None:
        self._run = run
        spec = pinned(run.workspace, EncoderSpec.parse(encoder))
        lookup = run.runner(seconds=0, memory=spec.kind.memory)
        self._spec = replace(spec, commit=lookup.call(identify_weights, spec)[1])
        pin(run.workspace, self._spec)
        self.fingerprint = lookup.call(fingerprint_of, self._spec)
        self.outlines: dict[str, Outline] = {}
        self.problems: dict[str, str] = {}
        """Why an image could not be described. The next run tries it again."""
        self.described: set[str] = set()
        """The images that the cache lacked."""

    def describe(self, entries: Iterable[Entry], *, read_all: bool) -> None:
        """Describes the images. Unless it is to `read_all`, it reads only as much text as a verdict depends on."""
        wanted = {entry.image: entry for entry in entries if not entry.problem}
        with lease(self._run.workspace, "describe"):
            self.outlines = read_outlines(self._run.workspace, self.fingerprint) | self.outlines
            new = [image for image in wanted if not self._is_described(image, wanted, read_all)]
            if not new:
                return
            thumbnails = self._thumbnails(wanted)
            leads = propose_leads(thumbnails)
            orders = {
                image: Order(wanted[image], thumbnails[image], read_all and wanted[image].needs_reading)
                for image in new
                if image in thumbnails
            }
            # Leads come first, so that the memes that look like them can borrow from them.
            self._describe("describe images", [order for image, order in orders.items() if image not in leads])
            following = sorted(orders.keys() & leads.keys(), key=lambda image: (leads[image], image))
            self._describe("describe like images", [self._with_lead(orders[each], leads[each]) for each in following])

    def _is_described(self, image: str, wanted: Mapping[str, Entry], read_all: bool) -> bool:
        outline = self.outlines.get(image)
        if outline is None:
            return False
        if outline.is_read or not wanted[image].needs_reading:
            return True
        # Without its lead, an image may have no relative, and then its verdict depends on its text.
        return not read_all and (outline.lead is None or outline.lead in wanted)

    def _thumbnails(self, wanted: Mapping[str, Entry]) -> dict[str, bytes]:
        thumbnails = {image: self.outlines[image].thumbnail for image in wanted if image in self.outlines}
        unseen = [entry for image, entry in wanted.items() if image not in thumbnails]
        task = partial(make_thumbnails, self._run.workspace)
        runner = self._run.runner(seconds=SECONDS_PER_OBJECT * len(unseen))
        for made, problems in self._run.stage(
            "glance at images", task, unseen, per_task=_THUMBNAILS_PER_TASK, runner=runner
        ):
            thumbnails |= made
            self.problems |= problems
        return thumbnails

    def _with_lead(self, order: Order, lead: str) -> Order:
        return replace(order, lead=self.outlines[lead].stored) if lead in self.outlines else order

    def _describe(self, stage: str, orders: list[Order]) -> None:
        task = partial(describe_images, self._run.workspace, self._spec, self.fingerprint)
        runner = self._run.runner(memory=self._spec.kind.memory)
        for outlines, problems in self._run.stage(stage, task, orders, per_task=_IMAGES_PER_TASK, runner=runner):
            self.outlines |= outlines
            self.problems |= problems
            self.described |= outlines.keys()
