"""A workspace's finished memes, before and after they are taken apart."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import pyarrow.compute as pc

from ...corpus.changes import add_memes
from ...corpus.images import read_stored_image, store_image
from ...corpus.memes import Corpus
from ...corpus.positions import Positions, positions_on, read_positions, write_positions
from ...corpus.schema import FILE, FINISHED, INFERRED, inferred_too, is_finished, is_inferred, table_of
from ...storage.errors import InputError
from ...storage.workspace import Workspace
from ..families import DEFAULT_NAME
from ..verdicts import WORKSPACE, Entry
from .outcome import MemeParts, Template, templates_of

_COLUMNS = ["template", "template_id", "rendered_id", "boxes", FINISHED, FILE, INFERRED]


class FinishedMemes:
    """The memes that came as a finished image alone."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._all = Corpus(workspace).require_memes().read(_COLUMNS)
        has_no_true_blank = pc.or_(pc.is_null(self._all["template_id"]), is_inferred(self._all, "template_id"))
        self._is_ours = pc.and_(has_no_true_blank, pc.is_valid(self._all["rendered_id"]))
        if not pc.any(self._is_ours).as_py():
            raise InputError(
                f"{workspace.url} has no finished memes. Add some with `memetrics import FOLDER`, or give a folder."
            )
        # The blanks that `identify` makes have no positions, and some are a lone meme with its text painted out.
        is_from_identify = pc.match_substring_regex(self._all["template"], DEFAULT_NAME).fill_null(False)
        lacks_blank = pc.or_(pc.is_null(self._all["template_id"]), pc.or_(is_finished(self._all), is_from_identify))
        self._is_waiting = pc.and_(self._is_ours, lacks_blank)
        self._positions = read_positions(workspace)

    def waiting(self) -> list[Entry]:
        """Returns those that have yet to gain a blank. All are read, since known captions are not sorted into boxes."""
        memes = self._all.filter(self._is_waiting).select(["meme_id", "rendered_id"])
        return [Entry(WORKSPACE, name, image) for name, image in zip(*memes.to_pydict().values(), strict=True)]

    @cached_property
    def known_blanks(self) -> list[Entry]:
        memes = self._all.filter(pc.and_not(pc.is_valid(self._all["template_id"]), self._is_waiting))
        blanks = memes.group_by("template_id").aggregate([("template", "min")]).sort_by("template_id")
        names = zip(blanks["template_id"].to_pylist(), blanks["template_min"].to_pylist(), strict=True)
        return [Entry(WORKSPACE, image, image, boxes=(), template=name or image) for image, name in names]

    def positions(self) -> Positions:
        """Returns the positions of the known blanks."""
        return {blank.image_id: positions_on(self._positions, blank.image_id) for blank in self.known_blanks}

    def template_names(self) -> list[str]:
        return list(pc.unique(self._all["template"]).drop_null().to_pylist())

    def paths(self) -> dict[str, str]:
        """Returns the path that each image was imported by."""
        memes = self._all.filter(self._is_waiting).select(["rendered_id", FILE])
        return {image: path or "" for image, path in zip(*memes.to_pydict().values(), strict=True)}

    def store(self, memes: Sequence[MemeParts]) -> None:
        """Gives the memes their blanks and captions. What people have supplied stays, and so do known positions."""
        ids = {template: store_image(self._workspace, template.blank) for template in templates_of(memes)}
        # A known blank's other captions may not fit the boxes that were learnt from these few memes.
        settled = {*self._positions, *self.positions()}
        learnt = {image: each.positions for each, image in ids.items() if each.positions and image not in settled}
        if learnt:
            write_positions(self._workspace, {**self._positions, **learnt})
        known = {row["meme_id"]: row for row in self._all.filter(self._is_waiting).to_pylist()}
        rows = [_revised(known[meme.id], meme, ids) for meme in memes]
        changed = [row for row in rows if any(known[row["meme_id"]][name] != value for name, value in row.items())]
        if changed:
            add_memes(self._workspace, table_of(changed), replace=True)

    def parts(self, problems: Mapping[str, str]) -> list[MemeParts]:
        """Returns what they are made of, whichever run found that."""

        @cache
        def template(name: str | None, image: str) -> Template:
            blank = read_stored_image(self._workspace, image)
            return Template(name or image, blank, positions_on(self._positions, image))

        memes = self._all.append_column("has_blank", pc.invert(self._is_waiting)).filter(self._is_ours)
        return [
            MemeParts(
                id=row["meme_id"],
                file=row[FILE] or row["meme_id"],
                template=template(row["template"], row["template_id"]) if row["has_blank"] else None,
                boxes=row["boxes"],
                inferred=row[INFERRED] or "",
                problem=problems.get(row["meme_id"]),
            )
            for row in memes.to_pylist()
        ]


def _revised(known: Mapping[str, Any], meme: MemeParts, ids: Mapping[Template, str]) -> dict[str, Any]:
    """Returns the row to offer. A meme that is left without any blank is marked, so that encoders see its image."""
    guessed = (known[INFERRED] or "").split()
    fields: dict[str, Any] = {}
    if meme.template:
        if not known["template"] or "template" in guessed:
            fields["template"] = meme.template.name
        fields["template_id"] = ids[meme.template]
    if meme.boxes and (not known["boxes"] or "boxes" in guessed):
        fields["boxes"] = meme.boxes
    row = fields | {"meme_id": meme.id, INFERRED: inferred_too(known, fields) or None}
    if meme.template or not known["template_id"]:
        row[FINISHED] = not meme.template
    return row
