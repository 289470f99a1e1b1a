"""Entries, outlines and comparisons that are written down, so that judging needs no image."""

from memetrics.analysis.memetics.comparison import Comparison
from memetrics.analysis.memetics.kinship import Matches
from memetrics.analysis.memetics.layout import Layout
from memetrics.analysis.memetics.novelty import Novelty
from memetrics.analysis.memetics.picture import Box
from memetrics.features.descriptions.store import Outline, Stored
from memetrics.results.verdicts import WORKSPACE, Entry

FRAME = Box(0, 0, 100, 100)


def outline(image, text="", imagery=2, form="character"):
    """An image on which OCR read this text."""
    layout = Layout(FRAME, [FRAME], is_divided=False, imagery=imagery, text=len(text), form=form)
    return Outline(Stored("descriptions", 0, image), layout, [text], is_read=True, thumbnail=b"", lead=None)


def outlines(**texts):
    return {image: outline(image, text) for image, text in texts.items()}


def finished(image, name=None):
    return Entry(WORKSPACE, name or image, image)


def on_blank(image, *boxes, name=None):
    return Entry(WORKSPACE, name or " ".join(boxes), image, boxes=boxes, template=f"the {image}")


def shared(share=1.0, *, other_text=False, other_imagery=False, strength=0.9):
    whole = (0, 0, 1, 1)
    return Comparison(whole, whole, share, share, [share], True, strength, Novelty(other_text, other_imagery, ""))


def matches(**comparisons):
    return Matches(comparisons, nearest=0.0)
