"""The data card of a published data set, in Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.labels import are_simulated, class_names
from ..corpus.schema import INFERRED
from ..corpus.splits import split_names
from ..storage.workspace import Workspace
from .columns import count_each, count_templates, with_template

COLUMNS = {
    "meme_id": "The meme's id",
    "template": "The template's name",
    "template_id": "The SHA-256 of the blank image",
    "caption": "The boxes, joined by spaces",
    "boxes": "The captions, in order",
    "finished": "Whether the meme is known only as a finished image",
    "label": "The class's number, where there is one",
    "class_name": "The class's name, where there is one",
    "score": "The real-valued score, where there is one",
    "anchors": "The words that annotators found funny, each with its count",
    "split": "The split that came with the labels",
    "fold": "The fold, from 0",
}
"""The columns that memetrics publishes of its own, in order."""

_OF_INFERRED = "The fields that memetrics inferred from the image. `boxes` marks captions that were read by OCR"
_OF_SOURCE = "The source's own column, as text, unchecked"
_OF_PREDICTIONS = "Predictions are guesses, not labels. A model may have been trained on these memes, and so look good."


def prediction_meaning(model: str, field: str) -> str:
    what = {"class": "The likeliest class", "probability": "The probability of the second of its two classes"}
    of_class = f"The probability of {_code(field.removeprefix('probability_'))}"
    return f"{what.get(field, of_class)}, as PREDICTED by the model {_code(model)}"


def card_text(
    workspace: Workspace,
    labels: str,
    memes: pa.Table,
    published: Sequence[str],
    further: Sequence[str],
    predicted: Mapping[str, str],
) -> str:
    """Returns the card. `memes` has all that is known of them, and `predicted` says what each such column holds."""
    classes = count_each(memes["class_name"], class_names(workspace, labels))
    splits = count_each(memes["split"], split_names(memes)) if "split" in {*published} - {*further} else {}
    holds = {**COLUMNS, **dict.fromkeys(further, _OF_SOURCE), INFERRED: _OF_INFERRED, **predicted}
    paragraphs = [
        f"# {labels}",
        f"{_size(memes)}. {sum(classes.values()):,} have a class. Made with memetrics {version('memetrics')}.",
        *_cautions(memes, are_simulated(workspace, labels)),
        _table("Class | Number | Memes", [f"{_code(c)} | {n} | {classes[c]:,}" for n, c in enumerate(classes)]),
        _table("Split | Memes", [f"{_code(name)} | {count:,}" for name, count in splits.items()]),
        _table("Column of `memes.parquet` | Holds", [f"{_code(name)} | {holds[name]}" for name in published]),
        _fold_advice(memes) if "fold" in published else "",
        _OF_PREDICTIONS if predicted.keys() & published else "",
        "Captions may be offensive.",
        "## For the publisher to fill in",
        "- Where and when the memes were collected:\n- Who labelled them, on what instructions and for what pay:\n"
        + "- What the source's own columns hold, and whether they name people:\n" * bool(further)
        + "- Licence, and how to cite:",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _size(memes: pa.Table) -> str:
    size, placed = f"{len(memes):,} memes", len(with_template(memes))
    if not placed:
        return size
    return f"{size}{f', {placed:,} of them' * (placed < len(memes))} on {count_templates(memes):,} templates"


def _cautions(memes: pa.Table, simulated: bool) -> Iterator[str]:
    if "synthetic" in memes.column_names and (count := pc.sum(memes["synthetic"]).as_py()):
        yield f"**{count:,} of these memes are SYNTHETIC.**"
    if simulated:
        yield "**The labels come from SIMULATED annotators.**"
    if INFERRED in memes.column_names:
        for field, caution in [("boxes", "captions were read by OCR"), ("template_id", "templates were inferred")]:
            if count := pc.sum(pc.match_substring(memes[INFERRED], field)).as_py():
                yield f"For {count:,} of these memes, the {caution}, and may be wrong."


def _fold_advice(memes: pa.Table) -> str:
    folds = f"There are {pc.count_distinct(memes['fold']).as_py()} folds."
    at_random = "dealt out at random, so similar ones may be in different folds."
    if not (placed := len(with_template(memes))):
        return f"{folds} The memes were {at_random}"
    advice = f"{folds} No template is in two. Test on whole folds: memes on one template resemble each other."
    return advice + f" Memes without a template were {at_random}" * (placed < len(memes))


def _table(header: str, rows: list[str]) -> str:
    rule = "|---" * (header.count("|") + 1) + "|"
    return "\n".join([f"| {header} |", rule, *(f"| {row} |" for row in rows)]) if rows else ""


def _code(text: str) -> str:
    """Returns a user's text as a code span that cannot leave its table cell."""
    text = " ".join(text.split()).replace("|", r"\|")
    fence = "`" + max(re.findall("`+", text), key=len, default="")
    return f"`{text}`" if fence == "`" else f"{fence} {text} {fence}"
