"""Latency, throughput and memory of `outwood watch`: python benchmarks/watch.py ARCHIVE"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import OUTWOOD, python, run

# Every row comes from an address never seen before, at 1,000 rows a second of the log's time.
FLOOD = """
import sys, polars as pl
n = pl.int_range(int(sys.argv[2]))
source = pl.format("11.{}.{}.{}", n // 65536, n // 256 % 256, n % 256)
pl.select(ts=1.7e9 + n / 1000, uid=pl.format("C{}", n), id_orig_h=source, id_resp_h=pl.lit("10.0.0.80"),
          id_resp_p=443, proto=pl.lit("tcp"), conn_state=pl.lit("S0")).write_csv(sys.argv[1])
"""
SCAN = '{{"ts":{},"id.orig_h":"10.9.0.{}","id.resp_h":"10.9.1.1","id.resp_p":{},"proto":"tcp","conn_state":"REJ"}}\n'

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    run([*OUTWOOD, "demo", "--folder", folder / "demo"])
    live = subprocess.Popen([*OUTWOOD, "watch", folder / "demo/zeek", "--state", folder / "s"], stdout=subprocess.PIPE)
    waits = []
    for turn in range(11):
        time.sleep(1)
        start = time.perf_counter()
        with (folder / "demo/zeek/live.json").open("a") as log:
            log.write("".join(SCAN.format(1_741_822_800, turn, port) for port in range(100)))
        while f"10.9.0.{turn} scanned".encode() not in live.stdout.readline():
            pass
        waits.append(time.perf_counter() - start)
    live.terminate()
    print(f"A scan is reported in {statistics.median(waits[1:]):.2f} s (at worst {max(waits[1:]):.2f}).")

    run([sys.executable, Path(__file__).with_name("zeek_copies.py"), sys.argv[1], 2_000_000, folder / "conn.log"])
    cost = run([*OUTWOOD, "watch", folder / "conn.log", "--once", "-o", folder / "copies"])
    share = run([*OUTWOOD, "hunt", folder / "conn.log"]).seconds / cost.seconds
    rate = f"{2_000_000 / cost.seconds:,.0f} rows a second, {share:.2f} of a hunt's rate"
    print(f"It reads {rate}, in {cost.gibibytes:.2f} GiB.")

    for rows in (2_000_000, 6_000_000):
        run(python(FLOOD, folder / "flood.csv", str(rows)))
        cost = run([*OUTWOOD, "watch", folder / "flood.csv", "--once", "-o", folder / str(rows)])
        print(f"A flood of {rows:,} new addresses: {cost.gibibytes:.2f} GiB, {rows / cost.seconds:,.0f} rows a second.")
