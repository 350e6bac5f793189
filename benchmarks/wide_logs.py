"""Memory where nearly every row is about something new: python benchmarks/wide_logs.py [ROWS]"""

import multiprocessing
import sys
import tempfile
from pathlib import Path

import polars as pl
from measure import OUTWOOD, run

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 3_000_000
N = pl.int_range(ROWS)
STRANGER = pl.format("11.{}.{}.{}", N // 65536, N // 256 % 256, N % 256)
ONE, ONE_OF_MANY, SERVER = pl.lit("10.0.0.5"), pl.format("10.0.1.{}", N % 250), pl.lit("10.0.0.80")
DOMAIN = pl.format("www.d{}.com", N.hash() % 10**13)


def log(source: pl.Expr, destination: pl.Expr, port: int, proto: str, **more: object) -> pl.DataFrame:
    socket = {"id.orig_h": source, "id.orig_p": 1024 + N % 60_000, "id.resp_h": destination, "id.resp_p": port}
    return pl.select(ts=1.7e9 + N / 50, uid=pl.format("C{}", N.hash()), **socket, proto=pl.lit(proto), **more)


def lookups(source: pl.Expr) -> pl.DataFrame:
    return log(source, SERVER, 53, "udp", query=DOMAIN, rcode_name=pl.lit("NOERROR"), answers=STRANGER)


def connections(source: pl.Expr, destination: pl.Expr, size: int) -> pl.DataFrame:
    counts = {"orig_bytes": size, "resp_bytes": size, "orig_pkts": 1 + size // 100, "resp_pkts": size // 100}
    return log(source, destination, 443, "tcp", conn_state=pl.lit("SF" if size else "S0"), duration=0.1, **counts)


SHAPES = {
    "New domains from 250 hosts": lambda: lookups(ONE_OF_MANY),
    "New domains from one host": lambda: lookups(ONE),
    "New hosts knock at one server": lambda: connections(STRANGER, SERVER, 0),
    "New hosts use one server": lambda: connections(STRANGER, SERVER, 900),
    "250 hosts use new servers": lambda: connections(ONE_OF_MANY, STRANGER, 900),
    "One host sweeps new hosts": lambda: connections(ONE, STRANGER, 0),
}


def write(shape: str, path: Path) -> None:
    SHAPES[shape]().write_csv(path)


if __name__ == "__main__":
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            # A child's peak memory starts at its parent's, so the rows are made elsewhere.
            writer = multiprocessing.get_context("spawn").Process(target=write, args=(shape, Path(folder, "log.csv")))
            writer.start()
            writer.join()
            cost = run([*OUTWOOD, "hunt", folder])
        print(f"{shape:32}{cost.seconds:6.1f} s {cost.gibibytes:6.2f} GiB", flush=True)
