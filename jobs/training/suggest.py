"""suggest: a language model writes captions for templates, and a saved model picks the best."""

from collections import Counter
from dataclasses import astuple, fields
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ...analysis.learning.predictions import probabilities_in
from ...corpus.changes import add_memes
from ...corpus.classes import is_negated
from ...corpus.schema import GENERATED, table_of
from ...corpus.sets import require_free_name, write_set
from ...features.recipes import Recipe
from ...features.views import VIEWS
from ...pages.suggestions.page import render_sheet
from ...results.models import Model
from ...results.rendered import sheet_key, store_page
from ...results.suggestions import Suggestion, Suggestions
from ...storage.errors import InputError, some_of
from ...storage.tables import csv_text
from ...storage.workspace import digest, write_file
from ..embedding.embed import embed_for, require_not_removed
from ..run import ClusterLike, Run, WorkspaceLike
from .inference import apply_model, model_warnings, open_model, recipe_of
from .settings import SuggestSettings
from .suggest_candidates import Candidates, find_writer, write_candidates
from .suggest_templates import Template, chosen_templates

_TO_GET_MORE = "Try more --candidates, another --seed, or a larger --writer."


def suggest_captions(workspace: WorkspaceLike, settings: SuggestSettings, cluster: ClusterLike = None) -> Suggestions:
    """Writes new captions and ranks them. All are stored as generated memes, and the best as a set.

    >>> small = "HuggingFaceTB/SmolLM2-135M-Instruct"
    >>> settings = SuggestSettings(templates="t0", ranker="first", writer=small, candidates=16, best=2)
    >>> [each.template for each in suggest_captions("my-memes", settings, cluster).captions]
    ['t0', 't0']
    """
    with Run("suggest", workspace, settings, cluster) as run:
        require_free_name(run.workspace, settings.name, "suggest")
        ranker = open_model(run.workspace, settings.ranker, settings.trust)
        wanted = _wanted_class(ranker.card.classes, settings.wanted)
        templates = chosen_templates(run.workspace, settings, ranker.card.labels, wanted)
        recipe = _usable_recipe(run, ranker, templates)
        writer = find_writer(run, settings.writer)
        # The context comes first, since it may turn out to lack something.
        groups = [template.group for template in templates]
        embed_for(run, recipe, pa.table({"meme_id": pa.nulls(len(groups), pa.string()), "group": groups}))

        author = Path(settings.writer).name if writer.spec.is_folder else writer.spec.repository
        memes, dropped = _store(run, author, templates, write_candidates(run, settings, writer, templates))
        predictions, embedded = apply_model(run, settings.ranker, ranker, memes.select(["meme_id", "group"]))
        probabilities = probabilities_in(predictions)[:, ranker.card.classes.index(wanted)]
        ranked = memes.to_pandas().merge(predictions[["meme_id"]].assign(probability=probabilities))
        captions = _best(ranked, templates, settings.best)
        found = Counter(each.template for each in captions)
        short = [each.name for each in templates if found[each.name] < settings.best]
        warnings = model_warnings(run.workspace, settings.ranker, ranker)
        if short:
            warnings.insert(0, f"Fewer than {settings.best} are left for {some_of(short)}. {_TO_GET_MORE}")
        summary = Suggestions(
            captions=captions,
            set=settings.name,
            generated_by_model=author,
            ranker=settings.ranker,
            of_class=wanted,
            written=settings.candidates * len(templates),
            dropped=dict(dropped),
            ranked=len(ranked),
            sheet=settings.sheet or run.workspace.url_of(sheet_key(settings.name)),
            out=settings.out,
            warnings=warnings,
            is_complete=embedded.complete,
        )
        _save(run, settings, summary)
        return run.finish(summary)


def _wanted_class(classes: list[str], asked: str | None) -> str:
    if asked is None and len(classes) == 2 and is_negated(classes[0]):
        return classes[1]
    if asked not in classes:
        raise InputError(f"The ranker's classes are {some_of(classes, 12)}. Name the one to aim for with --class.")
    return str(asked)


def _usable_recipe(run: Run, ranker: Model, templates: list[Template]) -> Recipe:
    """Returns the ranker's recipe, having made sure that it can score new captions on these templates."""
    recipe = recipe_of(run, ranker, will_embed=True)
    without_image = [each.name for each in templates if not each.place["template_id"]]
    for name, embedding in recipe.embeddings.items():
        require_not_removed(run.workspace, embedding)
        images = {VIEWS[view].image for view in embedding.views}
        if "rendered_id" in images:
            raise InputError(f"The ranker's {name} looks at finished images, which new captions lack. Choose another.")
        if "template_id" in images and without_image:
            raise InputError(
                f"The ranker's {name} looks at the template, and {some_of(without_image)} has no image. "
                "Run `memetrics fetch`."
            )
    return recipe


def _store(
    run: Run, author: str, templates: list[Template], candidates: list[Candidates]
) -> tuple[pa.Table, Counter[str]]:
    """Adds the candidates to the corpus. Returns them with their `group`, and how many were dropped for what reason."""
    rows = [
        {"meme_id": digest(author, template.group, boxes), "boxes": boxes, GENERATED: author, "group": template.group}
        | template.place
        for template, own in zip(templates, candidates, strict=True)
        for boxes in own.boxes
    ]
    memes = table_of(rows)
    dropped = sum((each.dropped for each in candidates), Counter[str]())
    if rows:
        removed = add_memes(run.workspace, memes.drop_columns("group")).removed
        memes = memes.filter(~removed)
        dropped = dropped + Counter({"that you have removed": int(removed.sum())})
    if not len(memes):
        causes = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        raise InputError(f"No candidate is left: {causes}. {_TO_GET_MORE}")
    return memes, dropped


def _best(ranked: pd.DataFrame, templates: list[Template], count: int) -> list[Suggestion]:
    best = ranked.sort_values(["probability", "meme_id"], ascending=False).groupby("group").head(count)
    return [
        Suggestion(
            template.name, rank, " | ".join(meme["boxes"]), meme["probability"], meme["meme_id"], meme[GENERATED]
        )
        for template in templates
        for rank, meme in enumerate(best[best["group"] == template.group].to_dict("records"), 1)
    ]


def _save(run: Run, settings: SuggestSettings, summary: Suggestions) -> None:
    ids = pa.chunked_array([[each.meme_id for each in summary.captions]], pa.string())
    write_set(run.workspace, settings.name, ids, {"maker": "suggest", "settings": settings.model_dump(mode="json")})
    sheet = render_sheet(run.workspace, summary).encode()
    store_page(run.workspace, sheet_key(settings.name), sheet)
    if settings.sheet:
        write_file(settings.sheet, sheet)
    if settings.out:
        headers = [field.name for field in fields(Suggestion)]
        write_file(settings.out, csv_text(headers, map(astuple, summary.captions)).encode())
