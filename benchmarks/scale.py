"""Ten times the connections, in one file, locally and on Spark: python benchmarks/scale.py ARCHIVE [local|spark]

Spark runs as two executors of one core each. The memory given for it is the driver's Python process.
"""

import multiprocessing
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from zeek_copies import write_copies

import outwood


def counter(file: str, name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self", file).read_text())[0])


def hunt(logs: str, engine: str) -> None:
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as events:
        if engine == "spark":
            from pyspark.sql import SparkSession

            log = {"enabled": True, "dir": events, "compress": False, "rolling.enabled": False}
            options = {f"spark.eventLog.{key}": value for key, value in log.items()}
            options |= {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
            os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
            spark = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=options).getOrCreate()
        records = outwood.hunt(logs, keep_records=False, engine=engine).summary.records
        seconds, peak = time.perf_counter() - start, counter("status", "VmHWM") / 2**20
        moved = f"{counter('io', 'wchar') / records:.0f} bytes a row spilled"
        if engine == "spark":
            spark.stop()
            written = re.findall(r'"Shuffle Bytes Written":(\d+)', next(Path(events).glob("[!.]*")).read_text())
            moved = f"{sum(map(int, written)) / records:.0f} bytes a row shuffled"
    print(f"{engine}: {records:,} connections in {seconds:.1f} s and {peak:.2f} GiB; {moved}", flush=True)


if __name__ == "__main__":
    for rows in (2_000_000, 20_000_000):
        with tempfile.TemporaryDirectory() as folder:
            write_copies(Path(sys.argv[1]), rows, Path(folder, "conn.log"))
            for engine in sys.argv[2:] or ["local", "spark"]:
                process = multiprocessing.get_context("spawn").Process(target=hunt, args=(folder, engine))
                process.start()
                process.join()
