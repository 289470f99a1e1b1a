"""Each file is past a limit, and is read by a process whose memory and processor time are capped."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from memetrics.corpus.sources.table import read_table
from memetrics.jobs import InputError, run_job
from tests.storage.tables.test_tables import ROWS, workbook

CAPPED = """
import resource, sys
from memetrics.storage.errors import InputError
from memetrics.storage.tables import read_rows

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[1:]:
    try:
        print(sum(1 for _ in read_rows(path, ["id"])[1]), "rows were read")
    except InputError as error:
        print(error)
"""


def sparse_file(path):
    with path.open("wb") as file:
        file.truncate(2**30 + 1)


def workbook_with(path, chunks):
    source = zipfile.ZipFile(io.BytesIO(workbook(ROWS)))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            with target.open(name, "w") as entry:
                entry.writelines(chunks if name.endswith("sheet2.xml") else [source.read(name)])


def wide_sheet():
    rows = "".join(f'<row r="{n}"><c r="XFD{n}"><v>1</v></c></row>' for n in range(1, 5000))
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    return [f'<worksheet xmlns="{space}"><sheetData>{rows}</sheetData></worksheet>'.encode()]


def repeated_text(path):
    column = pa.DictionaryArray.from_arrays(pa.array([0] * 50_000, pa.int32()), ["x" * 100_000])
    pq.write_table(pa.table({"id": column}), path, store_schema=False)


FILES = {
    "large.csv": (sparse_file, "more than 1,024 MiB"),
    "bomb.csv.gz": (lambda path: path.write_bytes(gzip.compress(b"a" * 2**24) * 600), "more than 1,024 MiB"),
    "bomb.xlsx": (lambda path: workbook_with(path, [b" " * 2**24] * 65), "more than 1,024 MiB"),
    "wide.xlsx": (lambda path: workbook_with(path, wide_sheet()), "more than 50,000,000 cells"),
    "text.parquet": (repeated_text, "more than 1,024 MiB"),
    "rows.parquet": (lambda path: pq.write_table(pa.table({"id": pa.nulls(10**8)}), path), "50,000,000 cells"),
    "deep.json": (lambda path: path.write_text("[" * 10**6), "nests too deeply"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_a_file_past_a_limit_is_refused_within_a_cap_on_memory_and_time(tmp_path):
    for name, (write, _) in FILES.items():
        write(tmp_path / name)
    done = subprocess.run([sys.executable, "-c", CAPPED, *FILES], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for line, (name, (_, message)) in zip(done.stdout.splitlines(), FILES.items(), strict=True):
        assert line.startswith(name)
        assert message in line


def test_a_long_caption_or_a_deep_row_costs_one_row_and_real_ones_fit(tmp_path):
    nested = "[" * 200 + "]" * 200
    lines = [json.dumps({"caption": "x" * length}) for length in (100_000, 100_001)]
    lines += [f'{{"caption": "a", "more": {nested}}}', '{"a":' * 10**5]
    (tmp_path / "memes.jsonl").write_text("\n".join(lines))
    fits, long, deep, deeper = read_table(str(tmp_path / "memes.jsonl"), {})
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
