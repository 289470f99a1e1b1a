"""scrape: list a site's templates, read each one's memes on the workers, fetch the images, and commit."""

import asyncio
import inspect
import math
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.stage import in_batches, nearly_all
from ...corpus.changes import add_memes
from ...corpus.erasure import Captions, Eraser, Erasure
from ...corpus.memes import Corpus
from ...corpus.schema import table_of, with_columns
from ...corpus.web import sites
from ...corpus.web.archive import Archive
from ...corpus.web.archive_files import PAGES
from ...corpus.web.client import CONNECTIONS
from ...corpus.web.crawl import Failure, Walk, list_memes, list_templates
from ...corpus.web.site import Site, TemplateLink
from ...results.import_marks import finished_before, mark_finished
from ...results.losses import require_whole_corpus
from ...results.staging import STAGING
from ...storage.errors import IncompleteError, InputError
from ...storage.parquet import parquet_bytes, read_note, read_parquets
from ...storage.workspace import digest
from ..run import ClusterLike, Run, WorkspaceLike, create_workspace
from .settings import ScrapeSettings
from .visiting import Visitor, WebSummary, until_outage

_TEMPLATES_PER_UNIT = CONNECTIONS  # a template's pages come one after another
_ONLY_ABOUT_PACE = {"rate", "timeout", "retries", "contact"}


def scrape(workspace: WorkspaceLike, settings: ScrapeSettings, cluster: ClusterLike = None) -> WebSummary:
    """Adds a site's most popular templates with their best memes. The workspace is created if need be.

    >>> settings = ScrapeSettings(site="imgflip", base_url=mirror, templates=2, memes=5, rate=20)
    >>> scrape("scraped-memes", settings, cluster).added
    10
    """
    site = sites.site_named(settings.site, settings.base_url)
    with Run("scrape", create_workspace(workspace), settings, cluster) as run:
        run.take_turn(f"scrape-{settings.site}")
        # The parser's source is part of the name, so a fix to it has the stored pages read again.
        name = digest(settings.model_dump(exclude=_ONLY_ABOUT_PACE), inspect.getsource(inspect.getmodule(site) or Site))
        require_whole_corpus(run.workspace)
        staging = f"staging/scrape-{name}"
        earlier = finished_before(run.workspace, name, WebSummary)
        if earlier:
            return run.finish(replace(earlier, added=0, revised=0))

        visitor = Visitor(run, settings, settings.base_url)
        visitor.announce(_requests(site, settings))
        templates = _templates(run, visitor, site, settings)
        listed = _memes(run, visitor, site, settings, templates, staging)
        is_removed = pc.is_in(listed["meme_id"], Corpus(run.workspace).amendments.removed)
        barred = Erasure(captions=Captions(listed["boxes"].filter(is_removed).to_pylist()))
        PAGES.erase(Eraser(run.workspace, barred, run.over_objects))
        memes = listed.filter(pc.invert(is_removed))
        images = {"template_id": visitor.download(memes["template_url"], "blank images")}
        if settings.rendered:
            images["rendered_id"] = visitor.download(memes["rendered_url"], "rendered images")
        addition = add_memes(run.workspace, with_columns(memes, images))
        for meme_id in memes["meme_id"].filter(addition.conflicts).to_pylist():
            reason = "its id is taken by a meme with other captions or another template; to keep both, use --id-prefix"
            visitor.failures.append(Failure(meme_id, reason, is_temporary=False))

        summary = visitor.summarize(f"scrape-{settings.site}", addition.added, addition.revised)
        if not len(listed):
            problem = f"No memes were found at {site.base_url}. Its markup may have changed."
            raise IncompleteError("\n".join([problem, *summary.notes]))
        wanted = pc.count_distinct(memes["template_url"]).as_py()
        got = pc.count_distinct(memes["template_url"].filter(pc.is_valid(images["template_id"]))).as_py()
        if wanted > 1 and nearly_all(wanted - got, wanted):
            problem = f"The memes are stored, but {wanted - got:,} of {wanted:,} blank images failed."
            advice = "Once the cause is mended, run again; to ask again for what was not found, use a new --crawl name."
            raise IncompleteError("\n".join([problem, *summary.notes, advice]))
        if summary.complete:
            mark_finished(run.workspace, name, summary)
            STAGING.delete(run.workspace, f"scrape-{name}")  # until now, it spared reruns the whole templates
        return run.finish(summary)


def _requests(site: Site, settings: ScrapeSettings) -> int:
    per_template = math.ceil(settings.memes / site.memes_per_page) + 1 + settings.memes * settings.rendered
    return math.ceil(settings.templates / site.templates_per_page) + settings.templates * per_template


def _templates(run: Run, visitor: Visitor, site: Site, settings: ScrapeSettings) -> list[TemplateLink]:
    walk = run.runner().call(visitor.on_web(partial(_list_templates, site)), settings.templates)
    failure = walk.failure
    if failure:
        problem = f"Cannot list the templates at {failure.url}: {failure.reason}."
        if not walk.items and failure.is_temporary:
            raise IncompleteError(f"{problem} Try later, or check --base-url.")
        if not walk.items:
            raise InputError(f"{problem} Check the site's name and --base-url.")
        visitor.failures.append(failure)
    return walk.items


async def _list_templates(site: Site, archive: Archive, limit: int) -> Walk[TemplateLink]:
    return await list_templates(archive, site, limit)


def _memes(
    run: Run, visitor: Visitor, site: Site, settings: ScrapeSettings, templates: list[TemplateLink], staging: str
) -> pa.Table:
    def failures_of(key: str) -> list[Failure]:
        return [Failure(*failure) for failure in read_note(run.workspace, key)]

    batches = in_batches(templates, _TEMPLATES_PER_UNIT)
    units = {f"{staging}/{digest(*map(astuple, batch))}.parquet": batch for batch in batches}
    for key in run.stored(units):
        if any(failure.is_temporary for failure in failures_of(key)):
            run.workspace.delete(key)
    with until_outage(failures_of) as patience:
        read = visitor.on_web(partial(_read_memes, site, settings))
        run.stored_stage("templates", read, units, size=len, patience=patience)
    keys = run.stored(units)
    visitor.failures += [failure for key in keys for failure in failures_of(key)]
    return pa.concat_tables([table_of([]), *read_parquets(run.workspace, keys)], promote_options="default")


async def _read_memes(site: Site, settings: ScrapeSettings, archive: Archive, links: Sequence[TemplateLink]) -> bytes:
    """Returns some templates' memes as Parquet, with the failures in its note."""
    walks = await asyncio.gather(*(list_memes(archive, site, template, settings.memes) for template in links))
    memes = [
        meme | {"meme_id": settings.id_prefix + meme["meme_id"], "synthetic": settings.synthetic or None}
        for walk in walks
        for meme in walk.items
    ]
    return parquet_bytes(table_of(memes), [astuple(walk.failure) for walk in walks if walk.failure])
