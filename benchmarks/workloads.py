"""The memes that the embedding benchmarks run on: many on each template, or each with an image of its own."""

import io
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

from memetrics.corpus.changes import add_memes
from memetrics.corpus.image_bytes import image_id_of
from memetrics.corpus.schema import table_of
from memetrics.corpus.stored_images import image_key
from memetrics.jobs import Workspace

PER_TEMPLATE = 150  # as in the humor paper


@dataclass(frozen=True)
class Meme:
    template: str
    """The id of `image`."""
    image: bytes
    boxes: list[str]

    @property
    def caption(self) -> str:
        return " ".join(self.boxes)


def template_memes(data: Path | None, total: int, per_template: int = PER_TEMPLATE) -> list[Meme]:
    """Imgflip's captions in order, dealt out over Meme Generator's templates. Without `data`, both are synthetic."""
    captions = _real_captions(data) if data else _synthetic_captions()
    memes: list[Meme] = []
    for image in _distinct(_real_images(data) if data else _synthetic_images()):
        template = image_id_of(image)
        memes += [Meme(template, image, boxes) for boxes in islice(captions, min(per_template, total - len(memes)))]
        if len(memes) == total:
            break
    return memes


def distinct_memes(data: Path | None, total: int) -> list[Meme]:
    return template_memes(data, total, per_template=1)


def stored(folder: Path, memes: list[Meme]) -> Workspace:
    """A new workspace, in which each meme's id is `meme_id` of its place in the list."""
    (workspace := Workspace(folder)).initialize()
    images = {image_key(meme.template): meme.image for meme in memes}
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(workspace.write, images, images.values()))
    rows = [{"meme_id": meme_id(n), "template_id": meme.template, "boxes": meme.boxes} for n, meme in enumerate(memes)]
    add_memes(workspace, table_of(rows))
    return workspace


def meme_id(place: int) -> str:
    return f"{place:07d}"


def _distinct(images: list[bytes]) -> Iterator[bytes]:
    """Without end. Decoders ignore what follows an image, so a number there makes another file of the same cost."""
    return (image + str(number).encode() for number, image in zip(count(), cycle(images)))


def _real_images(data: Path) -> list[bytes]:
    return [file.read_bytes() for file in sorted((data / "memegenerator/templates").iterdir())]


def _real_captions(data: Path) -> Iterator[list[str]]:
    for path in cycle(sorted((data / "imgflip/dataset/memes").glob("*.json"))):
        yield from (meme["boxes"] for meme in json.loads(path.read_bytes()) if any(meme["boxes"]))


def _synthetic_images() -> list[bytes]:
    rng, images = np.random.default_rng(0), []
    for _ in range(64):
        size = tuple(rng.integers(250, 400, 2).tolist())
        blotches = Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
        blotches.save(jpeg := io.BytesIO(), "JPEG", quality=85)
        images.append(jpeg.getvalue())
    return images


def _synthetic_captions() -> Iterator[list[str]]:
    from tests.support.checkpoints import common_words

    rng, words = np.random.default_rng(0), np.array(common_words())
    while True:
        ranks = (len(words) ** rng.random(rng.integers(6, 24))).astype(int) - 1  # Zipf's law
        yield [" ".join(half) for half in np.array_split(words[ranks], 2)]
