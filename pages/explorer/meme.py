"""One meme's page: its labels, predictions, family and neighbours."""

from typing import Any

import numpy as np
from fastapi import Response

from ...corpus.drawing import with_text_beneath
from ...results.browsing.catalog import Catalog
from ...results.browsing.finder import Finder, Found
from ...results.browsing.likeness import spaces_of
from ...results.browsing.searches import Search
from ...results.experiment_summary import Experiment
from .cards import Card, cards_of, short_name
from .site import Site

_RELATIVES = 10
_COLUMNS = ("votes", "views", "rendered_url", "template_url")


def meme_page(site: Site, meme_id: str) -> Response:
    finder = site.finder()
    catalog = finder.catalog
    row = catalog.row_of(meme_id)
    [meme] = catalog.memes_at([row])
    owned = _values(catalog, row, catalog.owned)
    experiments = [each for each in catalog.answers.values() if isinstance(each.source, Experiment)]
    answers = [(each, each.of_meme(row)) for each in experiments]
    family = next(((name, value) for name, value in owned.items() if name.endswith(".family")), None)
    kin = family or (("template", meme["template"]) if meme["template"] else None)
    return site.page(
        "meme.html",
        card=Card.of(meme, {}),
        template=meme["template"],
        is_caption_below=with_text_beneath(site.workspace, [meme]),
        columns=_values(catalog, row, [*_COLUMNS, *catalog.names.further]),
        sets=[name for name, field in catalog.sets.items() if catalog.field(field).values[row].as_py()],
        owned={
            kind: {short_name(name): value for name, value in owned.items() if name.startswith(f"{kind}.")}
            for kind in ("labels", "verdicts", "predictions")
        },
        simulated=[name for name in catalog.simulated if any(key.startswith(f"labels.{name}.") for key in owned)],
        answers=[(each, answer) for each, answer in answers if answer],
        doubts=[doubt for doubts in catalog.doubts.values() for doubt in doubts],
        family=kin and _family(finder, row, *kin),
        likenesses={space.title: Search(like=meme_id, by=name) for name, space in spaces_of(site.workspace).items()},
    )


def _values(catalog: Catalog, row: int, fields: list[str]) -> dict[str, Any]:
    values = {name: catalog.field(name).values[row].as_py() for name in fields}
    return {name: value for name, value in values.items() if value is not None}


def _family(finder: Finder, row: int, field: str, value: str) -> dict[str, Any]:
    """Returns the memes that `identify` put in its family, or else those on its template."""
    search = Search(filters=((field, value),))
    rows = np.flatnonzero(finder.flags(search))
    others = Found(rows[rows != row])
    cards = cards_of(finder.catalog, others, slice(_RELATIVES))
    return {
        "is_template": field == "template",
        "name": value,
        "search": search,
        "others": len(others.rows),
        "cards": cards,
    }
