"""Has the workers describe each image that the cache lacks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from PIL.Image import Image

from ....analysis.memetics.layout import find_layout
from ....cluster.worker import all_cores, timed
from ....corpus.image_bytes import image_id_of, read_image_file
from ....corpus.images import decode, load_image
from ....features.descriptions import ocr, working_copy
from ....features.descriptions.store import Description, Outline, read_outlines, write_descriptions
from ....features.encoders.catalog import EncoderSpec
from ....features.encoders.commits import pin, pinned
from ....features.encoders.weights import locate
from ....results.verdicts import Entry
from ....storage.errors import InputError, RowError
from ....storage.lease import lease
from ....storage.workspace import Workspace, digest
from ...embedding.tasks import identify_weights
from ...run import Run

_IMAGES_PER_TASK = 16


class Describer:
    def __init__(self, run: Run, encoder: str) -> None:
        self._run = run
        spec = pinned(run.workspace, EncoderSpec.parse(encoder))
        lookup = run.runner(seconds=0, memory=spec.kind.memory)
        self._spec = replace(spec, commit=lookup.call(identify_weights, spec)[1])
        pin(run.workspace, self._spec)
        self.fingerprint = lookup.call(_fingerprint, self._spec)
        self.outlines: dict[str, Outline] = {}
        self.problems: dict[str, str] = {}
        """Why an image could not be described. The next run tries it again."""
        self.described = 0

    def describe(self, entries: Iterable[Entry]) -> None:
        workspace = self._run.workspace
        wanted = {entry.image: entry for entry in entries if not entry.problem}
        with lease(workspace, "describe"):
            self.outlines = read_outlines(workspace, self.fingerprint)
            outcomes = self._run.stage(
                "describe images",
                partial(_describe, workspace, self._spec, self.fingerprint),
                wanted.values(),
                per_task=_IMAGES_PER_TASK,
                done=lambda entry: entry.image in self.outlines,
                runner=self._run.runner(memory=self._spec.kind.memory),
            )
            for described, problems in outcomes:
                self.described += described
                self.problems |= problems
            if outcomes:
                self.outlines = read_outlines(workspace, self.fingerprint)


def _fingerprint(spec: EncoderSpec) -> str:
    return digest(working_copy.METHOD, ocr.fingerprint(), locate(spec).fingerprint)


def _describe(
    workspace: Workspace, spec: EncoderSpec, fingerprint: str, entries: Sequence[Entry]
) -> tuple[int, dict[str, str]]:
    """Stores the images' descriptions. Returns how many there are, and why each other image has none."""
    import cv2

    from ....features.descriptions.crops import crops_of, embed_crops
    from ....features.encoders.loading import load_encoder

    if _fingerprint(spec) != fingerprint:
        raise InputError(f"The workers differ in their copy of {spec.source} or of RapidOCR. Give all the same.")
    cv2.setNumThreads(1)
    descriptions = {}
    problems = {}
    for entry in entries:
        try:
            with timed("decoding"):
                image = _image(workspace, entry)
        except RowError as error:
            problems[entry.image] = str(error)
            continue
        with timed("text and keypoints"):
            picture = working_copy.examine(image, read=entry.needs_reading)
        with timed("layout"):
            layout = find_layout(picture)
            crops = crops_of(picture, layout)
        with all_cores(), timed("embedding"):
            vectors = embed_crops(load_encoder(locate(spec), "cpu"), crops)
        descriptions[entry.image] = Description(picture, layout, vectors)
    if descriptions:
        with timed("writing"):
            write_descriptions(workspace, fingerprint, descriptions)
    return len(descriptions), problems


def _image(workspace: Workspace, entry: Entry) -> Image:
    if entry.file is None:
        return load_image(workspace, entry.image_id)
    data = read_image_file(entry.file)
    if image_id_of(data) != entry.image_id:
        raise RowError("it changed while the job ran")
    return decode(data)
