import csv
import gzip
import io
import json
import subprocess
import sys

import polars as pl
import pytest
from conftest import attacked_network
from small_network import CONTROLLER

from outwood import hunt
from outwood.demo.traffic import write_zeek_log

FIELDS = {"rank", "id", "score", "severity", "kind", "title", "source", "destination", "user", "sources",
          "destinations", "first_seen", "last_seen", "count", "reasons", "attack", "evidence"}  # fmt: skip


@pytest.fixture
def logs(small, tmp_path):
    small.write(tmp_path / "zeek")
    return tmp_path / "zeek"


def test_every_format_holds_the_same_findings(cli, logs):
    whole = cli("hunt", logs, "--format", "json").json
    assert whole["findings"] == [finding.to_dict() for finding in hunt(logs).findings]
    assert [finding["rank"] for finding in whole["findings"]] == [1, 2]
    assert set(whole["findings"][0]) >= FIELDS
    assert list(map(json.loads, cli("hunt", logs, "--format", "jsonl").out.splitlines())) == whole["findings"]
    table = csv.DictReader(io.StringIO(cli("hunt", logs, "--format", "csv").out))
    assert [row["title"] for row in table] == [finding["title"] for finding in whole["findings"]]


def test_the_table_fits_80_columns_and_says_what_it_left_out(cli, logs):
    result = cli("hunt", "-", "--top", 1, stdin=gzip.compress((logs / "conn.log").read_bytes()), COLUMNS="80")
    assert result.err == "" and "\x1b" not in result.out
    assert max(map(len, result.out.splitlines())) <= 80
    assert "1  high  " in result.out and " -> " in result.out and "Not shown: 1 finding (1 high)" in result.out


def test_fail_on(cli, logs):
    assert [cli("hunt", logs, "--fail-on", severity).code for severity in ("high", "critical")] == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["no-such.log"], "Cannot find no-such.log"),
        (["--since", "last week"], "--since is 'last week'"),
        (["--since", "2030-01-01"], "No record lies between"),
        (["--scores", "scores.txt"], ".csv or .parquet"),
        (["--config", "no-such.toml"], "Cannot read the settings"),
        (["--detector", "svm"], "expected one of iforest"),
        (["--detector", "lof:trees=5"], "no setting 'trees'"),
        (["--detector", "eif:trees=0"], "from 1 to"),
    ],
)
def test_bad_usage_exits_2_with_one_line(cli, logs, arguments, message):
    result = cli("hunt", logs, *arguments)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


@pytest.mark.parametrize(("name", "read"), [("scores.csv", pl.read_csv), ("scores.parquet", pl.read_parquet)])
def test_scores_put_the_attack_above_all_else(cli, office, tmp_path, name, read):
    office.beacon("10.0.1.12")
    office.write(tmp_path / "zeek")
    assert cli("hunt", tmp_path / "zeek", "--scores", tmp_path / name).code == 0
    rows, scores = office.connections(), read(tmp_path / name)
    assert scores.columns == ["uid", "score"] and scores["uid"].equals(rows["uid"])
    attack = rows["id.resp_h"] == CONTROLLER
    assert scores["score"].filter(attack).min() > scores["score"].filter(~attack).max()


def test_scores_never_overwrite_the_input(cli, small, tmp_path):
    small.connections().write_csv(tmp_path / "conn.csv")
    before = (tmp_path / "conn.csv").read_bytes()
    assert [
        cli("hunt", path, "--scores", tmp_path / "conn.csv").code for path in (tmp_path / "conn.csv", tmp_path)
    ] == [2, 2]
    assert (tmp_path / "conn.csv").read_bytes() == before


def test_an_attackers_text_stays_text(cli, small, logs, tmp_path):
    small.names[CONTROLLER] = "\x1b]0;owned\x07[bold]x\u202e\x9b"
    small.write(logs)
    write_zeek_log(small.connections().with_columns(uid="=cmd|\x1b[2J" + pl.col("uid")), "conn", logs / "conn.log")
    outputs = {
        form: cli("hunt", logs, "--format", form, "--scores", tmp_path / "s.csv").out
        for form in ("table", "json", "csv")
    }
    outputs["scores"] = (tmp_path / "s.csv").read_text()
    assert all(text.replace("\n", "").isprintable() for text in outputs.values())
    assert r"\x1b]0;owned\x07[bold]x\u202e" in outputs["table"]
    cells = [cell for form in ("csv", "scores") for row in csv.reader(io.StringIO(outputs[form])) for cell in row]
    assert any(cell.startswith("'=cmd") for cell in cells) and not any(cell.startswith("=") for cell in cells)


@pytest.mark.slow
def test_threads_file_order_and_partitions_change_nothing(cli, tmp_path):
    rows = attacked_network(seed=3).connections()
    files = [tmp_path / f"{n}.log" for n in range(3)]
    for file, part in zip(
        files, rows.sample(fraction=1, shuffle=True, seed=1).iter_slices(len(rows) // 3 + 1), strict=True
    ):
        write_zeek_log(part, "conn", file)
    one, many = (
        cli("hunt", *order, "--format", "json", POLARS_MAX_THREADS=threads, NUMBA_NUM_THREADS=threads).json
        for order, threads in ((files, "1"), (files[::-1], "5"))
    )
    assert one == many and len(one["findings"]) == 5
    assert [finding.to_dict() for finding in hunt(files, partitions=7).findings] == one["findings"]
    assert [finding.to_dict() for finding in hunt(rows).findings] == one["findings"]


@pytest.mark.slow
def test_the_demo_says_it_is_synthetic_and_keeps_logs_that_give_the_same_findings(cli, tmp_path):
    result = cli("demo", "--folder", tmp_path / "demo")
    assert result.code == 0 and "synthetic" in result.out
    found = hunt(tmp_path / "demo" / "zeek").findings
    serious = {f.kind for f in found if f.severity in ("high", "critical")}
    assert serious >= {"beacon", "host-sweep", "dns-tunnel", "generated-domains", "large-upload", "kerberoasting"}
    assert next(f.kind for f in found if any(clue.topic == "tree" for clue in f.context)) == "unexpected-shell"
    assert all(finding.id in result.out for finding in found)
    # What is new can be lowered only by a habit that is wider than itself, and the reason says which.
    [move] = [f for f in found if f.history == "new" and any(each.feature == "administrator" for each in f.reasons)]
    assert move.title.endswith("which is rare here.") and any("other machines" in each.text for each in move.reasons)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"polars", "numba", "numpy"}),
        (["hunt", ".", "--report", "../report.html"], {"sklearn", "pandas", "matplotlib", "scipy.linalg"}),
    ],
)
def test_commands_load_only_what_they_need(cli, logs, arguments, unwanted):
    # A first hunt compiles its loops, and the compiler needs scipy.linalg.
    assert cli("hunt", logs).out
    report = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "outwood", *arguments], capture_output=True, text=True, cwd=logs
    )
    loaded = {line.split("|")[-1].strip() for line in report.stderr.splitlines()}
    assert "typer" in loaded and not loaded & unwanted


@pytest.mark.parametrize("command", [["hunt"], ["hunt", "--report", "r.html"], ["watch", "--once"]])
def test_an_unreadable_link_is_named_except_under_pseudonyms(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "logs" / "private-name").mkdir(parents=True)
    # Unlike a missing permission, this stops root too.
    (folder / "conn.log").symlink_to("x" * 300)
    plain, masked = cli(*command, folder.parent), cli(*command, folder.parent, "--pseudonymize")
    for result in (plain, masked):
        assert result.code == 2 and "link cannot be followed" in result.err and "Traceback" not in result.err
    assert "private-name" in plain.err and "private-name" not in masked.err
