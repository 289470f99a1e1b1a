"""Finds the image and the caption in rows of labels that have them under a header of their own, or inside an object."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.tables.nested import parse_nested
from .copies import plain_captions
from .label_checks import image_stem, known_image_stems
from .label_files import LabelRow
from .memes import Corpus
from .schema import captions
from .sources.names import IMAGE_ENDING

_ROWS_SAMPLED = 200

Columns = dict[str, list[str]]
"""Some rows' texts, by the name that `--column` would give their column."""


def find_other_columns(corpus: Corpus, rows: Sequence[LabelRow], chosen: Mapping[str, str]) -> dict[str, str]:
    """Returns the column of the `image` and of the `caption`, where the rows have none and the user named none.

    It is one in which most cells are the image, or the caption, of one meme or another.
    """
    sample = rows[:: max(1, len(rows) // _ROWS_SAMPLED)]
    columns: Columns = defaultdict(list)
    for row in sample:
        for name, text in _texts_in(row).items():
            columns[name].append(text)
    found = {}
    if "image" not in chosen and not any(row.image for row in sample):
        found["image"] = _fullest(_counts_of_images(corpus, columns), len(sample))
    if "caption" not in chosen and not any(row.caption for row in sample):
        found["caption"] = _fullest(_counts_of_captions(corpus, columns), len(sample))
    return {field: name for field, name in found.items() if name}


def with_other_columns(rows: Sequence[LabelRow], columns: Mapping[str, str]) -> Sequence[LabelRow]:
    def filled(row: LabelRow) -> LabelRow:
        texts = _texts_in(row)
        values: dict[str, Any] = {field: texts.get(name) for field, name in columns.items()}
        return replace(row, **values)

    return list(map(filled, rows)) if columns else rows


def _counts_of_images(corpus: Corpus, columns: Columns) -> dict[str, int]:
    files = {name: [text for text in texts if IMAGE_ENDING.search(text)] for name, texts in columns.items()}
    if not any(files.values()):
        return {}
    known = known_image_stems(corpus)
    return {name: sum(image_stem(text) in known for text in texts) for name, texts in files.items()}


def _counts_of_captions(corpus: Corpus, columns: Columns) -> dict[str, int]:
    # A single word, or one that every row repeats, may be a caption by chance.
    phrases = {name: list({text for text in texts if " " in text}) for name, texts in columns.items()}
    if not any(phrases.values()):
        return {}
    known = plain_captions(captions(corpus.read(["boxes"])["boxes"]))
    said = {name: plain_captions(pa.array(texts, pa.string())) for name, texts in phrases.items() if texts}
    return {name: len(texts.drop_null().filter(pc.is_in(texts.drop_null(), known))) for name, texts in said.items()}


def _fullest(counts: Mapping[str, int], rows: int) -> str | None:
    most = [name for name, count in counts.items() if count > rows / 2]
    return max(most, key=counts.__getitem__, default=None)


def _texts_in(row: LabelRow) -> dict[str, str]:
    texts: dict[str, str] = {}
    for header, cell in row.row.cells.items():
        texts.update(_leaves(header, parse_nested(cell) or cell))
    return texts


def _leaves(name: str, value: Any, depth: int = 3) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, list | dict) and depth:
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name}.{key}", each, depth - 1)
