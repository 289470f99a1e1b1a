"""Each file is past a limit, and is read by a process whose memory and processor time are capped."""

import gzip
import io
import json
import subprocess
import sys
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from memetrics.corpus.sources.entries import ReadOptions
from memetrics.corpus.sources.table import read_table
from memetrics.jobs import ImportSettings, InputError, import_memes, run_job
from memetrics.storage.archives import files_in, read_whole
from memetrics.storage.files import find_file
from tests.storage.tables.test_tables import ROWS, workbook
from tests.support.files import INPUTS, pack, tar_bytes, zip_bytes

CAPPED = """
import resource, sys, time
from memetrics.jobs import ImportSettings, InputError, import_memes

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for path in sys.argv[1:]:
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 20, resource.RLIM_INFINITY))
    try:
        print(import_memes(None, ImportSettings(source=path, dry_run=True)).rows, "rows were read")
    except InputError as error:
        print(error)
"""
SPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
EXPANDS = "expands to more than 256 MiB"


def sparse_file(path):
    with path.open("wb") as file:
        file.truncate(2**30 + 1)


def workbook_with(path, chunks):
    source = zipfile.ZipFile(io.BytesIO(workbook(ROWS)))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            with target.open(name, "w") as entry:
                entry.writelines(chunks if name.endswith("sheet2.xml") else [source.read(name)])


def sheet_of(rows):
    return [f'<worksheet xmlns="{SPACE}"><sheetData>{"".join(rows)}</sheetData></worksheet>'.encode()]


def wide_sheet(path):
    head = '<row r="1"><c r="A1" t="inlineStr"><is><t>id</t></is></c></row>'
    workbook_with(path, sheet_of([head, *(f'<row r="{n}"><c r="XFD{n}"><v>1</v></c></row>' for n in range(2, 5000))]))


def shared_text(path):
    """Excel stores a text once, however many cells hold it."""
    workbook_with(
        path, sheet_of(f'<row r="{n}"><c r="A{n}" t="s"><v>{min(1, n - 1)}</v></c></row>' for n in range(1, 5000))
    )
    with zipfile.ZipFile(path) as source:
        files = {name: source.read(name) for name in source.namelist()}
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    listed = f'<Override PartName="/xl/texts.xml" ContentType="{kind}"/><Override'
    files["[Content_Types].xml"] = files["[Content_Types].xml"].replace(b"<Override", listed.encode(), 1)
    files["xl/texts.xml"] = f'<sst xmlns="{SPACE}"><si><t>caption</t></si><si><t>{"x" * 10**5}</t></si></sst>'
    path.write_bytes(zip_bytes(files))


def repeated(count, length):
    return pa.DictionaryArray.from_arrays(pa.array([0] * count, pa.int32()), ["x" * length])


def parquet(column, **options):
    return lambda path: pq.write_table(pa.table({"caption": column()}), path, store_schema=False, **options)


def gzipped(*parts):
    """Each part is some bytes and how often they come."""
    return lambda path: path.write_bytes(b"".join(gzip.compress(data) * times for data, times in parts))


def tar_header(size, kind=tarfile.REGTYPE):
    entry = tarfile.TarInfo("1.jpg")
    entry.size, entry.type = size, kind
    return entry.tobuf(tarfile.GNU_FORMAT)


def zip_of_zeros(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("1.jpg", "w") as entry,
    ):
        entry.writelines([bytes(2**24)] * 17)


def new_keys(count):
    return lambda path: path.write_text("".join(f'{{"caption": "a", "k{n}": 1}}\n' for n in range(count)))


FILES = {
    "large.csv": (sparse_file, "more than 1,024 MiB"),
    "bomb.csv.gz": (gzipped((b"a" * 2**24, 100)), EXPANDS),
    "blank.csv.gz": (gzipped((b"caption\na\n", 1), (b"\n" * 10**6, 40)), "20,000,000 lines"),
    "line.csv.gz": (gzipped((b"a" * 2**24, 2)), "a line of 16,777,216 characters"),
    "commas.csv.gz": (gzipped((b"id,caption\n", 1), (b"a" + b"," * 10**4 + b"\n", 6000)), "50,000,000 cells"),
    "columns.csv": (lambda path: path.write_text("caption" + ",a" * 10**5), "16,384 columns"),
    "quotes.csv": (lambda path: path.write_text("id,caption\n" + 'a","b\n' * 10**5), "never closed"),
    "bomb.xlsx": (lambda path: workbook_with(path, [b" " * 2**24] * 17), EXPANDS),
    "wide.xlsx": (wide_sheet, "50,000,000 cells"),
    "text.xlsx": (shared_text, EXPANDS),
    "far.xlsx": (lambda path: path.write_bytes((INPUTS / "far_row.xlsx").read_bytes()), "a row past 1,048,576"),
    "text.parquet": (parquet(lambda: repeated(50_000, 100_000)), EXPANDS),
    "long.parquet": (parquet(lambda: repeated(1000, 2**25), compression="zstd"), EXPANDS),
    "list.parquet": (parquet(lambda: pa.ListArray.from_arrays([0, 50_000], repeated(50_000, 100_000))), EXPANDS),
    "prefix.parquet": (
        parquet(
            lambda: ["x" * 2**20] * 300, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY", compression="zstd"
        ),
        EXPANDS,
    ),
    "fixed.parquet": (parquet(lambda: pa.array([b"x" * 2**20] * 300, pa.binary(2**20)), compression="zstd"), EXPANDS),
    "rows.parquet": (parquet(lambda: pa.nulls(10**8)), "20,000,000 rows"),
    "deep.json": (lambda path: path.write_text("[" * 10**6), "nests too deeply"),
    "empty.json.gz": (gzipped((b"[", 1), (b"{}," * 10**6, 30), (b"{}]", 1)), "10,000,000 lists and objects"),
    "header.json": (
        lambda path: path.write_text(json.dumps({"columns": ["é" * 2**20], "data": [[1]] * 20_000})),
        "a header of more than 4,096",
    ),
    "alike.csv": (lambda path: path.write_text("x," * 16_000), "200 columns named 'x'"),
    "tables.zip": (lambda path: pack(path, {f"{n}.csv": "caption\na" for n in range(3000)}), "200 tables"),
    "deep.zip": (lambda path: pack(path, {"a/" * 30_000 + "1.jpg": ""}), "a name of more than 1,024"),
    "keys.jsonl": (new_keys(200_000), "50,000,000 cells"),
    "fewer-keys.jsonl": (new_keys(5000), "1,000 further columns"),
    "bomb.zip": (zip_of_zeros, EXPANDS),
    "bomb.tar.gz": (gzipped((tar_header(2**33), 1), (bytes(2**24), 10)), EXPANDS),
    "names.tar.gz": (gzipped((tar_header(0) * 10**4, 50)), EXPANDS),
    "header.tar.gz": (gzipped((tar_header(2**33, tarfile.GNUTYPE_LONGNAME), 1), (bytes(2**24), 100)), "too long"),
    "outside.zip": (lambda path: pack(path, {"a/../../1.jpg": "x"}), "leads outside"),
    "outside.tar": (lambda path: pack(path, {"..\\1.jpg": "x"}), "leads outside"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_a_file_past_a_limit_is_refused_within_a_cap_on_memory_and_time(tmp_path):
    for name, (write, _) in FILES.items():
        write(tmp_path / name)
    done = subprocess.run([sys.executable, "-c", CAPPED, *FILES], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for line, (name, (_, message)) in zip(done.stdout.splitlines(), FILES.items(), strict=True):
        assert name in line
        assert message in line


def test_many_rows_may_embed_one_blank(tmp_path):
    blanks = pa.DictionaryArray.from_arrays(pa.array([0] * 300, pa.int32()), [b"\xff" + bytes(2**20)])
    pq.write_table(pa.table({"caption": ["a"] * 300, "image": blanks}), tmp_path / "t.parquet", store_schema=False)
    assert import_memes(None, ImportSettings(source=tmp_path / "t.parquet", dry_run=True)).rows == 300


def test_a_link_in_an_archive_reaches_only_the_archive(tmp_path):
    (tmp_path / "secret.png").write_bytes(b"secret")
    with tarfile.open(tmp_path / "links.tar", "w") as archive:
        (own := tarfile.TarInfo("/own.png")).size = 3
        archive.addfile(own, io.BytesIO(b"own"))
        links = [
            (tarfile.SYMTYPE, "secret.png"),
            (tarfile.LNKTYPE, str(tmp_path / "secret.png")),
            (tarfile.LNKTYPE, "/own.png"),
        ]
        for number, (kind, target) in enumerate(links):
            link = tarfile.TarInfo(f"{number}.png")
            link.type, link.linkname = kind, target
            archive.addfile(link)
    members = files_in(str(tmp_path / "links.tar"))
    assert {name: read_whole(file) for name, file in members.items()} == {"own.png": b"own", "2.png": b"own"}


@pytest.mark.parametrize("spoil", [lambda data: data[:1024], lambda data: data[:1030] + b"!" + data[1031:]])
def test_a_tar_that_ends_early_is_refused(tmp_path, spoil):
    (tmp_path / "0.tar").write_bytes(spoil(tar_bytes({"1.jpg": "a", "2.jpg": "b"})))
    with pytest.raises(InputError, match="damaged"):
        files_in(str(tmp_path / "0.tar"))


def test_a_long_id_or_path_costs_one_row(tmp_path):
    (tmp_path / "t.csv").write_text(f"id,caption,image\n{'x' * 2**21},a,\n1,b,{'a/' * 2**20}\n{'x' * 4096},c,\n")
    long_id, long_path, fits = read_table(find_file(str(tmp_path / "t.csv")), ReadOptions()).entries
    assert all("more than 4,096 characters" in entry["_problem"] for entry in (long_id, long_path))
    assert fits["boxes"] == ["c"]


def test_a_long_caption_or_a_deep_row_costs_one_row_and_real_ones_fit(tmp_path):
    nested = "[" * 200 + "]" * 200
    lines = [json.dumps({"caption": "x" * length}) for length in (100_000, 100_001)]
    lines += [f'{{"caption": "a", "more": {nested}}}', '{"a":' * 10**5]
    (tmp_path / "memes.jsonl").write_text("\n".join(lines))
    fits, long, deep, deeper = read_table(find_file(str(tmp_path / "memes.jsonl")), ReadOptions()).entries
    assert (len(fits["boxes"][0]), deep["more"]) == (100_000, nested)
    assert "more than 100,000 characters" in long["_problem"]
    assert "nests too deeply" in deeper["_problem"]


@pytest.mark.parametrize(
    ("text", "message"), [("a = " + "[" * 10**5, "nests"), ("#" * 2**24 + "\n", "16 MiB")], ids=["deep", "large"]
)
def test_a_job_file_has_limits_too(tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        run_job(tmp_path / "job.toml")
