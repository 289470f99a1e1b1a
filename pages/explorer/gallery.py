"""The gallery: a page of a search's memes, under the form that chooses them."""

import math
import re
import shlex

import numpy as np
from fastapi import Response

from ...results.browsing.catalog import SHUFFLED, Catalog
from ...results.browsing.export import fields_in
from ...results.browsing.finder import Found
from ...results.browsing.likeness import NEAREST, spaces_of
from ...results.browsing.searches import Search
from ...storage.errors import InputError
from .cards import cards_of, short_name
from .site import Site

PER_PAGE = 30
_NEIGHBOURS = 10


def gallery_page(site: Site, search: Search, number: int) -> Response:
    try:
        finder = site.finder()
    except InputError as error:
        return site.page("refusal.html", message=str(error))
    catalog = finder.catalog
    spaces = spaces_of(site.workspace)
    problem = None
    try:
        found = finder.find(search)
        fields = fields_in(catalog, search)
    except InputError as error:  # shown beside the form, which keeps what was typed
        found = Found(np.empty(0, np.intp))
        fields = []
        problem = str(error)
    pages = max(1, math.ceil(len(found.rows) / PER_PAGE))
    number = min(max(1, number), pages)
    chosen = []
    if search.set:
        chosen += ["--set", search.set]
    if search.where:
        chosen += ["--where", search.where]
    recipe = next(iter(spaces), "minilm")
    return site.page(
        "gallery.html",
        search=search,
        catalog=catalog,
        found=found,
        problem=problem,
        doubts=_doubts(catalog, fields, search),
        memes=cards_of(catalog, found, slice((number - 1) * PER_PAGE, number * PER_PAGE), fields),
        number=number,
        pages=pages,
        spaces=spaces.values(),
        nearest=NEAREST,
        sets={name: name for name in (*catalog.sets, search.set) if name},
        filters=_filters(catalog, search),
        in_force=_in_force(catalog, search),
        orders={name: _title(catalog, name) for name in (SHUFFLED, *catalog.scores, search.sort) if name},
        answers=[each for name, each in catalog.answers.items() if f"{name}:label" in fields],
        atlas_command=shlex.join(["memetrics", "explore", "--atlas", recipe, *chosen, "-w", site.workspace.url]),
    )


def neighbours_page(site: Site, meme_id: str) -> Response:
    """Returns the part of a meme's page that may have to wait for vectors to be read."""
    finder = site.finder()
    try:
        found = finder.find(Search(like=meme_id))
    except InputError as error:
        return site.page("neighbours.html", problem=str(error))
    return site.page(
        "neighbours.html", problem=None, found=found, memes=cards_of(finder.catalog, found, slice(_NEIGHBOURS))
    )


def _doubts(catalog: Catalog, fields: list[str], search: Search) -> list[str]:
    """Returns what to say of the stale results that the search may rest on."""
    doubts = []
    for model, own in catalog.doubts.items():
        is_shown = any(field.startswith((f"predictions.{model}.", f"{model}/")) for field in fields)
        if is_shown or re.search("probability|class", search.where, re.IGNORECASE):
            doubts += own
    for name, answers in catalog.answers.items():
        if answers.why_stale and any(field.startswith(f"{name}:") for field in fields):
            doubts.append(f"These are answers of {answers.title}, made {answers.why_stale}.")
    return doubts


def _filters(catalog: Catalog, search: Search) -> list[tuple[str, str, dict[str, str], str]]:
    """Returns the field, title, choices and chosen value of the usual filters, and of any other that the search has."""
    chosen = dict(search.filters)
    filters = []
    for name in dict.fromkeys([*catalog.categories, *(name for name in chosen if name != "template")]):
        try:
            choices = list(catalog.field(name).choices)
        except InputError:
            choices = []
        value = chosen.get(name, "")
        filters.append((name, short_name(name), {each: each for each in (*choices, value) if each}, value))
    return filters


def _in_force(catalog: Catalog, search: Search) -> list[str]:
    """Returns a few words on each filter and on the order. On a phone, the form that shows them is closed."""
    words = [f"{short_name(name)}: {value}" for name, value in search.filters]
    if search.set:
        words.insert(0, f"set: {search.set}")
    if search.where:
        words.append(f"where: {search.where}")
    if search.sort == SHUFFLED:
        words.append(SHUFFLED)
    elif search.sort:
        words.append(f"{'lowest' if search.order == 'ascending' else 'highest'} first: {_title(catalog, search.sort)}")
    return words


def _title(catalog: Catalog, field: str) -> str:
    owner, _, part = field.partition(":")
    return f"{part}, {catalog.answers[owner].title}" if owner in catalog.answers else short_name(field)
