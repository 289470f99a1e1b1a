"""Hands a search's vectors over to Embedding Atlas, which draws their map."""

import json
import logging
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...corpus.schema import making_way
from ...features.cache import Cache, Sample
from ...features.recipes import Recipe
from ...results.browsing.export import table_of
from ...results.browsing.finder import Finder
from ...results.browsing.searches import Search
from ...storage.errors import InputError
from ..serving import address_of, listen
from .settings import ExploreSettings

log = logging.getLogger(__name__)

_PROGRAM = "embedding-atlas"
_STATE = json.dumps({"columnStyles": {"picture": {"renderer": "image"}, "vector": {"display": "hidden"}}})
_FEWEST = 5  # that UMAP can lay out


@contextmanager
def atlas_beside(finder: Finder, search: Search, settings: ExploreSettings, explorer: str) -> Iterator[str]:
    """Runs Embedding Atlas on loopback, and yields its address. It takes its pictures from the `explorer`."""
    program = shutil.which(_PROGRAM, path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if program is None:
        raise InputError(f"The map needs {_PROGRAM}. Install the atlas extra: in a clone, pip install '.[atlas]'.")
    with listen("127.0.0.1", 0) as free:
        address = address_of(free)
        port = free.getsockname()[1]
    with TemporaryDirectory(prefix="memetrics-") as folder:
        file = Path(folder) / "memes.parquet"
        pq.write_table(_points(finder, search, settings, explorer), file)
        columns = ["--vector", "vector", "--text", "caption", "--image", "picture", "--state", _STATE]
        where = ["--host", "127.0.0.1", "--port", str(port), "--no-auto-port"]
        with subprocess.Popen([program, str(file), *columns, *where], stdout=subprocess.DEVNULL) as atlas:
            try:
                print(f"The map will be at {address}, once Embedding Atlas has laid it out.", flush=True)
                yield address
            finally:
                atlas.terminate()


def _points(finder: Finder, search: Search, settings: ExploreSettings, explorer: str) -> pa.Table:
    catalog = finder.catalog
    cache = Cache(finder.catalog.workspace)
    recipe = Recipe.parse(str(settings.atlas), cache.embeddings)
    chosen = finder.find(search).rows
    if recipe.phrases_part is not None:
        raise InputError("`phrases` lists a caption's phrases, and has no distances. Map `words` instead.")
    ready = chosen[recipe.covers(cache, catalog.ids.take(chosen))]
    if len(ready) < _FEWEST:
        commands = "".join(f" `{each.command}` adds more." for each in recipe.embeddings.values())
        raise InputError(f"A map needs {_FEWEST} memes with these vectors, and there are {len(ready)}.{commands}")
    rows = np.sort(np.random.default_rng(0).permutation(ready)[: settings.sample])
    log.info(
        "Mapping %s of %s memes; %s have no vector.",
        *(f"{n:,}" for n in (len(rows), len(chosen), len(chosen) - len(ready))),
    )
    memes = table_of(catalog, search, rows)
    vectors = recipe.matrix(Sample(cache, memes["meme_id"].combine_chunks()))
    queries = [urlencode({"id": meme_id}) for meme_id in memes["meme_id"].to_pylist()]
    first = {"picture": [f"{explorer}picture?{query}" for query in queries], "caption": memes["caption"].fill_null("")}
    last = {
        "page": [f"{explorer}meme?{query}" for query in queries],
        "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
    }
    filled = [name for name in memes.column_names if memes[name].null_count < len(memes)]
    named = making_way([name for name in filled if name != "caption"], [*first, *last])
    return pa.table(first | {name: memes[column] for name, column in named.items()} | last)
