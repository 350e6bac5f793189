"""Ranks of the attacks planted in a 2,000-host company, and the hunt against a parse: python benchmarks/company.py"""

import json
import subprocess
import tempfile
from pathlib import Path

from measure import OUTWOOD, python, race

SEEDS = range(1, 6)
GENERATE = """
import json, pathlib, sys
from outwood.demo.company import company
network = company(int(sys.argv[1]))
network.write(pathlib.Path(sys.argv[2]))
print(json.dumps({attack: [known.source, known.peer] for attack, known in network.planted.items()}))
"""
PARSE = """
import pathlib, sys, polars
for log in pathlib.Path(sys.argv[1]).glob("*/*.log"):
    polars.read_csv(log, separator="\\t", has_header=False, comment_prefix="#", quote_char=None, null_values="-",
                    infer_schema_length=10_000, ignore_errors=True, raise_if_empty=False)
"""


def printed(command):
    return json.loads(subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout)


for seed in SEEDS:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        planted = printed(python(GENERATE, str(seed), folder))
        result = printed([*OUTWOOD, "hunt", folder, "--top", "0", "--format", "json"])
        findings = result["findings"]
        ranks = {
            attack: next((f["rank"] for f in findings if f["source"] == source and peer in [*f["domains"], None]), None)
            for attack, (source, peer) in planted.items()
        }
        benign = sum(f["severity"] in ("high", "critical") and f["rank"] not in ranks.values() for f in findings)
        print(f"seed {seed}: {ranks}; {benign} benign high, of {len(findings)} findings", flush=True)
        if seed == SEEDS[-1]:
            costs = race({"polars": python(PARSE, folder), "hunt": [*OUTWOOD, "hunt", folder]})
            hunt, rows = costs["hunt"], sum(result["summary"]["rows_by_log"].values())
            print(f"{rows:,} rows: {hunt.seconds:.1f} s, {hunt.gibibytes:.2f} GiB,", end=" ")
            print(f"{hunt.seconds / costs['polars'].seconds:.1f} times the parse.")
