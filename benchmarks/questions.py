"""Questions on converted logs against DuckDB alone on the same Parquet: python benchmarks/questions.py ARCHIVE"""

import sys
import tempfile
from pathlib import Path

from measure import OUTWOOD, python, race, run

ROWS = 2_000_000
GROUPING = "SELECT destination, port, count(*) AS n, sum(orig_ip_bytes) FROM flow GROUP BY ALL ORDER BY n DESC LIMIT 20"
# A connection's history, in the wrong case. About one connection in 4,000 of the archive has it.
TEXT = "shadadttr"
FIELDS = ("uid", "source", "destination", "proto", "service", "conn_state", "history", "name")
SEARCH = f"SELECT count(*) FROM flow WHERE {' OR '.join(f'contains(lower({each}), {TEXT!r})' for each in FIELDS)}"
ALONE = """
import sys, duckdb
print(duckdb.sql(sys.argv[2].replace("FROM flow", f"FROM '{sys.argv[1]}/flow/*.parquet'")).fetchall())
"""

with tempfile.TemporaryDirectory() as folder:
    log, events = Path(folder, "conn.log"), Path(folder, "events")
    run([sys.executable, Path(__file__).with_name("zeek_copies.py"), sys.argv[1], ROWS, log])
    costs = {"convert": run([*OUTWOOD, "convert", log, "-o", events])}
    costs |= {"hunt of the log": run([*OUTWOOD, "hunt", log]), "hunt of the folder": run([*OUTWOOD, "hunt", events])}
    questions = {
        "query": [*OUTWOOD, "query", GROUPING, events],
        "DuckDB's query": python(ALONE, events, GROUPING),
        "show": [*OUTWOOD, "show", TEXT, events],
        "DuckDB's show": python(ALONE, events, SEARCH),
    }
    costs |= race(questions, rounds=3)

for name, cost in costs.items():
    print(f"{name:20}{cost.seconds:6.2f} s {cost.processor_seconds:6.2f} s of processor time {cost.gibibytes:6.2f} GiB")
for name in ("query", "show"):
    own, alone = costs[name].processor_seconds, costs[f"DuckDB's {name}"].processor_seconds
    print(f"{name} takes {own:.2f} s of processor time. Twice DuckDB's, plus a second, is {2 * alone + 1:.2f} s.")
