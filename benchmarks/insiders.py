"""Speed and memory on activity logs.

python benchmarks/insiders.py FOLDER    a hunt of the folder, against polars merely parsing it
python benchmarks/insiders.py           a generated http log of 30 million long rows
"""

import sys
import tempfile
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from measure import OUTWOOD, python, race, run

PARSE = "import sys, pathlib, polars; [polars.read_csv(f) for f in pathlib.Path(sys.argv[1]).rglob('*.csv')]"
DAYS, ROWS_A_DAY, PEOPLE = 500, 60_000, 1000


def write_http(path: Path) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for day in range(DAYS):
            seconds = np.sort(random.normal(13 * 3600, 9000, ROWS_A_DAY).clip(0, 86399).astype(int)) + day * 86400
            numbers = {"user": PEOPLE, "site": 5000, "page": 10**12}
            table = pl.DataFrame({name: random.integers(most, size=ROWS_A_DAY) for name, most in numbers.items()})
            table.select(
                id=pl.format("id-{}", "page"),
                date=datetime(2020, 1, 1) + pl.duration(seconds=pl.Series(seconds)),
                user=pl.format("U{}", "user"),
                pc=pl.format("PC-{}", "user"),
                url=pl.format("http://site{}.example/some/long/path/to/an/article/{}.html", "site", "page"),
                content=pl.lit("words that nobody reads " * 14),
            ).write_csv(file, include_header=day == 0, datetime_format="%m/%d/%Y %H:%M:%S")


if len(sys.argv) > 1:
    costs = race({"polars": python(PARSE, sys.argv[1]), "hunt": [*OUTWOOD, "hunt", sys.argv[1]]}, rounds=3)
    for name, cost in costs.items():
        print(f"{name:8}{cost.seconds:6.2f} s {cost.gibibytes:6.2f} GiB")
    print(f"The hunt takes {costs['hunt'].seconds / costs['polars'].seconds:.1f} times the parse.")
else:
    with tempfile.TemporaryDirectory() as folder:
        write_http(log := Path(folder, "http.csv"))
        cost = run([*OUTWOOD, "hunt", log])
        print(f"{log.stat().st_size / 1e9:.1f} GB in {cost.seconds:.0f} s and {cost.gibibytes:.2f} GiB")
