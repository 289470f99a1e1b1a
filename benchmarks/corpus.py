"""A corpus of the humor paper's size. Its captions and images are real, and their pairing is synthetic."""

import json
from itertools import cycle, islice
from pathlib import Path

from memetrics.jobs.demo.corpus import Meme, Template

MEMES, TEMPLATES = 693_465, 3_000


def paper_corpus(data: Path, share: float = 1) -> list[Template]:
    """Captions are dealt out in turn and used about twice. Images are used again with other bytes."""
    dump = [
        meme
        for file in sorted((data / "imgflip/dataset/memes").glob("*.json"))
        for meme in json.loads(file.read_bytes())
    ]
    captions = [meme["boxes"] for meme in dump if meme["boxes"]]
    images = [*sorted((data / "memegenerator/templates").iterdir()), *sorted((data / "humor/templates").iterdir())]
    memes, count = round(share * MEMES), round(share * TEMPLATES)
    templates = []
    for number, image in enumerate(islice(cycle(images), count)):
        own = [(place, captions[place % len(captions)]) for place in range(number, memes, count)]
        rows = [Meme(f"m{place}", boxes[0], " ".join(boxes[1:]), place * 7919 % 1000, 0) for place, boxes in own]
        templates.append(Template(f"t{number}", image.read_bytes() + bytes(number // len(images)), rows))
    return templates
