"""Folders and archives to import, and a view of what came of them."""

import hashlib
import io
import tarfile
import zipfile
from pathlib import Path

import pandas as pd

from memetrics.corpus.labels import class_names, read_labels
from memetrics.corpus.memes import Corpus

INPUTS = Path(__file__).resolve().parents[1] / "inputs"


def sha(data):
    return hashlib.sha256(data.read_bytes() if isinstance(data, Path) else data).hexdigest()


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def write_folder(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(as_bytes(content))
    return path


def zip_bytes(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def tar_bytes(files, compression=""):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(content))
            archive.addfile(entry, io.BytesIO(as_bytes(content)))
    return data.getvalue()


def pack(path, files):
    """Writes the files as a folder, or as the archive that the path's ending names."""
    if not path.suffix:
        return write_folder(path, files)
    path.write_bytes(
        zip_bytes(files) if path.suffix == ".zip" else tar_bytes(files, path.suffix[1:].replace("tar", ""))
    )
    return path


def values(workspace, column, by="meme_id"):
    """Returns a column of the memes by another. A caption is the boxes joined by |."""
    memes = Corpus(workspace).read().to_pylist()
    memes = [meme | {"caption": meme["boxes"] and "|".join(meme["boxes"])} for meme in memes]
    assert len({meme[by] for meme in memes}) == len(memes)
    return {meme[by]: meme.get(column) for meme in memes}


def classes(workspace, name, by="meme_id"):
    keys, names = values(workspace, by), class_names(workspace, name)
    return {keys[row["meme_id"]]: names[row["label"]] for row in read_labels(workspace, name).to_pylist()}


def reasons(workspace):
    return pd.read_parquet(workspace.url_of("rejected"))["reason"].tolist()
