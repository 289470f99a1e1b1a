"""Seeded damage to every kind of file that is read. Each must end in a result or a refusal.

MEMETRICS_FUZZ_ROUNDS sets how many spoilt copies each file gets.
"""

import bz2
import gzip
import io
import lzma
import os
import random
import re
import zipfile
from collections import Counter
from contextlib import suppress

import pytest

from memetrics.corpus.images import decode
from memetrics.corpus.label_files import read_label_files
from memetrics.jobs import ImportSettings, InputError, import_memes, read_judgments
from memetrics.storage.errors import RowError
from memetrics.storage.tables import UNSAID
from tests.results.studies.test_forms import FORMS as ANSWER_FORMS
from tests.storage.tables.test_tables import FORMS
from tests.storage.tables.test_text import SHAPES
from tests.support.files import INPUTS, as_bytes, tar_bytes, zip_bytes

ROUNDS = int(os.environ.get("MEMETRICS_FUZZ_ROUNDS", 40))
SPLINTERS = [
    *(b'"', b"\\", b",", b"\t", b"\n", b"\r", b"\0", b"\xff", b"{}", b"[]", b"null", b"-1", b"1e999", b"9" * 5000),
    *(b"\\ud800", b"../", b"/", b"|", b"_x000D_", b"\xc2\xb2", b'""', b"1,200", b"true", b"[[1]]", b'{"a":{}}'),
]

FOLDER = {"a/1.jpg": "image", "a/1.txt": "owl", "a/1.json": '{"id": 1, "likes": "1k"}', "a/1.cls": "0", "b/2.jpg": "x"}
FOLDER |= {"metadata.csv": "file_name,text,label\nb/2.jpg,goat,1\n"}
DUMP = {"memes/A.json": '[{"post": "i/x", "metadata": {"views": "1"}, "boxes": ["a"]}]', "templates/A.json": "{}"}
TABLES = {path.name: path.read_bytes() for path in INPUTS.glob("*.*") if not path.name.startswith(("bws", "far"))}
SOURCES = {
    **TABLES,
    **FORMS,
    **{f"JSON {shape}": text for shape, text in SHAPES.items()},
    **{each.__name__: each.compress(TABLES["votes_k.csv"]) for each in (bz2, gzip, lzma)},
    "zip": zip_bytes(FOLDER),
    "zip of a dump": zip_bytes(DUMP),
    "zip of a table": zip_bytes({"t.csv": "image,text,score\na/1.jpg,owl,0.5\n", "a/1.jpg": "image"}),
    "tar": tar_bytes(FOLDER).rstrip(b"\0") + bytes(1536),
    "tar.gz": tar_bytes(FOLDER, "gz"),
}
ANSWERS = {path.name: path.read_bytes() for path in INPUTS.glob("bws*")}
ANSWERS |= {name: text for name, (text, _) in ANSWER_FORMS.items()}


def spoilt(data, rng):
    if zipfile.is_zipfile(io.BytesIO(data)) and rng.random() < 0.6:  # or the checksum would find nearly all
        archive = zipfile.ZipFile(io.BytesIO(data))
        files = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice(sorted(files))
        return zip_bytes(files | {name: spoilt(files[name], rng)})
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        word = rng.choice([match.span() for match in re.finditer(rb'"\w*"|\w+|$', data)])
        (start, end), new = rng.choice(
            [
                ((start, start + 1), rng.randbytes(1)),
                ((start, start + 1), rng.randbytes(1)),
                ((start, start + rng.choice([1, 9, 10**6])), b""),
                ((start, start), rng.choice([*SPLINTERS, data[rng.randrange(start + 1) : start]])),
                (word, rng.choice(SPLINTERS)),
            ]
        )
        data = data[:start] + new + data[end:]
    return data


def outcomes(files, read, path):
    """Counts results and refusals. Any other end fails the test, and leaves its file at `path`."""
    ends = Counter()
    for name, data in files.items():
        for number in range(ROUNDS):
            path.write_bytes(spoilt(as_bytes(data), random.Random(f"{name} {number}")))
            try:
                read(path)
                ends["result"] += 1
            except (InputError, RowError):
                ends["refusal"] += 1
    return ends


def as_memes(path):
    str(import_memes(None, ImportSettings(source=path, dry_run=True))).encode()


def as_labels(path):
    read_label_files([str(path)], {}, UNSAID, prefer_score=False)


def as_answers(path):
    with suppress(InputError):
        read_judgments(path, map={"2": "best", "1": "worst"})
    read_judgments(path)


@pytest.mark.parametrize(
    ("files", "read"),
    [
        (SOURCES, as_memes),
        (
            {name: SOURCES[name] for name in ("scores_comma.csv", "classes.csv", "zip", "zip of a table", "tar")},
            as_labels,
        ),
        (ANSWERS, as_answers),
        ({"HEIC": (INPUTS / "heic/IMG_0001.HEIC").read_bytes()}, lambda path: decode(path.read_bytes())),
    ],
    ids=["memes", "labels", "answers", "images"],
)
def test_a_spoilt_file_ends_in_a_result_or_a_refusal(tmp_path, files, read):
    assert outcomes(files, read, tmp_path / "spoilt").keys() == {"result", "refusal"}
