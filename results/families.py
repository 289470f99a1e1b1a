"""Families of images that share a picture: their names, their members, and the near-duplicate templates in them."""

from typing import Any

import pyarrow as pa

from .verdicts import Judged

FAMILY_COLUMNS = ["family", "source", "file", "verdict"]
DEFAULT_NAME = "^family-[0-9a-f]{10}$"
"""The pattern of what `default_name` returns."""


def family_of(judged: Judged, image: str) -> str:
    """Returns the key of an image's family. An image that shares nothing is its own."""
    return judged.families.get(image, image)


def default_name(family: str) -> str:
    return f"family-{family[:10]}"


def known_templates(judged: Judged) -> dict[str, tuple[str, str]]:
    """Returns the name and id of each family's first known template, or else of one that was inferred before."""
    known: dict[str, tuple[str, str]] = {}
    inferred: dict[str, tuple[str, str]] = {}
    for entry in judged.entries:
        if entry.image not in judged.outlines:
            continue
        family = family_of(judged, entry.image)
        if entry.template:
            known.setdefault(family, (entry.template, entry.image_id))
        if entry.adopted:
            inferred.setdefault(family, entry.adopted)
    return inferred | known


def family_names(judged: Judged) -> dict[str, str]:
    """Returns the name of each image's family. A family takes the name of a known template in it."""
    names = {family: default_name(family) for family in judged.families.values()}
    for family, (name, _) in known_templates(judged).items():
        names[family] = name
    families = {image: family_of(judged, image) for image in judged.outlines}
    return {image: names[family] for image, family in families.items() if family in names}


def family_rows(judged: Judged) -> list[tuple[str, str, str, str | None]]:
    """Returns the `FAMILY_COLUMNS` of every member of a family. A mere reference has no verdict."""
    names = family_names(judged)
    verdicts = {each.entry: each.verdict for each in judged.verdicts}
    members = [
        (names[entry.image], entry.source, entry.name, verdicts.get(entry))
        for entry in judged.entries
        if entry.image in names
    ]
    return sorted(members, key=lambda member: member[:3])


def verdict_rows(judged: Judged) -> list[dict[str, Any]]:
    """Returns each verdict as a row of the table, with its family's name."""
    names = family_names(judged)
    return [each.row(names.get(each.entry.image), judged.references) for each in judged.verdicts]


def twin_templates(judged: Judged, memes: pa.Table) -> list[tuple[str, str]]:
    """Returns the pairs of different templates that show one picture. `memes` has a `meme_id` and a `template_id`."""
    template_of_meme = dict(zip(memes["meme_id"].to_pylist(), memes["template_id"].to_pylist(), strict=True))
    template_of_image = {}
    for entry in judged.entries:
        template = template_of_meme.get(entry.name)
        if template and not entry.file:
            template_of_image[entry.image] = template

    twins = []
    for one, other in judged.same_pictures:
        ours = template_of_image.get(one)
        theirs = template_of_image.get(other)
        if ours and theirs and ours != theirs:
            twins.append((ours, theirs))
    return twins
