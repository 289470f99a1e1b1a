"""fetch: download the images of memes that were imported with only their URLs."""

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.stage import nearly_all
from ...corpus.changes import add_memes
from ...corpus.own_images import is_one_each
from ...corpus.schema import INFERRED, is_inferred
from ...corpus.sets import select_memes
from ...results.losses import require_whole_corpus
from ...storage.errors import IncompleteError, InputError
from ..run import ClusterLike, Run, WorkspaceLike
from .settings import FetchSettings
from .visiting import Visitor, WebSummary


def fetch_images(
    workspace: WorkspaceLike, settings: FetchSettings | None = None, cluster: ClusterLike = None
) -> WebSummary:
    """Fetches missing template images, and the rendered images of memes that have no template image to get.

    >>> print(fetch_images("my-memes", FetchSettings(rate=2), cluster))
    0 memes added, 0 revised; 0 URLs or rows failed.
    """
    settings = settings or FetchSettings()
    with Run("fetch", workspace, settings, cluster) as run:
        require_whole_corpus(run.workspace)
        columns = ["template_id", "template_url", "rendered_id", "rendered_url", INFERRED]
        memes = select_memes(run.workspace, settings.set, columns)
        if not settings.blanks:
            _require_blanks(memes)
        has_no_blank = pc.is_null(pc.coalesce(memes["template_id"], memes["template_url"]))
        lacks = {
            field: pc.or_(pc.or_(pc.is_null(memes[field]), is_inferred(memes, field)), settings.again)
            for field in ("template_id", "rendered_id")
        }
        needs_rendered = pc.or_(pc.or_(has_no_blank, settings.rendered), pc.is_valid(memes["rendered_id"]))
        urls = {
            "template_id": pc.if_else(lacks["template_id"], memes["template_url"], None),
            "rendered_id": pc.if_else(pc.and_(lacks["rendered_id"], needs_rendered), memes["rendered_url"], None),
        }
        requests = sum(pc.count_distinct(column).as_py() for column in urls.values())
        visitor = Visitor(run, settings)
        visitor.announce(requests)
        found = memes.select(["meme_id"])
        for field, column in urls.items():
            found = found.append_column(field, visitor.download(column, f"{field.removesuffix('_id')} images"))
        summary = visitor.summarize("fetch", 0, add_memes(run.workspace, found).revised)
        has_none = not any(pc.count(memes[field]).as_py() for field in urls)
        if has_none and nearly_all(summary.failed, requests):
            raise IncompleteError("\n".join([f"{summary.failed:,} of {requests:,} images failed.", *summary.notes]))
        return run.finish(summary)


def _require_blanks(memes: pa.Table) -> None:
    """Refuses to take what may be finished memes for blanks. One that has a finished image besides is not in doubt."""
    with_urls = memes.filter(pc.is_valid(memes["template_url"]))
    is_in_doubt = pc.is_null(pc.coalesce(with_urls["template_id"], with_urls["rendered_id"], with_urls["rendered_url"]))
    if is_one_each(pc.count_distinct(with_urls["template_url"].filter(is_in_doubt)).as_py(), len(with_urls)):
        raise InputError(
            "Nearly every meme has its own image, so nothing shows what the images are. If they are whole memes, "
            "import their table again with --finished. If they are blank templates, run `memetrics fetch --blanks`."
        )
