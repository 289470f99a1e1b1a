"""The whole filter command, cluster start included, beside a better-profanity loop on a sample."""

import json
import random
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.corpus import paper_corpus
from benchmarks.measuring import MEMETRICS, output_of, peer_python, timed
from memetrics.corpus.changes import add_memes
from memetrics.corpus.schema import table_of
from memetrics.jobs import Workspace

SAMPLE = 1000
LOOP = """
import json, sys, time
from better_profanity import profanity
captions = json.load(sys.stdin)
profanity.load_censor_words()
started = time.perf_counter()
kept = [caption for caption in captions if caption.isascii() and not profanity.contains_profanity(caption)]
print(time.perf_counter() - started)
"""


def run(data: Path) -> dict[str, Any]:
    rows = [
        {"meme_id": meme.meme_id, "template": each.name, "boxes": [meme.upper, meme.lower], "votes": meme.votes}
        for each in paper_corpus(data)
        for meme in each.memes
    ]
    sample = json.dumps([" ".join(row["boxes"]) for row in random.Random(0).sample(rows, SAMPLE)])
    loop = float(output_of(peer_python("better-profanity"), "-c", LOOP, given=sample)) * len(rows) / SAMPLE
    with tempfile.TemporaryDirectory() as folder:
        Workspace(folder).initialize()
        add_memes(Workspace(folder), table_of(rows))
        first, printed = timed(lambda: output_of(MEMETRICS, "filter", "-w", folder, "--json"))
        again, _ = timed(lambda: output_of(MEMETRICS, "filter", "-w", folder))
    return {
        "speedup": round(loop / first),
        "seconds": {"product": round(first, 2), "rerun": round(again, 2), "loop_projected": round(loop)},
        "rows": len(rows),
        "kept": json.loads(printed)["kept"],
        "pairing": "synthetic",
    }
