"""The data card of a published data set, in Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.labels import ANSWERS, are_simulated, class_names
from ..corpus.schema import GENERATED, INFERRED, count_generated, is_inferred
from ..corpus.splits import split_names
from ..storage.workspace import Workspace
from .columns import count_each, count_templates, with_template

COLUMNS = {
    "meme_id": "The meme's id",
    "template": "The template's name",
    "template_id": "The SHA-256 of the blank image",
    "template_image": "The path of the blank image",
    "rendered_image": "The path of the finished image",
    "caption": "The boxes, joined by spaces",
    "boxes": "The captions, in order",
    "finished": "Whether the meme is known only as a finished image",
    "label": "The class's number, where there is one",
    "class_name": "The class's name, where there is one",
    "score": "The real-valued score, where there is one",
    ANSWERS: "How many people gave a label, of which `label` is the commonest",
    "anchors": "The words that annotators found funny, each with its count",
    "split": "The split that came with the labels",
    "fold": "The fold, from 0. A meme has none if that would part it from a copy",
}
"""The columns that memetrics publishes of its own, in order."""

# Or else `datasets` would guess which files are the data, and take a stray test-notes.csv for them.
_FOR_HUGGING_FACE = "---\nconfigs:\n- config_name: default\n  data_files: memes.parquet\n---"
_OF_INFERRED = "The fields that memetrics inferred from the image. `boxes` marks captions that were read by OCR"
_OF_GENERATED = "The language model that wrote the caption. It is empty where a person did"
_OF_SOURCE = "The source's own column, as text, unchecked"
_OF_IMAGES = "The images are as they were collected, with any metadata. Their rights stay with their owners."
_OF_PREDICTIONS = "Predictions are guesses, not labels. A model may have been trained on these memes, and so look good."


def prediction_meaning(model: str, field: str, asked: str | None) -> str:
    what = {"class": "The likeliest class", "probability": "The probability of the second of its two classes"}
    of_class = f"The probability of {_code(field.removeprefix('probability_'))}"
    origin = f"among the answers of {_code(asked)}" if asked else f"as PREDICTED by the model {_code(model)}"
    return f"{what.get(field, of_class)}, {origin}"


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
    holds = {
        **COLUMNS,
        **dict.fromkeys(further, _OF_SOURCE),
        INFERRED: _OF_INFERRED,
        GENERATED: _OF_GENERATED,
        **predicted,
    }
    paragraphs = [
        _FOR_HUGGING_FACE,
        f"# {labels}",
        f"{_size(memes)}. {sum(classes.values()):,} have a class. Made with memetrics {version('memetrics')}.",
        *_cautions(memes, are_simulated(workspace, labels)),
        _table("Class | Number | Memes", [f"{_code(c)} | {n} | {classes[c]:,}" for n, c in enumerate(classes)]),
        _table("Split | Memes", [f"{_code(name)} | {count:,}" for name, count in splits.items()]),
        _table("Column of `memes.parquet` | Holds", [f"{_code(name)} | {holds[name]}" for name in published]),
        _fold_advice(memes) if "fold" in published else "",
        _OF_PREDICTIONS if predicted.keys() & published else "",
        "Captions may be offensive.",
        _OF_IMAGES if {"template_image", "rendered_image"} & {*published} else "",
        "## For the publisher to fill in",
        "- Where and when the memes were collected:\n- Who labelled them, on what instructions and for what pay:\n"
        + ("- What the source's own columns hold, and whether they name people:\n" if further else "")
        + "- Licence, and how to cite:",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _size(memes: pa.Table) -> str:
    size = f"{len(memes):,} memes"
    placed = len(with_template(memes))
    if not placed:
        return size
    if placed < len(memes):
        size += f", {placed:,} of them"
    return f"{size} on {count_templates(memes):,} templates"


def _cautions(memes: pa.Table, simulated: bool) -> Iterator[str]:
    count = pc.sum(memes["synthetic"]).as_py() if "synthetic" in memes.column_names else 0
    if count:
        yield f"**{count:,} of these memes are SYNTHETIC.**"
    for model, count in count_generated(memes).items():
        yield f"**{count:,} of these captions were GENERATED by {_code(model)}.**"
    if simulated:
        yield "**The labels come from SIMULATED annotators.**"
    for field, caution in [("boxes", "captions were read by OCR"), ("template_id", "templates were inferred")]:
        count = pc.sum(is_inferred(memes, field)).as_py()
        if count:
            yield f"For {count:,} of these memes, the {caution}, and may be wrong."


def _fold_advice(memes: pa.Table) -> str:
    folds = f"There are {pc.count_distinct(memes['fold']).as_py()} folds."
    at_random = "dealt out at random, with copies together, so similar ones may be in different folds."
    placed = len(with_template(memes))
    if not placed:
        return f"{folds} The memes were {at_random}"
    advice = f"{folds} No template is in two. Test on whole folds: memes on one template resemble each other."
    if placed < len(memes):
        advice += f" Memes without a template were {at_random}"
    return advice


def _table(header: str, rows: list[str]) -> str:
    rule = "|---" * (header.count("|") + 1) + "|"
    return "\n".join([f"| {header} |", rule, *(f"| {row} |" for row in rows)]) if rows else ""


def _code(text: str) -> str:
    """Returns a user's text as a code span that cannot leave its table cell."""
    text = " ".join(text.split()).replace("|", r"\|")
    fence = "`" + max(re.findall("`+", text), key=len, default="")
    return f"`{text}`" if fence == "`" else f"{fence} {text} {fence}"
