"""explore: serves the explorer on loopback."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass

from ...pages.explorer.app import make_app
from ...pages.explorer.site import Site
from ...results.browsing.searches import Search
from ...results.summary import Summary
from ..run import WorkspaceLike, open_workspace
from ..serving import address_of, listen, serve, until_stopped
from .atlas import atlas_beside
from .settings import ExploreSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExploreSummary(Summary):
    address: str

    def __str__(self) -> str:
        return "The explorer has stopped."


def explore(workspace: WorkspaceLike, settings: ExploreSettings | None = None) -> ExploreSummary:
    """Prints the explorer's address, and serves it until Ctrl-C. It writes nothing to the workspace.

    Args:
        workspace: A folder, an S3 prefix or a `Workspace`.
        settings: `ExploreSettings`, with the options of `memetrics explore`.

    >>> explore("my-memes", ExploreSettings(where="votes > 10"))  # doctest: +SKIP
    The explorer is at http://127.0.0.1:8100/?where=votes+%3E+10
    """
    settings = settings or ExploreSettings()
    site = Site(open_workspace(workspace))
    search = Search(set=settings.set or "", where=settings.where or "")
    with listen("127.0.0.1", settings.port) as listener, ExitStack() as stack:
        address = f"{address_of(listener)}/"
        with until_stopped():
            log.info("Reading the workspace.")
            if search.query:
                site.finder().find(search)  # a mistake in it is better told here than in a browser
            site.prepare()
            if settings.atlas:
                site.atlas = stack.enter_context(atlas_beside(site.finder(), search, settings, address))
            link = f"{address}?{search.query}" if search.query else address
            print(f"The explorer is at {link}", flush=True)
            serve(make_app(site), listener)
    return ExploreSummary(address)
