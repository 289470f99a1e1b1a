"""Sources as other tools lay them out, written by those tools' own libraries where they have one."""

import json
import shlex
import unicodedata
import uuid

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import s3fs
import webdataset
from PIL import Image

from memetrics.corpus.images import load_image
from memetrics.corpus.labels import read_labels
from memetrics.corpus.memes import Corpus
from memetrics.features import open_features
from memetrics.jobs import ImportSettings, InputError, LabelsSettings, RemoveSettings, add_labels, import_memes, remove
from memetrics.jobs.corpus import reading
from memetrics.storage.tables import parquet
from tests.support.cli import memetrics
from tests.support.data import encoded, lose, picture
from tests.support.files import classes, pack, reasons, sha, tar_bytes, values, write_folder, zip_bytes

A, B, C = (picture(seed) for seed in range(3))
PACKINGS = ["folder", "packed.zip", "packed.tar", "packed.tar.gz", "packed.tar.bz2", "packed.tar.xz"]


@pytest.fixture
def datasets(monkeypatch, tmp_path):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return datasets


def label(workspace, file, **settings):
    return add_labels(workspace, LabelsSettings(file=file, name="own", **settings))


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_image_folder_and_its_parquet_give_what_datasets_reads(workspace, bring, datasets, tmp_path):
    def listing(*rows):
        return "\n".join(json.dumps({"file_name": name, "text": text, "label": kind}) for name, text, kind in rows)

    files = {"train/1.png": A, "train/deep/1.png": B, "test/1.png": C}
    files["train/metadata.jsonl"] = listing(("1.png", "owl", "calm"), ("deep/1.png", "owl", "wild"))
    files["test/metadata.jsonl"] = listing(("1.png", "goat", ""))
    folder = write_folder(tmp_path / "memes", files)
    theirs = datasets.load_dataset("imagefolder", data_dir=str(folder))
    for split, rows in theirs.items():
        rows.map(dict).to_parquet(tmp_path / "hub" / "data" / f"{split}-00000-of-00001.parquet")
    expected = {(row["image"].tobytes(), row["text"], split) for split, rows in theirs.items() for row in rows}
    assert len(expected) == 3

    for prefix, source, images in (("a", folder, None), ("b", tmp_path / "hub", folder)):
        assert bring(source, finished=True, id_prefix=prefix, images=images).added == 3
        label(workspace, source, id_prefix=prefix)
        memes = Corpus(workspace).read().to_pandas().merge(read_labels(workspace, "own").to_pandas(), on="meme_id")
        pixels = [load_image(workspace, image).tobytes() for image in memes["rendered_id"]]
        assert set(zip(pixels, memes["boxes"].str[0], memes["split"], strict=True)) == expected


def test_images_that_datasets_embeds(workspace, bring, datasets, tmp_path):
    images = [{"bytes": A, "path": None}, {"bytes": B, "path": "x.png"}, {"bytes": C, "path": "x.png"}]
    images.append({"bytes": b"\xff\xd8 cut short", "path": "bad.png"})
    rows = datasets.Dataset.from_dict({"image": images, "text": ["same"] * 4, "label": [0, 1, 0, 1]})
    rows.cast_column("image", datasets.Image()).to_parquet(tmp_path / "t.parquet")
    summary = bring(tmp_path / "t.parquet")
    assert (summary.added, reasons(workspace)) == (3, ["'bad.png': it is not an image"])
    label(workspace, tmp_path / "t.parquet")
    assert classes(workspace, "own", by="template_id") == {sha(A): "0", sha(B): "1", sha(C): "0"}
    assert bring(tmp_path / "t.parquet", finished=True).added == 0
    assert set(values(workspace, "rendered_id").values()) == {sha(A), sha(B), sha(C)}


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_datasets_opens_what_is_published_and_so_does_import(workspace, bring, datasets, tmp_path):
    rows = [{"id": f"00{n}", "boxes": [f"top {n}", "é"], "label": n % 2, "template": f"t{n}"} for n in range(6)]
    pd.DataFrame(rows).to_json(tmp_path / "t.json")
    bring(tmp_path / "t.json")
    label(workspace, tmp_path / "t.json")
    open_features(workspace.url).select(labels="own").publish(tmp_path / "published", folds=2)
    (tmp_path / "published/test-notes.csv").write_text("what,else\n1,2\n")
    [opened] = datasets.load_dataset(str(tmp_path / "published")).values()
    expected = [(row["id"], row["boxes"], row["label"]) for row in rows]
    assert [(row["meme_id"], row["boxes"], row["label"]) for row in opened] == expected
    assert bring(tmp_path / "published", id_prefix="again-").added == 6
    assert values(workspace, "boxes")["again-003"] == ["top 3", "é"]


def test_webdataset_shards(workspace, bring, tmp_path):
    (shards := tmp_path / "shards").mkdir()
    with webdataset.ShardWriter(str(shards / "train-%05d.tar"), maxcount=2, verbose=0) as writer:
        for number, image in enumerate([A, B, C, A]):
            about = {"url": f"https://site.invalid/{number}", "status": "success"}
            writer.write(
                {"__key__": f"{number:09d}", "png": image, "txt": f"é {number}", "json": about, "cls": number % 2}
            )
    pd.DataFrame({"caption": ["which img2dataset repeats"]}).to_parquet(shards / "train-00000.parquet")
    (shards / "train-00000_stats.json").write_text('{"count": 2}')
    assert bring(shards).added == 4
    assert values(workspace, "rendered_id", by="caption") == {
        f"é {n}": sha(each) for n, each in enumerate([A, B, C, A])
    }
    assert values(workspace, "rendered_url", by="caption")["é 2"] == "https://site.invalid/2"
    assert label(workspace, shards).splits == {"train": 4}
    assert classes(workspace, "own", by="caption") == {f"é {n}": str(n % 2) for n in range(4)}
    assert bring(shards / "train-00001.tar").added == 0


def test_img2datasets_folders_are_labelled_by_their_sidecars(workspace, bring, tmp_path):
    files = {"00000/0.jpg": A, "00000/0.json": '{"label": 0}', "00000/1.jpg": B, "00000/1.json": '{"label": 1}'}
    files["00000.parquet"] = pd.DataFrame({"url": ["https://site.invalid/a"], "label": [0]}).to_parquet()
    bring(folder := write_folder(tmp_path / "out", files))
    label(workspace, folder)
    assert classes(workspace, "own", by="rendered_id") == {sha(A): "0", sha(B): "1"}
    with pytest.raises(InputError, match="has the column 'lable'"):
        label(workspace, folder, columns={"label": "lable"})


def test_img2datasets_parquet(workspace, bring, tmp_path):
    rows = {"caption": ["owl", "lost"], "url": ["https://site.invalid/a", "https://site.invalid/b"], "jpg": [A, None]}
    pq.write_table(pa.table(rows), write_folder(tmp_path / "out", {"00000_stats.json": "{}"}) / "00000.parquet")
    bring(tmp_path / "out", finished=True)
    assert values(workspace, "rendered_id", by="caption") == {"owl": sha(A), "lost": None}


@pytest.mark.parametrize("packing", PACKINGS)
def test_sidecars_and_metadata_in_any_packing(workspace, bring, tmp_path, packing):
    files = {"b.txt": "\ufeffgoat\r\n", "é/a.png": A, "b.png": B, "c.png": C, "c.png.json": '{"likes": "1.2k"}'}
    files |= {"é/metadata.csv": "file_name,top,bottom\na.png,owl,one\ngone.png,x,y\n", "__MACOSX/._b.png": "junk"}
    assert bring(pack(tmp_path / packing, files)).rejected == 1
    assert values(workspace, "caption") == {sha(A)[:16]: "owl|one", sha(B)[:16]: "goat", sha(C)[:16]: None}
    assert values(workspace, "votes", by="file")["c.png"] == 1200
    assert reasons(workspace) == ["the image 'gone.png' was not found"]


def test_captions_and_ids_that_come_later_make_no_second_meme(workspace, bring, tmp_path):
    bring(folder := write_folder(tmp_path / "memes", {"a.png": A, "b.png": B}))
    write_folder(folder, {"metadata.csv": "file_name,id,words\na.png,m1,owl\n", "c.png": C})
    with pytest.raises(InputError, match="has the column 'wrods'"):
        bring(folder, columns={"caption": "wrods"})
    summary = bring(folder, columns={"caption": "words"})
    assert (summary.added, summary.revised, values(workspace, "caption")[sha(A)[:16]]) == (1, 1, "owl")
    assert "--finished" in summary.notes[-1]


@pytest.mark.parametrize("packing", PACKINGS[1:4])
def test_an_archive_of_tables_and_their_images(workspace, bring, tmp_path, packing):
    files = {"data/img/2.png": B, "data/img/1.png": A, "data/notes.csv": "who,when\na,b\n"}
    files |= {"data/a.jsonl": '{"id": 1, "img": "img/1.png", "text": "owl", "label": 0}\n'}
    files |= {"data/b.csv": "id,img,text,label\n2,img/2.png,goat,1\n3,../../img/3.png,fox,1\n"}
    write_folder(tmp_path, {"img/3.png": C})
    summary = bring(archive := pack(tmp_path / packing, files), finished=True)
    assert values(workspace, "rendered_id") == {"1": sha(A), "2": sha(B)}
    assert "'notes.csv'" in summary.notes[0]
    label(workspace, archive)
    assert classes(workspace, "own") == {"1": "0", "2": "1"}


def test_a_table_in_an_archive_takes_its_own_images_and_never_anothers(workspace, bring, tmp_path):
    files = {"1.png": A, "cats/1.png": B, "cats/2.png": C, "train/3.png": C, "test/t.csv": "id,image,text\nd,3.png,x"}
    files |= {"cats/t.json": '[{"id": "a", "image": "1.png", "text": "x"}]', "dogs/t.csv": "id,image,text\nb,2.png,x"}
    assert bring(pack(tmp_path / "all.zip", files)).rejected == 2
    assert values(workspace, "template_id") == {"a": sha(B)}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"metadata.csv": "file_name,text\na.png,owl", "images.zip": zip_bytes({"a.png": A})}, {sha(A): "owl"}),
        ({"0.tar": tar_bytes({"s1.image.png": A, "s1.caption.txt": "owl", "s1.npy": "x"})}, {sha(A): "owl"}),
        ({"a.png": A, "a.txt": "0 0.5 0.5 0.2 0.1\n1 0.1 0.1 0.1 0.1\n"}, {sha(A): None}),
        ({"a.png": A, "a.json": '{"id": 1}', "b.png": B, "b.json": '{"id": 1}'}, {sha(A): None, sha(B): None}),
        (
            {"teaser.png": B, "data/train-00000-of-00001.parquet": pd.DataFrame([{"rendered": A}]).to_parquet()},
            {sha(A): None},
        ),
    ],
    ids=["metadata beside a zip", "dotted endings", "a detector's labels", "one post", "a hub's clone"],
)
def test_what_else_lies_in_folders(workspace, bring, tmp_path, files, expected):
    assert bring(write_folder(tmp_path / "in", files)).rejected == 0
    assert values(workspace, "caption", by="rendered_id") == expected


def test_a_class_may_be_named_like_a_split(workspace, bring, tmp_path):
    bring(folder := write_folder(tmp_path / "in", {"dev/1.png": A, "ops/1.png": B}))
    assert label(workspace, folder).classes == {"dev": 1, "ops": 1}


def test_images_and_a_lone_table_in_archives_on_s3(workspace, bring, moto_port, monkeypatch, tmp_path):
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": f"http://127.0.0.1:{moto_port}"})
    folder = f"s3://memes/{uuid.uuid4().hex}"
    table = pack(tmp_path / "t.zip", {"t.csv": "id,image,caption\n1,pics/a.png,owl\n2,b.png,goat\n"})
    s3fs.S3FileSystem().pipe({f"{folder}/t.zip": table.read_bytes(), f"{folder}/i": tar_bytes({"pics/a.png": A}, "gz")})
    [seen] = bring(f"{folder}/t.zip", images=f"{folder}/i", dry_run=True).sources
    assert (seen.rows, seen.images_found, seen.first_missing) == (2, 1, ["b.png"])


def test_a_dump_as_github_packs_it(workspace, bring, tmp_path):
    meme = {"post": "https://site.invalid/i/x1", "metadata": {"views": "1,108"}, "boxes": ["A"]}
    files = {"dump-main/dataset/memes/Cat.json": json.dumps([meme]), "dump-main/dataset/templates/img/Cat.jpg": A}
    bring(pack(tmp_path / "dump.zip", files))
    assert values(workspace, "template_id") == {"x1": sha(A)}


@pytest.mark.parametrize("packing", PACKINGS[:2])
def test_folders_as_classes_by_the_command_that_import_prints(workspace, bring, tmp_path, packing):
    names = [f"{split}/{kind}/1.png" for split in ("train", "val") for kind in ("dull", "funny")]
    [hint] = bring(pack(tmp_path / packing, {name: picture(seed) for seed, name in enumerate(names)})).notes
    assert memetrics(*shlex.split(hint.partition(": memetrics ")[2])).json["splits"] == {"train": 2, "val": 2}
    assert classes(workspace, "classes", by="file") == {name: name.split("/")[1] for name in names}


def test_a_folder_says_which_tables_it_left(bring, tmp_path):
    assert "'memes.csv'" in bring(write_folder(tmp_path / "in", {"a.png": A, "memes.csv": "caption\nowl\n"})).notes[0]


@pytest.mark.parametrize("format", ["HEIF", "AVIF"])
def test_phones_formats_keep_their_colours_and_turn_upright(workspace, bring, tmp_path, format):
    image, turned = Image.new("RGB", (64, 32), (200, 30, 90)), Image.Exif()
    turned[0x0112] = 6
    bring(write_folder(tmp_path / "in", {"photo": encoded(image, format, exif=turned.tobytes())}))
    [decoded] = (load_image(workspace, image) for image in values(workspace, "rendered_id").values())
    assert decoded.size == (32, 64)
    assert np.allclose(decoded.getpixel((9, 9)), (200, 30, 90), atol=6)


def test_the_image_of_a_removed_meme_does_not_come_back_from_a_shard(workspace, bring, tmp_path):
    bring(shard := pack(tmp_path / "0.tar", {"a.png": A, "b.png": B}))
    remove(workspace, RemoveSettings(ids=[sha(A)[:16]]))
    lose(workspace, "images")
    assert "Passed over 1 rows" in str(bring(shard, again=True))
    assert [key.rpartition("/")[2] for key in workspace.keys("images")] == [sha(B)]


@pytest.mark.parametrize("finished", [False, True])
def test_images_of_one_name_keep_their_ids_and_labels_in_any_order(workspace, bring, tmp_path, finished):
    rows = ["cats/1.png,same,cat", "dogs/1.png,same,dog", "dogs/1.jpg,same,pup"]
    files = {"cats/1.png": A, "dogs/1.png": B, "dogs/1.jpg": C}
    files |= {name: "\n".join(["image,caption,label", *rows[::step]]) for name, step in (("t.csv", 1), ("r.csv", -1))}
    folder = write_folder(tmp_path / "in", files)
    assert bring(folder / "t.csv", finished=finished).added == 3
    again = bring(folder / "r.csv", finished=finished)
    assert (again.added, again.revised, again.rejected) == (0, 0, 0)
    label(workspace, folder / "r.csv")
    image = "rendered_id" if finished else "template_id"
    assert classes(workspace, "own", by=image) == {sha(A): "cat", sha(B): "dog", sha(C): "pup"}


def test_parquet_in_pieces_and_batches_gives_what_it_gives_whole(workspace, bring, cluster, tmp_path, monkeypatch):
    rows = [{"id": f"m{n % 47}", "caption": f"c{n % 47}", "votes": str(n), "image": "é.png"} for n in range(50)]
    rows[20] |= {"votes": "lots"}
    write_folder(tmp_path, {unicodedata.normalize("NFD", "é.png"): A})
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "t.parquet", row_group_size=13)
    import_memes(tmp_path / "whole", ImportSettings(source=tmp_path / "t.parquet"), cluster)
    monkeypatch.setattr(parquet, "PIECE_ROWS", 6)
    monkeypatch.setattr(reading, "_BATCH_BYTES", 1)
    summary = bring(tmp_path / "t.parquet")
    assert (summary.rows, summary.added, summary.rejected, len(Corpus(workspace).files)) == (50, 46, 1, 9)
    assert pd.read_parquet(workspace.url_of("rejected"))["line"].tolist() == [21]
    assert values(workspace, "votes") == {f"m{n % 47}": n for n in range(50) if n != 20}
    whole = Corpus(type(workspace)(tmp_path / "whole")).read().sort_by("meme_id")
    assert Corpus(workspace).read().sort_by("meme_id") == whole
    assert set(whole["template_id"].to_pylist()) == {sha(A)}


def test_nothing_is_committed_if_nearly_all_batches_are_unusable(workspace, bring, tmp_path, monkeypatch):
    pq.write_table(pa.table({"caption": ["owl"] * 50, "votes": ["1", *["lots"] * 49]}), tmp_path / "t.parquet")
    monkeypatch.setattr(parquet, "PIECE_ROWS", 10)
    monkeypatch.setattr(reading, "_BATCH_BYTES", 1)
    with pytest.raises(InputError, match="49 of 50 rows are unusable"):
        bring(tmp_path / "t.parquet")
    assert not Corpus(workspace).files


def test_a_dry_run_shows_how_a_source_is_understood_and_writes_nothing(tmp_path):
    table = "Meme ID;Text;File;Likes;Mood\n1;когда наступил понедельник;a.png;3;x\n2;b;gone.png;4;\n3;c;a.png;lots;\n"
    folder = write_folder(tmp_path / "in", {"t.csv": table.encode("cp1251"), "a.png": A})
    before = sorted(tmp_path.rglob("*"))
    [seen] = memetrics("import", folder / "t.csv", "--dry-run", "-w", tmp_path / "new").json["sources"]
    assert seen["columns"] == {"meme_id": "Meme ID", "image": "File", "caption": "Text", "votes": "Likes"}
    assert (seen["encodings"], seen["further_columns"], seen["rows"], seen["unreadable"]) == (
        ["cp1251"],
        ["Mood"],
        3,
        1,
    )
    assert seen["first_rows"][0]["boxes"] == ["когда наступил понедельник"]
    assert (seen["images_found"], seen["first_missing"]) == (1, ["gone.png"])
    assert "1 found, 1 missing" in memetrics("import", folder / "t.csv", "--dry-run", as_json=False).stdout
    assert sorted(tmp_path.rglob("*")) == before
