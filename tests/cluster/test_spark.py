"""Spark, reading from HDFS, against the local engine."""

import gzip
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from conftest import ROOT, attacked_network
from hdfs_native import Client
from tenants import SETTINGS
from test_scope import write_office
from typer.testing import CliRunner

from outwood import InputError, Settings, events, hunt, learn
from outwood.cli.main import app
from outwood.demo.company import company
from outwood.demo.office import demo_office
from outwood.demo.traffic import write_zeek_log
from outwood.verdicts import record_verdict


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """A day of a small network, as Zeek archives it, with one connection still open and one since closed."""
    folder, rows = tmp_path_factory.mktemp("archive"), attacked_network().connections()
    for hour, part in enumerate(rows.iter_slices(len(rows) // 6 + 1)):
        write_zeek_log(part, "conn", draft := folder / "draft")
        (folder / f"conn.{hour:02}:00:00-{hour + 1:02}:00:00.log.gz").write_bytes(gzip.compress(draft.read_bytes(), 1))
    draft.unlink()
    shell = rows[-1:].with_columns(pl.lit("203.0.113.9").alias("id.resp_h"), uid=pl.lit("Cshell"), duration=9e4)
    write_zeek_log(pl.concat([shell, rows[:1]]), "open_conn", folder / "open_conn.log")
    return folder


def assert_same(on_spark, here):
    for name in ("records", "skipped", "duplicates", "first_seen", "last_seen", "rows_by_log"):
        assert getattr(on_spark.summary, name) == getattr(here.summary, name), name
    assert on_spark.findings == here.findings != []


def test_an_archive_with_colons_gives_the_same_findings_scores_and_records(spark, logs, tmp_path):
    on_spark, here = hunt(logs, engine="spark"), hunt(logs)
    assert_same(on_spark, here)
    assert on_spark.scores().sort("uid").equals(here.scores().sort("uid"))
    assert on_spark.records(here.findings[0]).equals(here.records(here.findings[0]))
    on_spark.report(tmp_path / "report.html")


def test_a_lead_gives_the_same_scope(spark, tmp_path):
    logs = write_office(tmp_path)
    on_spark, here = (hunt(logs, config=SETTINGS, lead="pc10", engine=engine) for engine in ("spark", "local"))
    assert on_spark.scope == here.scope
    move = next(each for each in here.scope.links if each.kind == "move")
    assert on_spark.records(move).equals(here.records(move))


def test_the_beacon_archive_from_hdfs(spark, upload, data):
    archive = data / "zeek" / "captures" / "beacon-archive"
    assert_same(hunt(upload(archive), engine="spark"), hunt(archive))


def test_names_proxies_lookups_and_stories_are_the_same(spark, tmp_path):
    company(seed=1, hosts=20, days=2).write(logs := tmp_path / "logs")
    zones, accounts = {"servers": "10.0.0.0/24", "guest": "10.0.0.0/8"}, {"admins": "*a*", "services": "*e*"}
    settings = Settings(
        zones=zones, assets={"10.0.0.0/28": "core"}, accounts=accounts, verdicts=str(tmp_path / "marks")
    )
    first = hunt(logs, config=settings, keep_records=False)
    record_verdict(first, first.findings[0], "threat", "", settings)
    on_spark, here = hunt(logs, config=settings, engine="spark"), hunt(logs, config=settings)
    assert_same(on_spark, here)
    assert any(each.status == "active-threat" for each in here.findings)
    assert any(reason.feature == "site_asset" for each in here.findings for reason in each.reasons)
    assert on_spark.summary.sensor == here.summary.sensor
    assert on_spark.scores().sort("uid").equals(here.scores().sort("uid"))
    relayed = next(finding for finding in here.findings if finding.via)
    assert on_spark.records(relayed).equals(here.records(relayed))


def test_a_mix_with_copies_and_a_wild_time_from_hdfs(spark, upload, small, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    demo_office().write(logs)
    shutil.copy(logs / "device.csv", logs / "device-again.csv")
    rows = small.connections()
    rows.write_ndjson(logs / "conn.json")
    pl.concat([rows[:50], rows[:1].with_columns(ts=4e9)]).write_parquet(logs / "export.parquet")
    on_spark, here = hunt(upload(logs), engine="spark"), hunt(logs)
    assert_same(on_spark, here)
    assert (
        here.summary.duplicates == 50 + len(pl.read_csv(logs / "device.csv"))
        and "clock" in on_spark.summary.warnings[0]
    )
    assert {"beacon", "port-scan"} < {finding.kind for finding in here.findings}
    assert on_spark.scores().sort(pl.all()).equals(here.scores().sort(pl.all()))
    case = next(finding for finding in here.findings if finding.user)
    assert on_spark.records(case).sort(pl.all()).equals(here.records(case).sort(pl.all()))


@pytest.mark.parametrize("form", ["log", "csv", "json"])
def test_a_large_file_is_split_and_told_of_as_a_whole(spark, upload, small, tmp_path, monkeypatch, form):
    monkeypatch.setattr("outwood.engines.spark.tasks.BYTES_A_TASK", 12_000)
    rows, path = small.connections(), tmp_path / f"conn.{form}"
    writers = {"csv": rows.write_csv, "json": rows.write_ndjson, "log": partial(write_zeek_log, rows, "conn")}
    writers[form](path)
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([*lines[:200], "junk\n", *lines[200:], "junk\n", lines[20]]))
    spark.sparkContext.setJobGroup(form, form)
    on_spark, here = hunt(url := upload(path), engine="spark"), hunt(url)
    assert on_spark.findings == here.findings != [] and on_spark.summary == here.summary
    assert "2 bad rows; the first is line 201" in here.summary.warnings[0] and here.summary.duplicates == 1
    tracker = spark.sparkContext.statusTracker()
    reading = tracker.getJobInfo(sorted(tracker.getJobIdsForGroup(form))[1])
    assert tracker.getStageInfo(reading.stageIds[0]).numTasks >= path.stat().st_size // 12_000 > 1


def test_a_large_file_whose_columns_change_is_read_whole(spark, small, tmp_path, monkeypatch):
    monkeypatch.setattr("outwood.engines.spark.tasks.BYTES_A_TASK", 6000)
    rows = small.connections()
    (path := tmp_path / "conn.csv").write_text(rows[:100].write_csv() + rows[100:, ::-1].write_csv())
    assert_same(hunt(path, engine="spark"), hunt(rows))


def test_learning_on_spark_saves_the_same_baseline(spark, logs, small, tmp_path):
    learn(logs, tmp_path / "spark", engine="spark")
    learn(logs, tmp_path / "here")
    assert_same(*(hunt(small.connections(), baseline=tmp_path / name) for name in ("spark", "here")))


def test_an_executors_refusal_reaches_the_user(spark, tmp_path):
    (tmp_path / "conn.log").write_text("#fields\tts\tuid\tconn_state\n1\tC1\tSF\n")
    with pytest.raises(InputError, match=r"has no id\.orig_h"):
        hunt(tmp_path, engine="spark")


def executors(spark):
    """The process ids of this session's executors: each is the parent of a task's Python daemon."""

    def java_ancestor(_):
        pid = os.getpid()
        while "java" not in Path(f"/proc/{pid}/comm").read_text():
            pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        return pid

    return set(spark.sparkContext.parallelize(range(8), 8).map(java_ancestor).collect())


def test_killing_an_executor_mid_job_changes_no_finding(spark, logs):
    victims = [executors(spark).pop()]

    def kill_once_it_holds_summaries(stage, done, total):
        if stage == "Scoring":
            os.kill(victims.pop(), signal.SIGKILL)

    on_spark = hunt(logs, engine="spark", progress=kill_once_it_holds_summaries)
    assert not victims
    assert_same(on_spark, hunt(logs))


def submit_as_printed(place, master, logs, folder, more=""):
    """Runs one of the manual's commands, with this cluster's names in it and its Python on PATH."""
    command = re.findall(r"```\n(spark-submit .*?)\n```", (ROOT / "docs/cluster.md").read_text(), re.DOTALL)[place]
    command = command.replace("yarn", f"'{master}'").replace("hdfs://namenode:8020/zeek", logs)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_")}
    environment |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
    result = subprocess.run(
        ["sh", "-c", f"{command} {more}"], env=environment, cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def test_under_spark_submit_executors_write_the_scores_over_an_earlier_runs(logs, hdfs, upload, tmp_path):
    here, client = hunt(logs), Client(hdfs)
    (tmp_path / "scores.parquet").mkdir()
    here.scores()[:5].write_parquet(tmp_path / "scores.parquet" / "part-00099.parquet")
    scores = upload(tmp_path / "scores.parquet")
    printed = submit_as_printed(0, "local[2]", upload(logs), tmp_path, f"--scores {scores}")
    assert all(finding.id in printed for finding in here.findings)
    parts = [pl.read_parquet(client.read(part.path).read()) for part in client.list_status(scores.removeprefix(hdfs))]
    assert len(parts) > 1 and pl.concat(parts).sort("uid").equals(here.scores().sort("uid"))


def test_spark_submit_sends_executors_a_packed_environment(small, upload, tmp_path):
    # A real one holds a gigabyte. This one's Python leaves a trace, and starts the test's.
    (python := tmp_path / "python").write_text(f'#!/bin/sh\ntouch {tmp_path}/used\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    with tarfile.open(tmp_path / "outwood-env.tar.gz", "w:gz") as archive:
        archive.add(python, "bin/python")
    small.write(logs := tmp_path / "logs")
    printed = submit_as_printed(1, "local-cluster[1,1,1024]", upload(logs), tmp_path)
    assert hunt(logs).findings[0].id in printed and (tmp_path / "used").exists()


def test_converted_logs_from_hdfs(spark, upload, logs, tmp_path):
    assert CliRunner().invoke(app, ["convert", str(logs), "-o", str(tmp_path / "events")]).exit_code == 0
    folder, here = upload(tmp_path / "events"), hunt(logs)
    assert_same(hunt(folder, engine="spark"), here)
    assert len(events(folder)["flow"]) == spark.read.parquet(f"{folder}/flow").count() == here.summary.records
