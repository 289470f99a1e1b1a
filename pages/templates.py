"""The Jinja set-up of every page. Users' text is always escaped."""

import base64
from pathlib import Path

import jinja2

from ..analysis.humor.metrics import title_of

FOLDER = Path(__file__).parent

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(FOLDER),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "count": "{:,}".format,
    "metric_title": title_of,
    "percent": lambda share: f"{100 * share:.1f}",
    "points": lambda share: f"{100 * share:+.1f}",
}


def render(template: str, /, **values: object) -> str:
    """Returns the page of a template, which is named by its path from this folder."""
    return _TEMPLATES.get_template(template).render(values)


def data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
