"""The paper's eight steps, in its order. The first that finds a memetic element decides."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .comparison import Comparison
from .layout import Layout

TREND_IMAGES = 3

_WHOLE = 0.7
_WELL_OVER_HALF = 0.6
_MOST = 0.5
_SOME = 0.35
_A_TRACE = 0.01


@dataclass(frozen=True)
class Relative:
    """A related but distinct image. One that shares only the text has no comparison."""

    number: int
    comparison: Comparison | None = None


@dataclass(frozen=True)
class Evidence:
    layout: Layout
    relatives: dict[int, Comparison]
    same_text: Sequence[int] = ()
    """Images with this one's text that look neither like it nor like each other."""
    nearest: float = 0
    """The cosine to the likest image that shares nothing."""


@dataclass(frozen=True)
class Finding:
    verdict: str
    step: int
    confidence: float
    """From 0 to 1. It ranks verdicts for review, and is no probability."""
    relatives: Sequence[Relative] = ()
    """The clearest first."""


Step = Callable[[Evidence], Finding | None]


def apply_protocol(evidence: Evidence) -> list[Finding]:
    """Returns a finding for each type that fits the image. The first is the verdict."""
    layout = evidence.layout
    lesser = min(layout.text, layout.imagery)
    if lesser < 1:
        return [Finding("nMM", 0, 1 - lesser / 2)]
    findings: dict[str, Finding] = {}
    for step in (whole_image, by_layout(layout), superimposed_elements, reused_text):
        finding = step(evidence)
        if finding:
            findings.setdefault(finding.verdict, finding)
    return list(findings.values()) or [no_element(evidence)]


def whole_image(evidence: Evidence) -> Finding | None:
    """Step 1: another image has the same background."""
    if evidence.layout.form == "white space":
        return None

    def is_same_background(each: Comparison) -> bool:
        return each.in_one_piece and min(each.share, each.their_share) >= _WHOLE and min(each.panel_shares) >= _SOME

    return _finding(_template_type(evidence.layout), 1, evidence, is_same_background)


def by_layout(layout: Layout) -> Step:
    """Step 2: the layout says which piece of the image to look for."""
    return {"panels": each_panel, "white space": without_white_space}.get(layout.form, without_text)


def without_text(evidence: Evidence) -> Finding | None:
    """Step 3: the picture under the caption is in another image, however that is cropped or framed."""
    return _finding(_template_type(evidence.layout), 3, evidence, lambda each: each.share >= _MOST)


def each_panel(evidence: Evidence) -> Finding | None:
    """Step 4: a reused panel is a transferred symbol. Where several are reused together, they are a format."""

    def is_format(each: Comparison) -> bool:
        return each.share >= _WELL_OVER_HALF or sum(share >= _SOME for share in each.panel_shares) >= 2

    format_macro = _finding("FM", 4, evidence, is_format)
    return format_macro or _finding("TS", 4, evidence, lambda each: max(each.panel_shares) >= _SOME)


def without_white_space(evidence: Evidence) -> Finding | None:
    """Step 5: the picture beside the caption is in another image."""
    return _finding("MI", 5, evidence, lambda each: each.share >= _MOST)


def superimposed_elements(evidence: Evidence) -> Finding | None:
    """Step 6: a piece of the picture is in another image, and the rest is not."""
    return _finding("TS", 6, evidence, lambda each: _A_TRACE < each.share < _MOST)


def reused_text(evidence: Evidence) -> Finding | None:
    """Step 7: the text stands on several unlike images."""
    images = len(evidence.same_text) + 1
    if images < TREND_IMAGES:
        return None
    return Finding("MT", 7, 1 - 1 / images, list(map(Relative, evidence.same_text)))


def no_element(evidence: Evidence) -> Finding:
    """Step 8: nothing is reused. A close look-alike that failed verification leaves doubt."""
    return Finding("nMIT", 8, min(1, 0.5 + (1 - evidence.nearest)))


def _template_type(layout: Layout) -> str:
    return "CM" if layout.form == "character" else "FM"


def _finding(verdict: str, step: int, evidence: Evidence, fits: Callable[[Comparison], bool]) -> Finding | None:
    fitting = [(number, each) for number, each in evidence.relatives.items() if fits(each)]
    fitting.sort(key=lambda pair: -pair[1].strength * pair[1].share)
    doubt = math.prod(1 - 0.9 * each.strength for _, each in fitting[:2])
    return Finding(verdict, step, 1 - doubt, [Relative(*pair) for pair in fitting]) if fitting else None
