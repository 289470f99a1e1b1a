"""What families are used for: their export, templates for bare images, and folds for near-duplicate templates."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ....corpus.changes import add_memes
from ....corpus.images import jpeg_bytes, store_image
from ....corpus.memes import Corpus
from ....corpus.schema import INFERRED, inferred_too, table_of, tidy_boxes
from ....corpus.template_links import add_links
from ....features.descriptions.store import read_description
from ....results.losses import require_whole_corpus
from ....results.verdicts import Judged
from ....storage.workspace import Workspace


def family_names(judged: Judged) -> dict[str, str]:
    """Returns the name of each image's family. A family takes the name of a known template in it."""
    templates = _templates(judged)
    names = {family: f"family-{family[:10]}" for family in judged.families.values()}
    names |= {family: name for family, (name, _) in templates.items()}
    return {image: names[family] for image in judged.outlines if (family := _family(judged, image)) in names}


def family_rows(judged: Judged) -> tuple[list[str], list[tuple[str, str, str, str | None]]]:
    names, verdicts = family_names(judged), {each.entry: each.verdict for each in judged.verdicts}
    members = [
        (names[each.image], each.source, each.name, verdicts.get(each))
        for each in judged.entries
        if each.image in names
    ]
    return ["family", "source", "file", "verdict"], sorted(members, key=lambda member: member[:3])


def adopt(workspace: Workspace, judged: Judged) -> int:
    """Fills in the templates and captions that the judged memes lack, marked as inferred, and counts those memes."""
    require_whole_corpus(workspace)
    templates, names = _templates(judged), family_names(judged)
    memes = Corpus(workspace).read(["template", "template_id", "boxes", INFERRED])
    known = {meme["meme_id"]: meme for meme in memes.to_pylist()}
    by_lettering: dict[str, list[str]] = {}
    for image, outline in sorted(judged.outlines.items(), key=lambda pair: (pair[1].layout.text, pair[0])):
        by_lettering.setdefault(_family(judged, image), []).append(outline.stored.image)

    @cache
    def blank(family: str) -> str:
        """Returns the id of the family's known template, or else of its member with the least text, painted out."""
        if family in templates:
            return templates[family][1]
        picture = read_description(workspace, judged.outlines[by_lettering[family][0]].stored).picture
        painted = cv2.inpaint(picture.pixels, picture.lettering.view(np.uint8), 3, cv2.INPAINT_TELEA)
        return store_image(workspace, jpeg_bytes(Image.fromarray(painted)))

    rows = []
    for entry in (each.entry for each in judged.verdicts if each.entry.image in judged.outlines):
        meme, family, fields = known[entry.name], _family(judged, entry.image), dict[str, Any]()
        if not meme["template_id"] and not meme["template"]:
            fields |= {"template": names.get(entry.image, f"family-{family[:10]}"), "template_id": blank(family)}
        if not meme["boxes"] and entry.template is None and (boxes := tidy_boxes(judged.outlines[entry.image].boxes)):
            fields["boxes"] = boxes
        if fields:
            rows.append(fields | {"meme_id": entry.name, INFERRED: inferred_too(meme, fields)})
    return add_memes(workspace, table_of(rows)).revised if rows else 0


def link_templates(workspace: Workspace, judged: Judged) -> int:
    """Links the templates of the memes on one picture, and counts them."""
    memes = Corpus(workspace).read(["template_id"])
    template_of = dict(zip(memes["meme_id"].to_pylist(), memes["template_id"].to_pylist(), strict=True))
    templates = {
        each.image: template for each in judged.entries if not each.file and (template := template_of.get(each.name))
    }
    pairs = [
        (templates[one], templates[other]) for one, other in judged.same_pictures if {one, other} <= templates.keys()
    ]
    links = [pair for pair in pairs if pair[0] != pair[1]]
    add_links(workspace, links)
    return len({template for link in links for template in link})


def _family(judged: Judged, image: str) -> str:
    return judged.families.get(image, image)


def _templates(judged: Judged) -> dict[str, tuple[str, str]]:
    """Returns the name and id of each family's first known template, or else of one that was inferred before."""
    entries = [each for each in reversed(judged.entries) if each.image in judged.outlines]
    inferred = {_family(judged, each.image): each.adopted for each in entries if each.adopted}
    return inferred | {_family(judged, each.image): (each.template, each.image_id) for each in entries if each.template}
