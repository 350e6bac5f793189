"""A whole hunt against polars merely parsing the same file: python benchmarks/hunt.py ARCHIVE"""

import sys
import tempfile
from pathlib import Path

from measure import OUTWOOD, python, race, run

ROWS = 2_000_000
PARSE = """
import sys, polars
polars.read_csv(sys.argv[1], separator="\\t", has_header=False, comment_prefix="#", quote_char=None, null_values="-")
"""

with tempfile.TemporaryDirectory() as folder:
    log = Path(folder, "conn.log")
    run([sys.executable, Path(__file__).with_name("zeek_copies.py"), sys.argv[1], ROWS, log])
    costs = race({"polars": python(PARSE, log), "hunt": [*OUTWOOD, "hunt", log], "--help": [*OUTWOOD, "--help"]})

for name, cost in costs.items():
    print(f"{name:8}{cost.seconds:6.2f} s {cost.gibibytes:6.2f} GiB")
print(f"A hunt of {ROWS:,} connections takes {costs['hunt'].seconds / costs['polars'].seconds:.1f} times the parse.")
