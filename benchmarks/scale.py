"""Ten times the connections, locally and on Spark: python benchmarks/scale.py ARCHIVE [local|spark]

Spark runs as two executors of one core each. The memory given for it is the driver's Python process.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from zeek_copies import write_copies

HUNT = """
import resource, sys, time, outwood
start = time.perf_counter()
options = {"engine": "spark", "master": "local-cluster[2,1,2048]"} if sys.argv[2] == "spark" else {}
records = outwood.hunt(sys.argv[1], keep_records=False, **options).summary.records
peak = int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]) / 2**20
print(f"{sys.argv[2]}: {records:,} connections in {time.perf_counter() - start:.1f} s and {peak:.2f} GiB")
"""

for rows in (2_000_000, 20_000_000):
    with tempfile.TemporaryDirectory() as folder:
        write_copies(Path(sys.argv[1]), rows, Path(folder, "conn.log"), rows_a_file=1_000_000)
        for engine in sys.argv[2:] or ["local", "spark"]:
            subprocess.run([sys.executable, "-c", HUNT, folder, engine], check=True)
