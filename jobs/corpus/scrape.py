"""Scrape: list a site's templates, read each one's memes on the workers, fetch the images, and commit."""

import asyncio
import inspect
import math
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.runner import in_batches
from ...corpus.memes import add_memes
from ...corpus.schema import table_of, with_columns
from ...corpus.web.archive import Archive
from ...corpus.web.client import CONNECTIONS
from ...corpus.web.crawl import SITES, Failure, list_memes, list_templates
from ...corpus.web.site import Site, TemplateLink
from ...storage.errors import IncompleteError, InputError
from ...storage.lease import lease
from ...storage.parquet import parquet_bytes, read_note, read_parquet
from ...storage.workspace import Workspace, digest, json_bytes
from ..run import ClusterLike, Run, WorkspaceLike, as_workspace, nearly_all
from ..settings import ScrapeSettings
from .visiting import Visitor, WebSummary

_TEMPLATES_PER_BLOCK = CONNECTIONS  # a template's pages come one after another
_ONLY_ABOUT_PACE = {"rate", "timeout", "retries", "contact"}

_Block = tuple[str, Sequence[TemplateLink]]


def scrape(workspace: WorkspaceLike, settings: ScrapeSettings, cluster: ClusterLike = None) -> WebSummary:
    """Adds a site's most popular templates with their best memes. The workspace is created if need be."""
    site = SITES[settings.site](settings.base_url)
    as_workspace(workspace).initialize()
    with Run("scrape", workspace, settings, cluster) as run, lease(run.workspace, f"scrape-{settings.site}"):
        # The parser's source is part of the name, so a fix to it has the stored pages read again.
        name = digest(settings.model_dump(exclude=_ONLY_ABOUT_PACE), inspect.getsource(inspect.getmodule(site) or Site))
        mark, staging = f"crawls/{settings.crawl}/done/{name}.json", f"staging/scrape-{name}"
        if run.workspace.exists(mark):
            return run.finish(replace(run.workspace.read_json(mark, WebSummary), added=0, revised=0))

        visitor = Visitor(run, settings, settings.base_url)
        visitor.announce(_requests(site, settings))
        templates = _templates(visitor, site, settings)
        memes = _memes(visitor, run.workspace, site, settings, templates, staging)
        images = {"template_id": visitor.download(memes["template_url"], "blank images")}
        if settings.rendered:
            images["rendered_id"] = visitor.download(memes["rendered_url"], "rendered images")
        addition = add_memes(run.workspace, with_columns(memes, images))
        for meme_id in memes["meme_id"].filter(addition.conflicts).to_pylist():
            reason = "its id is taken by a meme with other captions or another template; to keep both, use --id-prefix"
            visitor.failures.append(Failure(meme_id, reason, is_temporary=False))

        summary = visitor.summarize(f"scrape-{settings.site}", addition.added, addition.revised)
        if not len(memes):
            problem = f"No memes were found at {site.base_url}. Its markup may have changed."
            raise IncompleteError("\n".join([problem, *summary.notes]))
        wanted = pc.count_distinct(memes["template_url"]).as_py()
        got = pc.count_distinct(memes["template_url"].filter(pc.is_valid(images["template_id"]))).as_py()
        if wanted > 1 and nearly_all(wanted - got, wanted):
            problem = f"The memes are stored, but {wanted - got:,} of {wanted:,} blank images failed."
            advice = "Once the cause is mended, run again; to ask again for what was not found, use a new --crawl name."
            raise IncompleteError("\n".join([problem, *summary.notes, advice]))
        if summary.complete:
            run.workspace.write(mark, json_bytes(summary.as_dict()))
            run.workspace.clear(staging)
        return run.finish(summary)


def _requests(site: Site, settings: ScrapeSettings) -> int:
    per_template = math.ceil(settings.memes / site.memes_per_page) + 1 + settings.memes * settings.rendered
    return math.ceil(settings.templates / site.templates_per_page) + settings.templates * per_template


def _templates(visitor: Visitor, site: Site, settings: ScrapeSettings) -> list[TemplateLink]:
    [(_, templates)] = visitor.visit(partial(_list_templates, site), [settings.templates], "template list", lambda _: 1)
    if not templates and visitor.failures:
        url, reason, is_temporary = astuple(visitor.failures[0])
        if is_temporary:
            raise IncompleteError(f"Cannot list the templates at {url}: {reason}. Try later, or check --base-url.")
        raise InputError(f"Cannot list the templates at {url}: {reason}. Check the site's name and --base-url.")
    return templates


async def _list_templates(site: Site, archive: Archive, limit: int) -> tuple[list[TemplateLink], list[Failure]]:
    walk = await list_templates(archive, site, limit)
    return walk.items, [walk.failure] if walk.failure else []


def _memes(
    visitor: Visitor,
    workspace: Workspace,
    site: Site,
    settings: ScrapeSettings,
    templates: list[TemplateLink],
    staging: str,
) -> pa.Table:
    batches = in_batches(templates, _TEMPLATES_PER_BLOCK)
    blocks = {f"{staging}/{digest(*map(astuple, batch))}.parquet": batch for batch in batches}
    left = dict(blocks)
    for key in blocks.keys() & workspace.keys(staging):
        failures = [Failure(*failure) for failure in read_note(workspace, key)]
        if not any(failure.is_temporary for failure in failures):
            visitor.failures += failures
            del left[key]
    work = partial(_stage_memes, workspace, site, settings)
    visited = {key for (key, _), _ in visitor.visit(work, list(left.items()), "templates", lambda block: len(block[1]))}
    staged = [read_parquet(workspace, key) for key in blocks if key in visited or key not in left]
    return pa.concat_tables([table_of([]), *staged], promote_options="default")


async def _stage_memes(
    workspace: Workspace, site: Site, settings: ScrapeSettings, archive: Archive, block: _Block
) -> tuple[None, list[Failure]]:
    key, templates = block
    walks = await asyncio.gather(*(list_memes(archive, site, template, settings.memes) for template in templates))
    failures = [walk.failure for walk in walks if walk.failure]
    memes = [
        meme | {"meme_id": settings.id_prefix + meme["meme_id"], "synthetic": settings.synthetic or None}
        for walk in walks
        for meme in walk.items
    ]
    workspace.write(key, parquet_bytes(table_of(memes), [astuple(failure) for failure in failures]))
    return None, failures
