"""`watch --engine spark`, on folders that files are moved into."""

import gzip
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl
import pytest
from hdfs_native import Client
from small_network import Network
from watches import findings_in, run_watch

from outwood import Settings
from outwood.demo.office import Office
from outwood.engines.job import Job


def scan(host):
    network = Network(seed=host)
    network.scan(f"10.0.0.{host}", "10.0.0.200", 40)
    return network.connections()


def watch_once(folder, output, engine="spark", **options):
    """In this process, so that one Spark serves many runs. Returns what the watch told."""
    return run_watch(folder, output, output.with_suffix(".state"), Job([], Settings(), engine=engine), **options)


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


def test_stopping_and_replaying_give_the_local_engines_findings(spark, upload, logs, tmp_path):
    network = Network(seed=3, hosts=3).ordinary_life()
    network.beacon("10.0.0.5", period=900)
    network.scan("10.0.0.6", "10.0.0.7", 200, 0)
    rows = network.connections().sort("ts")
    named = rows.filter(pl.col("id.orig_h") == "10.0.0.5").select("uid", server_name=pl.lit("bad.example"))
    named.write_ndjson(logs / "ssl.0.json")
    for place, part in enumerate(rows.iter_slices(len(rows) // 7 + 1)):
        (logs / f"conn.{place}.json.gz").write_bytes(gzip.compress(part.write_ndjson().encode()))
    folder, output, whole = upload(logs), tmp_path / "spark.jsonl", f"Stopped after {len(rows):,} records"
    assert whole in watch_once(logs, tmp_path / "local.jsonl", "local")

    stop = threading.Event()
    assert whole not in watch_once(folder, output, stop=stop, emitted=lambda *_: stop.set())
    assert whole in watch_once(folder, output)
    assert findings_in(output) == findings_in(tmp_path / "local.jsonl")
    assert {("beacon", "bad.example"), ("port-scan",)} <= {(f["kind"], *f["domains"]) for f in findings_in(output)}

    (tmp_path / "spark.state").unlink()
    assert whole in watch_once(folder, output)


def test_a_mix_gives_the_local_watchs_findings(spark, logs, tmp_path):
    office = Office(0).ordinary_life(people=12)
    office.night_copying("U007", day=127)
    office.write(logs)
    scan(1).write_ndjson(logs / "conn.json")
    on_spark, here = tmp_path / "spark.jsonl", tmp_path / "local.jsonl"
    assert watch_once(logs, on_spark) == watch_once(logs, here, "local")
    assert findings_in(on_spark) == findings_in(here) and len({each["kind"] for each in findings_in(here)}) > 1


def test_a_local_archive_with_odd_names_junk_and_old_files(spark, logs, tmp_path):
    (day := logs / "day 1%20").mkdir()
    (day / "conn.00:00:00-01:00:00.log.gz").write_bytes(gzip.compress(scan(1).write_ndjson().encode()))
    (day / "notes.txt").write_text("Dear reader\n")
    (day / "conn.csv").write_text("ts,uid,id.orig_h,proto\n1700000000,C1,10.0.0.1,tcp\n")
    told = watch_once(logs, output := tmp_path / "findings.jsonl")
    assert "notes.txt is not a log" in told and "conn.csv has no" in told and "after 40 records" in told

    # These are logged while open, and again once closed.
    for name, kind in (("a.json", "open_conn"), ("b.json", "conn")):
        scan(2).with_columns(_path=pl.lit(kind)).write_ndjson(logs / name)
        os.utime(logs / name, (1e9, 1e9))
    watch_once(logs, output)
    assert [(each["source"], each["count"]) for each in findings_in(output)] == [("10.0.0.1", 40), ("10.0.0.2", 40)]


def test_files_that_grow_are_renamed_or_overlap_count_once(spark, logs, tmp_path):
    packed = [gzip.compress(scan(host).write_ndjson().encode()) for host in (1, 2)]
    (logs / "conn.1 a.log.gz").write_bytes(b"")
    (logs / "conn.2.log.gz").write_bytes(packed[1][: len(packed[1]) // 2])
    scan(3).write_ndjson(logs / "conn.3.log")
    (logs / "conn.3.log.gz").write_bytes(gzip.compress((logs / "conn.3.log").read_bytes()))
    assert "conn.2.log.gz: it is cut off" in watch_once(logs, output := tmp_path / "findings.jsonl")

    (logs / "_late.log.gz").write_bytes(gzip.compress(scan(5).write_ndjson().encode()))
    (logs / "conn.1 a.log.gz").write_bytes(packed[0])
    (logs / "conn.2.log.gz").write_bytes(packed[1])
    (logs / "conn.3.log").rename(logs / "conn.4.log")
    pl.concat([scan(4), scan(3)]).write_parquet(logs / "export.parquet")
    assert "after 200 records, 0 skipped, 40 dropped as copies" in watch_once(logs, output)
    assert {each["source"] for each in findings_in(output)} == {f"10.0.0.{host}" for host in (1, 2, 3, 4, 5)}


def test_a_large_file_comes_in_portions_and_a_stop_among_them_loses_nothing(spark, logs, tmp_path, monkeypatch):
    monkeypatch.setattr("outwood.engines.spark.portions.PORTION_BYTES", 1)
    with zipfile.ZipFile(logs / "week.zip", "w") as archive:
        for host in range(1, 7):
            archive.writestr(f"conn.{host}.log", scan(host).with_columns(pl.col("ts") + host * 86_400).write_ndjson())
    shutil.copy(logs / "week.zip", logs / "week again.zip")
    output, stop = tmp_path / "findings.jsonl", threading.Event()
    assert "after 240 records" not in watch_once(logs, output, stop=stop, emitted=lambda *_: stop.set())
    assert "Stopped after 240 records, 0 skipped." in watch_once(logs, output)
    assert [each["source"] for each in findings_in(output)] == [f"10.0.0.{host}" for host in range(1, 7)]


def test_a_running_watch_waits_for_an_archive_on_hdfs_to_be_finished(spark, hdfs, upload, logs, tmp_path):
    rows = scan(1).write_ndjson().encode()
    packed = gzip.compress(rows)
    (logs / "conn.log.gz").write_bytes(packed[:200])
    scan(2).write_ndjson(logs / "conn.json")
    folder, output, stop, told = upload(logs), tmp_path / "findings.jsonl", threading.Event(), []

    def emitted(findings, ranking):
        if findings[0].source == "10.0.0.1":
            stop.set()
        else:
            with Client(hdfs).append(f"{urlsplit(folder).path}/conn.log.gz") as archive:
                archive.write(packed[200:])

    (limit := threading.Timer(90, stop.set)).start()
    watch_once(folder, output, once=False, stop=stop, told=told, emitted=emitted)
    limit.cancel()
    assert told[-1] == "Stopped after 80 records, 0 skipped."


def test_the_command_survives_a_kill_and_stops_on_sigterm(hdfs, upload, logs, tmp_path):
    folder, output = upload(logs), tmp_path / "findings.jsonl"
    command = [sys.executable, "-m", "outwood", "watch", folder, "-o", output, "--warm-up", "0", "--engine", "spark"]

    def run_until_found(host, ending):
        process = subprocess.Popen([*command, "--master", "local[1]"], stderr=subprocess.PIPE, text=True)
        try:
            scan(host).write_ndjson(log := tmp_path / f"conn.{host}.json")
            Client(hdfs).rename(urlsplit(upload(log)).path, f"{urlsplit(folder).path}/{log.name}", False)
            deadline = time.monotonic() + 180
            while len(findings_in(output)) < host:
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.05)
            process.send_signal(ending)
            return process.communicate(timeout=60)[1], process.returncode
        finally:
            process.kill()

    run_until_found(1, signal.SIGKILL)
    told, code = run_until_found(2, signal.SIGTERM)
    assert code == 0 and "Stopped after 80 records" in told and "Exception" not in told, told
    assert [(each["source"], each["count"]) for each in findings_in(output)] == [("10.0.0.1", 40), ("10.0.0.2", 40)]


def test_only_a_folder_is_watched(cli, tmp_path):
    scan(1).write_ndjson(log := tmp_path / "conn.json")
    for path in (log, "-"):
        result = cli("watch", path, "--engine", "spark")
        assert result.code == 2 and "Spark watches a folder" in result.err


def test_saved_state_of_each_format_opens(spark, logs, tmp_path):
    # It holds the first ten ports of this scan.
    shutil.copy(Path(__file__).parents[1] / "saved" / "spark-watch-1.state", tmp_path / "out.state")
    scan(1).filter(pl.col("id.resp_p").is_between(11, 20)).write_ndjson(logs / "conn.json")
    assert "Resuming after 10 records" in watch_once(logs, tmp_path / "out.jsonl")
    assert [finding["count"] for finding in findings_in(tmp_path / "out.jsonl")] == [20]
