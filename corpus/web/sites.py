"""The sites that can be scraped. Listing them imports none of their parsers."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .site import Site

SITES = {"imgflip": "imgflip:Imgflip", "memegenerator": "memegenerator:MemeGenerator"}
"""Each one's `Site` class, as a path from this folder."""


def site_named(name: str, base_url: str | None = None) -> "Site":
    site: Site = resolve_name(f"{__package__}.{SITES[name]}")(base_url)
    return site
