"""A host or a firewall logs a connection as it begins, without sizes. The sensor's fuller row comes after its end."""

from datetime import UTC, datetime

import polars as pl
import pytest
from watches import findings_in, run_watch

from outwood import hunt
from outwood.engines.live import pending

START, CALLS, SENT = 1_700_000_000, 6, 400_000_000
HOST, FAR = "10.0.0.7", "93.184.216.34"


def at(turn, form):
    return datetime.fromtimestamp(START + 700 * turn + turn**3, UTC).strftime(form)


def sysmon():
    return pl.DataFrame(
        {"EventTime": at(turn, "%Y-%m-%d %H:%M:%S"), "Hostname": "pc7", "EventID": 3, "RecordNumber": turn,
         "Channel": "Microsoft-Windows-Sysmon/Operational", "Image": r"C:\Tools\copy.exe", "ProcessId": 40,
         "Initiated": "true", "Protocol": "tcp", "SourceIp": HOST, "SourcePort": 50_000 + turn,
         "DestinationIp": FAR, "DestinationPort": 443}
        for turn in range(CALLS)
    ).write_ndjson()  # fmt: skip


def firewall():
    return "".join(
        f"{at(turn, '%Y-%m-%dT%H:%M:%S+00:00')} edge kernel: ACCEPT IN=eth1 OUT=eth0 SRC={HOST} DST={FAR} LEN=60"
        f" TTL=63 ID=1 PROTO=TCP SPT={50_000 + turn} DPT=443 WINDOW=64240 RES=0x00 SYN URGP=0\n"
        for turn in range(CALLS)
    )


def sensor():
    return pl.DataFrame(
        {"ts": at(turn, "%Y-%m-%dT%H:%M:%SZ"), "uid": f"C{turn}", "id.orig_h": HOST, "id.orig_p": 50_000 + turn,
         "id.resp_h": FAR, "id.resp_p": 443, "proto": "tcp", "conn_state": "SF", "duration": 300.0,
         "orig_bytes": SENT, "resp_bytes": 9000}
        for turn in range(CALLS)
    ).write_ndjson()  # fmt: skip


def watched(folder, first, restart):
    (logs := folder / "logs").mkdir()
    output, state = folder / "findings.jsonl", folder / "state"
    (logs / "a.log").write_text(first())
    if restart:
        run_watch(logs, output, state)
    (logs / "conn.log").write_text(sensor())
    told = run_watch(logs, output, state)
    return told, [(each["kind"], each["count"], each["bytes"]) for each in findings_in(output)]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("first", [sysmon, firewall])
def test_a_sensors_row_replaces_an_earlier_one_without_sizes(tmp_path, first, restart):
    told, found = watched(tmp_path, first, restart)
    assert found == [("large-upload", CALLS, CALLS * (SENT + 9000))]
    assert f"after {hunt(tmp_path / 'logs').summary.records} records" in told


def test_sizes_count_though_the_earlier_row_is_already_summarised(tmp_path, monkeypatch):
    monkeypatch.setattr(pending, "MOST_UNLABELLED", 0)
    _, found = watched(tmp_path, sysmon, restart=True)
    assert [(kind, size) for kind, _, size in found] == [("large-upload", CALLS * (SENT + 9000))]
