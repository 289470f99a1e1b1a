"""A workspace's finished memes, before and after they are taken apart."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.changes import add_memes
from ...corpus.images import read_stored_image, store_image
from ...corpus.memes import Corpus
from ...corpus.positions import read_positions, write_positions
from ...corpus.schema import FILE, FINISHED, INFERRED, inferred_too, is_finished, is_inferred, table_of
from ...storage.errors import InputError
from ...storage.workspace import Workspace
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
        # `identify` also gives templates, but no positions. Its memes are still to be taken apart.
        self.positions = read_positions(workspace)
        is_placed = pc.is_in(self._all["template_id"], pa.array(list(self.positions), pa.string()))
        self._is_waiting = pc.and_not(self._is_ours, pc.and_not(is_placed, is_finished(self._all)))

    def waiting(self) -> list[Entry]:
        """Returns those that have yet to gain a blank. All are read, since known captions are not sorted into boxes."""
        memes = self._all.filter(self._is_waiting).select(["meme_id", "rendered_id"])
        return [Entry(WORKSPACE, name, image) for name, image in zip(*memes.to_pydict().values(), strict=True)]

    def known_blanks(self) -> list[Entry]:
        memes = self._all.filter(pc.and_not(pc.is_valid(self._all["template_id"]), self._is_waiting))
        blanks = memes.group_by("template_id").aggregate([("template", "min")]).sort_by("template_id").to_pylist()
        return [
            Entry(
                WORKSPACE,
                each["template_id"],
                each["template_id"],
                boxes=(),
                template=_name(each["template_min"], each),
            )
            for each in blanks
        ]

    def template_names(self) -> list[str]:
        return list(pc.unique(self._all["template"]).drop_null().to_pylist())

    def paths(self) -> dict[str, str]:
        """Returns the path that each image was imported by."""
        memes = self._all.filter(self._is_waiting).select(["rendered_id", FILE])
        return {image: path or "" for image, path in zip(*memes.to_pydict().values(), strict=True)}

    def store(self, memes: Sequence[MemeParts]) -> None:
        """Gives the memes their blanks and captions. What people have supplied stays, and so do known positions."""
        ids = {template: store_image(self._workspace, template.blank) for template in templates_of(memes)}
        positions = {image: template.positions for template, image in ids.items()} | dict(self.positions)
        if len(positions) > len(self.positions):
            write_positions(self._workspace, positions)
        known = {row["meme_id"]: row for row in self._all.filter(self._is_waiting).to_pylist()}
        rows = [_revised(known[meme.id], meme, ids) for meme in memes]
        changed = [row for row in rows if any(known[row["meme_id"]][name] != value for name, value in row.items())]
        if changed:
            add_memes(self._workspace, table_of(changed), replace=True)

    def parts(self, problems: Mapping[str, str]) -> list[MemeParts]:
        """Returns what they are made of, whichever run found that."""

        @cache
        def template(name: str, image: str) -> Template:
            return Template(name, read_stored_image(self._workspace, image), self.positions[image])

        memes = self._all.append_column("has_blank", pc.invert(self._is_waiting)).filter(self._is_ours)
        return [
            MemeParts(
                id=row["meme_id"],
                file=row[FILE] or row["meme_id"],
                template=template(_name(row["template"], row), row["template_id"]) if row["has_blank"] else None,
                boxes=row["boxes"],
                inferred=row[INFERRED] or "",
                problem=problems.get(row["meme_id"]),
            )
            for row in memes.to_pylist()
        ]


def _name(name: str | None, row: Mapping[str, Any]) -> str:
    return name or str(row["template_id"])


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
