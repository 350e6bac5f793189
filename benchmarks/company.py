"""The severity of each attack planted in a company, and what else is high: python benchmarks/company.py [HOSTS [DAYS]]

At the full 2,000 hosts it also times the hunt against a parse.
"""

import sys
import tempfile
from pathlib import Path

from measure import OUTWOOD, python, race

from outwood import hunt
from outwood.demo.company import company

SEEDS, FULL = range(1, 6), 2000
PARSE = """
import pathlib, sys, polars
for log in pathlib.Path(sys.argv[1]).glob("*/*.log"):
    polars.read_csv(log, separator="\\t", has_header=False, comment_prefix="#", quote_char=None, null_values="-",
                    infer_schema_length=10_000, ignore_errors=True, raise_if_empty=False)
"""


def report(seed, planted, findings):
    serious = [f for f in findings if f.severity in ("high", "critical")]
    best = {attack: next(filter(known.is_in, findings), None) for attack, known in planted.items()}
    benign = [f for f in serious if not any(known.acts_in(f) for known in planted.values())]
    high = sum(f in serious for f in best.values())
    print(f"seed {seed}: {high} of {len(best)} attacks high; {len(benign)} benign high, of {len(findings)} findings")
    for attack, f in best.items():
        print(f"  {attack:22} {f'{f.severity:9} {f.kind}, rank {f.rank}' if f else 'missed'}")
    for f in benign:
        print(f"  {'benign':22} {f.severity:9} {f.kind}: {f.title}")
    sys.stdout.flush()


size = [int(each) for each in sys.argv[1:]] or [FULL]
for seed in SEEDS:
    with tempfile.TemporaryDirectory() as name:
        folder, network = Path(name), company(seed, *size)
        network.write(folder)
        report(seed, network.planted, hunt(folder, top=0, keep_records=False).findings)
        if seed == SEEDS[-1] and size[0] >= FULL:
            costs = race({"polars": python(PARSE, folder), "hunt": [*OUTWOOD, "hunt", folder]})
            seconds = costs["hunt"].seconds
            print(f"{seconds:.1f} s, {costs['hunt'].gibibytes:.2f} GiB,", end=" ")
            print(f"{seconds / costs['polars'].seconds:.1f} times the parse.")
