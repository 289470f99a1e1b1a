"""The Jinja set-up of every page. Users' text is always escaped."""

import base64
import re
from collections.abc import Iterator
from contextvars import ContextVar
from itertools import count
from pathlib import Path

import jinja2
from jinja2.runtime import Context
from markupsafe import Markup, escape
from selectolax.lexbor import LexborHTMLParser

from ..analysis.learning.metrics import title_of
from ..results.pasting import with_workspace

FOLDER = Path(__file__).parent

_MOST_COLUMNS_ON_A_PHONE = 3
_NUMBERS: ContextVar[Iterator[int]] = ContextVar("numbers")  # for ids, anew on each page


def _table(rows: str, name: str) -> Markup:
    """Makes rows, of which the first has the headers, into a table. On a phone, each cell of a wide one has its own."""
    table = LexborHTMLParser(f"<table>{rows}</table>").css_first("table", strict=True)
    assert table is not None
    head, *body = table.css("tr")
    titles = [" ".join(cell.text().split()) for cell in head.css("th")]
    table.attrs["id"] = name
    if len(titles) > _MOST_COLUMNS_ON_A_PHONE:
        table.attrs["class"] = "wide"
        for row in body:
            for title, cell in zip(titles, row.css("td"), strict=True):
                cell.attrs["data-title"] = title
    return Markup('<div class="scroll" tabindex="0">{}</div>').format(Markup(table.html))


def _with_contents(sections: str) -> Markup:
    """Puts a list of links to the sections before them."""
    page = LexborHTMLParser(sections)
    links = Markup()
    for number, heading in enumerate(page.css("h2"), 1):
        heading.attrs["id"] = heading.id or f"section-{number}"
        links += Markup('<li><a href="#{}">{}</a></li>').format(heading.id, " ".join(heading.text().split()))
    assert page.body is not None
    contents = Markup('<nav aria-label="Contents"><h2>Contents</h2><ul class="contents">{}</ul></nav>').format(links)
    return contents + Markup(page.body.inner_html)


@jinja2.pass_context
def _with_code(context: Context, message: str) -> Markup:
    """Sets what a message has in backticks as code. Its commands get the page's `workspace_url`."""
    message = with_workspace(message, context.get("workspace_url"))
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(message))))


@jinja2.pass_context
def _command(context: Context, *words: str) -> Markup:
    return _with_code(context, f"`memetrics {' '.join(words)}`")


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
    "points": lambda share: f"{100 * share:+z.1f}",
    "table": _table,
    "with_code": _with_code,
    "with_contents": _with_contents,
}
_TEMPLATES.globals |= {"command": _command, "new_number": lambda: next(_NUMBERS.get())}


def render(template: str, /, **values: object) -> str:
    """Returns the page of a template, which is named by its path from this folder."""
    _NUMBERS.set(count())
    page = _TEMPLATES.get_template(template).render(values)
    return page.encode(errors="replace").decode()  # a file's name need not be Unicode


def data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
