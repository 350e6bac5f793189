"""What a hunt costs when there is little to read: python benchmarks/small_hunts.py ARCHIVE CAPTURE"""

import os
import sys
import tempfile
from pathlib import Path

from measure import OUTWOOD, python, race, run
from zeek_copies import write_copies

ROWS_A_FILE = 10


def write_tiny(archive: Path, files: int, folder: Path) -> Path:
    folder.mkdir()
    write_copies(archive, files * ROWS_A_FILE, whole := folder / "whole")
    lines = whole.read_bytes().splitlines(keepends=True)
    header, rows = [line for line in lines if line[:1] == b"#"], [line for line in lines if line[:1] != b"#"]
    for number in range(files):
        own = rows[number * ROWS_A_FILE : (number + 1) * ROWS_A_FILE]
        (folder / f"conn.{number:05}.log").write_bytes(b"".join(header + own))
    whole.unlink()
    return folder


def show(costs: dict, pairs: dict[str, str]) -> None:
    for name, peer in pairs.items():
        seconds = costs[name].seconds
        print(f"{name:22}{seconds:6.2f} s, {seconds / costs[peer].seconds:4.1f} times {peer}", flush=True)


with tempfile.TemporaryDirectory() as name:
    archive, folder, hunt = Path(sys.argv[1]), Path(name), [*OUTWOOD, "hunt"]
    write_copies(archive, 200, small := folder / "conn.log")
    commands = {
        "importing polars": python("import polars"),
        "200 rows": [*hunt, small],
        "a capture": [*hunt, sys.argv[2]],
    }
    commands |= {
        f"{files:,} files": [*hunt, write_tiny(archive, files, folder / str(files))] for files in (2000, 20_000)
    }
    costs = race(commands)

    run([*OUTWOOD, "demo", "--folder", folder / "demo"])
    demo = [*hunt, folder / "demo/zeek"]
    costs |= race({"the demo": demo, "with --report": [*demo, "--report", folder / "report.html"]})

    os.environ["NUMBA_CACHE_DIR"] = str(folder / "empty")
    costs["a first run"] = run([*hunt, small])
    show(costs, {"a capture": "importing polars"})
    show(costs, {"200 rows": "importing polars", "a first run": "200 rows", "2,000 files": "200 rows"})
    show(costs, {"20,000 files": "2,000 files", "with --report": "the demo"})
