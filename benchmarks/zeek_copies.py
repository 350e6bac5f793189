"""Makes a large conn log out of a small archive: python benchmarks/zeek_copies.py ARCHIVE ROWS FILE

Each copy gets its own addresses and uids, so hosts and pairs grow as the rows do.
"""

import gzip
import ipaddress
import sys
from pathlib import Path

import polars as pl

ADDRESSES = ["id.orig_h", "id.resp_h"]
FIRST_ADDRESS = int(ipaddress.ip_address("11.0.0.1"))
# Leaves the addresses as varied in length as real ones.
STRIDE = 257


def write_copies(archive: Path, rows: int, path: Path) -> None:
    texts = [gzip.decompress(file.read_bytes()) for file in sorted(archive.rglob("conn.*.gz"))]
    header = [line for line in texts[0].splitlines(keepends=True)[:8] if line.startswith(b"#")]
    names = next(line for line in header if line.startswith(b"#fields")).decode().split()[1:]
    options = {"separator": "\t", "has_header": False, "comment_prefix": "#", "quote_char": None}
    log = pl.concat(pl.read_csv(text, schema=dict.fromkeys(names, pl.String), **options) for text in texts)
    hosts = pl.concat(log[ADDRESSES].get_columns()).unique().sort()
    for copy, done in enumerate(range(0, rows, len(log))):
        numbers = range(copy * len(hosts), (copy + 1) * len(hosts))
        fresh = [str(ipaddress.ip_address(FIRST_ADDRESS + STRIDE * number)) for number in numbers]
        with path.open("ab") as file:
            file.writelines([] if file.tell() else header)
            log.head(rows - done).with_columns(
                pl.col(ADDRESSES).replace(hosts, fresh), pl.col("uid").str.slice(0, 15) + f"{copy:03}"
            ).write_csv(file, separator="\t", include_header=False, quote_style="never")


if __name__ == "__main__":
    write_copies(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
