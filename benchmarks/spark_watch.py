"""The driver's memory when Spark watches a folder with one large file: python benchmarks/spark_watch.py ARCHIVE"""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import python, run

# Only this process counts, and not the JVM that it starts.
WATCH = """
import atexit, pathlib, re
from outwood.cli.main import main
atexit.register(lambda: print(re.findall(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[0]))
main()
"""

# The window is full by the first of these.
for rows in (4_000_000, 8_000_000):
    with tempfile.TemporaryDirectory() as folder:
        (logs := Path(folder, "logs")).mkdir()
        run([sys.executable, Path(__file__).with_name("zeek_copies.py"), sys.argv[1], rows, logs / "conn.log"])
        peak = subprocess.check_output(
            python(WATCH, "watch", logs, "--once", "--engine", "spark", "-o", f"{folder}/out")
        )
        print(f"{rows:,} connections: {int(peak) / 2**20:.2f} GiB", flush=True)
