"""Logs from tools other than Zeek, and sources that the user maps."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import logons_and_actions
import polars as pl
import pytest
from small_network import BACKUP_SERVER, FILE_SERVER, Network

import outwood
from outwood.analysis.catalogue import load_catalogue
from outwood.engines.assembly import Assembler
from outwood.engines.counts import EventCounts
from outwood.errors import InputError
from outwood.logs.events.dns import DNS
from outwood.logs.events.flow import FLOW
from outwood.logs.formats.batches import FILE
from outwood.logs.formats.files import find_files
from outwood.logs.reading.many_files import read_logs
from outwood.logs.reading.reader import Reader
from outwood.settings import load_settings

T0 = 1_741_615_200  # 2025-03-10 14:00 UTC
col = pl.col


def read(path, config=None, events=FLOW):
    """The events as views get them, and the account of the reading."""
    settings = load_settings(config)
    reader, assembler = Reader(load_catalogue(settings).sources, [FLOW, DNS], settings), Assembler(EventCounts())
    for number, part in read_logs(reader, find_files([path])):
        assembler.add(number, part)
    always = dict.fromkeys([False, True], (0, 2**62))
    return pl.concat(rows for kind, rows in assembler.events(always) if kind == events).sort("ts"), reader.inventory


def written(folder, *lines, name="log.txt"):
    (folder / name).write_text("".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in lines))
    return folder / name


def stamp(seconds, form="%Y-%m-%dT%H:%M:%S%.6f+0000"):
    return (seconds * 1e6).cast(pl.Int64).cast(pl.Datetime("us")).dt.to_string(form)


SOURCE, SOURCE_PORT, DESTINATION, PORT = map(col, ["id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p"])
TCP, END = col("proto") == "tcp", col("ts") + col("duration")
SENT_FLAGS = pl.when(TCP).then(col("conn_state").replace_strict({"SF": 27, "RSTO": 30, "S0": 2, "REJ": 2})).otherwise(0)
BACK_FLAGS = (
    pl.when(TCP).then(col("conn_state").replace_strict({"SF": 27, "RSTO": 26, "S0": 0, "REJ": 20})).otherwise(0)
)


def server_names(network):
    names = DESTINATION.replace_strict(network.names, default=None, return_dtype=pl.String)
    return network.connections().filter(service="ssl").with_columns(name=names)


def as_eve(network, folder):
    socket = {"timestamp": stamp(END), "flow_id": col("uid").hash() // 2**12, "src_ip": SOURCE, "src_port": SOURCE_PORT,
              "dest_ip": DESTINATION, "dest_port": PORT, "proto": col("proto").str.to_uppercase()}  # fmt: skip
    sent, back = (flags.replace_strict({n: f"{n:02x}" for n in range(32)}) for flags in (SENT_FLAGS, BACK_FLAGS))
    flows = network.connections().select(
        **socket,
        event_type=pl.lit("flow"),
        app_proto=col("service").replace("ssl", "tls"),
        flow=pl.struct(
            pkts_toserver="orig_pkts", pkts_toclient="resp_pkts", start=stamp(col("ts")), end=stamp(END),
            bytes_toserver=col("orig_ip_bytes") + 14 * col("orig_pkts"),
            bytes_toclient=col("resp_ip_bytes") + 14 * col("resp_pkts"),
        ),
        tcp=pl.struct(tcp_flags_ts=sent, tcp_flags_tc=back),
    )  # fmt: skip
    tls = server_names(network).select(**socket, event_type=pl.lit("tls"), tls=pl.struct(sni="name"))
    (folder / "eve.json").write_text(tls.write_ndjson() + flows.write_ndjson())


def as_filebeat(network, folder):
    def socket(log, source=(), destination=(), event=()):
        return {
            "@timestamp": stamp(col("ts"), "%Y-%m-%dT%H:%M:%S%.3fZ"),
            "event": pl.struct(dataset=pl.lit(f"zeek.{log}"), **dict(event)),
            "source": pl.struct(ip=SOURCE, port=SOURCE_PORT, **dict(source)),
            "destination": pl.struct(ip=DESTINATION, port=PORT, **dict(destination)),
            "network": pl.struct(transport="proto", protocol="service"),
        }

    counts = ({"bytes": f"{end}_ip_bytes", "packets": f"{end}_pkts"} for end in ("orig", "resp"))
    flows = network.connections().select(
        **socket("connection", *counts, {"duration": (col("duration") * 1e9).cast(pl.Int64)}),
        zeek=pl.struct(session_id="uid", connection=pl.struct(state="conn_state")),
    )
    name = pl.struct(session_id="uid", ssl=pl.struct(server=pl.struct("name")))
    tls = server_names(network).select(**socket("ssl"), zeek=name)
    (folder / "filebeat.ndjson").write_text(flows.write_ndjson() + tls.write_ndjson())


def one_way(network, timeout):
    """Each direction on its own, cut at the timeout, in no order."""
    conn = network.connections().with_columns(pieces=(col("duration") // timeout + 1).cast(pl.Int64))
    common = ("proto", "duration", "pieces")
    records = pl.concat([
        conn.select(*common, ts="ts", sa=SOURCE, da=DESTINATION, sp=SOURCE_PORT, dp=PORT, flags=SENT_FLAGS,
                    packets="orig_pkts", bytes="orig_ip_bytes", caller=True),
        conn.select(*common, ts=col("ts") + 0.001, sa=DESTINATION, da=SOURCE, sp=PORT, dp=SOURCE_PORT, flags=BACK_FLAGS,
                    packets="resp_pkts", bytes="resp_ip_bytes", caller=False),
    ]).filter(col("packets") > 0).with_columns(piece=pl.int_ranges("pieces")).explode("piece")  # fmt: skip
    kept = 24 + 2 * (col("piece") == 0) + 5 * (col("piece") == col("pieces") - 1)
    return records.with_columns(
        (col("packets", "bytes") / col("pieces")).ceil().cast(pl.Int64),
        ts=col("ts") + col("piece") * col("duration") / col("pieces"),
        duration=col("duration") / col("pieces"),
        flags=col("flags") & kept,
    ).sample(fraction=1, shuffle=True, seed=1)


def as_nfdump(network, folder):
    letters = pl.concat_str(
        pl.when((col("flags") & 2 ** (7 - place)) > 0).then(pl.lit(letter)).otherwise(pl.lit("."))
        for place, letter in enumerate("CEUAPRSF")
    )
    rows = one_way(network, 300).select(
        stamp(col("ts"), "%F %T"), "sa", "da", "sp", "dp", te=stamp(END, "%F %T"), td=col("duration").round(3),
        pr=col("proto").str.to_uppercase(), flg=letters, ipkt="packets", ibyt="bytes", opkt=0, obyt=0,
    )  # fmt: skip
    footer = "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n1,2,3,4,5,6"
    (folder / "flows.csv").write_text(rows.write_csv() + footer)


def vpc_records(network):
    # AWS reports an ACK only beside a SYN, and only the answer has both.
    flags = (col("flags") & 7) + 16 * (~col("caller") & ((col("flags") & 2) > 0))
    return one_way(network, 60).select(
        version=2, account_id=pl.lit("123456789010"), interface_id=pl.lit("eni-0a1b"), srcaddr="sa", dstaddr="da",
        srcport="sp", dstport="dp", protocol=pl.when(TCP).then(6).otherwise(17), packets="packets", bytes="bytes",
        start=col("ts").cast(pl.Int64), end=END.ceil().cast(pl.Int64), action=pl.lit("ACCEPT"), log_status=pl.lit("OK"),
        tcp_flags=flags,
    )  # fmt: skip


def as_vpc(network, folder):
    rows = vpc_records(network).rename(lambda name: name.replace("_", "-"))
    rows.select(reversed(rows.columns)).write_csv(folder / "flows.log", separator=" ")


def as_vpc_parquet(network, folder):
    vpc_records(network).write_parquet(folder / "flows.parquet")


def as_cloudwatch(network, folder):
    vpc_records(network).drop("tcp_flags").write_csv(folder / "000000", separator=" ", include_header=False)


def serious(result):
    return {
        (each.kind, *each.sources, each.severity) for each in result.findings if each.severity in ("high", "medium")
    }


@pytest.fixture(scope="module")
def attacked(tmp_path_factory):
    network = Network(seed=1, hosts=12).ordinary_life()
    hosts = network.workstations
    network.scan(hosts[0], FILE_SERVER)
    network.sweep(hosts[1], "10.0.1", 445)
    network.beacon(hosts[2])
    network.guess(hosts[3], BACKUP_SERVER, succeed=True)
    network.upload(hosts[4])
    network.write(folder := tmp_path_factory.mktemp("zeek"))
    result = outwood.hunt(folder)
    assert {source for _, source, _ in serious(result)} == set(hosts[:5])
    return network, result


@pytest.mark.parametrize("write", [as_eve, as_filebeat, as_nfdump, as_vpc, as_vpc_parquet, as_cloudwatch])
@pytest.mark.slow
def test_one_network_gives_the_same_attacks_in_every_format(attacked, write, tmp_path):
    network, zeek = attacked
    write(network, tmp_path)
    result = outwood.hunt(tmp_path)
    assert serious(result) == serious(zeek)
    # One-way records cannot part two connections that happen to share a socket within minutes.
    assert result.summary.records == pytest.approx(zeek.summary.records, rel=0.002)
    assert result.summary.skipped == 0
    assert all(result.summary.sources.values())


NFDUMP_HEADER = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flags"
A, B = "10.0.0.1", "10.0.0.2"
TOLD = ("source", "port", "conn_state", "orig_ip_bytes", "resp_ip_bytes")


@pytest.mark.parametrize(
    ("records", "connections"),
    [
        pytest.param([f"00:00,0,6,{A},53,{B},50000,1,44,......S."], [(A, 50000, "S0", 44, 0)], id="low port"),
        pytest.param(
            [f"00:00,0,6,{B},60000,{A},40000,1,40,", f"00:00,0,6,{A},40000,{B},60000,1,60,"],
            [(A, 60000, "REJ", 60, 40)], id="refusal with no flags",
        ),
        pytest.param(
            [f"00:00,1,6,{B},20,{A},50000,9,9000,...AP.SF", f"00:01,1,6,{A},50000,{B},20,5,200,...A..SF"],
            [(B, 50000, "SF", 9000, 200)], id="the earlier SYN calls",
        ),
        pytest.param(
            [f"00:00,900,6,{A},50000,{B},22,9,900,...AP.S.", f"15:00,60,6,{A},50000,{B},22,9,100,...AP.SF",
             f"00:00,960,6,{B},22,{A},50000,9,700,...AP.SF"],
            [(A, 22, "SF", 1000, 700)], id="pieces",
        ),
        pytest.param(
            [f"00:00,0,6,{A},50000,{B},22,1,60,......S.", f"00:30,0,6,{A},50000,{B},22,1,60,......S.",
             f"00:30,0,6,{B},22,{A},50000,1,40,...A.R.."],
            [(A, 22, "S0", 60, 0), (A, 22, "REJ", 60, 40)], id="a socket tried twice",
        ),
        pytest.param([f"00:00,9,6,{B},443,{A},50000,90,90000,...AP.SF"], [(A, 443, "SHR", 0, 90000)], id="half"),
        pytest.param([f"00:00,0,17,{B},1900,{A},50000,1,300,"], [(A, 1900, "SHR", 0, 300)], id="discovery"),
        pytest.param(
            [f"00:00,0,1,{B},0,{A},8.0,1,84,", f"00:00,0,ICMP,{A},0,{B},0,1,80,"], [(B, 0, "OTH", 84, 80)], id="ping"
        ),
    ],
)  # fmt: skip
def test_one_way_records_are_paired_in_any_order(records, connections, tmp_path):
    for ordered in (records, records[::-1]):
        rows, _ = read(written(tmp_path, NFDUMP_HEADER, *(f"2025-03-10 14:{each}" for each in ordered)))
        assert rows.select(TOLD).rows() == connections


@pytest.mark.slow
def test_pairing_does_not_depend_on_shards(attacked, tmp_path, monkeypatch):
    as_nfdump(attacked[0], tmp_path)
    whole, _ = read(tmp_path)
    monkeypatch.setattr("outwood.engines.assembly.ROWS_A_JOIN", 20_000)
    assert read(tmp_path)[0].sort("uid").equals(whole.sort("uid"))


def test_nfdump_has_local_times_and_may_count_both_ways(tmp_path):
    row = f"2025-03-10 15:00:00,2.5,{A},{B},50000,443,TCP,...AP.SF,5,500,7,9000"
    rows, _ = read(written(tmp_path, "ts,td,sa,da,sp,dp,pr,flg,ipkt,ibyt,opkt,obyt", row), {"timezone": "Europe/Paris"})
    assert rows.select("ts", "duration", "source", "orig_ip_bytes", "resp_ip_bytes").rows() == [
        (T0 * 10**6, 2.5, A, 500, 9000)
    ]


@pytest.mark.parametrize(("title", "time"), [((), "2025-03-10T14:00:00.000Z "), (("timestamp,message",), f"{T0}000,")])
def test_a_vpc_flow_that_two_interfaces_saw_counts_once(title, time, tmp_path):
    lines = [
        f"{time}2 123456789010 {record}"
        for record in (
            f"eni-1 - - - - - - - {T0} {T0 + 60} - NODATA",
            f"eni-1 {A} {B} 50000 22 6 20 4000 {T0} {T0 + 60} ACCEPT OK",
            f"eni-2 {A} {B} 50000 22 6 20 4000 {T0 + 9} {T0 + 50} ACCEPT OK",
            f"eni-2 {B} {A} 22 50000 6 20 5000 {T0 - 5} {T0 + 50} ACCEPT OK",
        )
    ]
    rows, account = read(written(tmp_path, *title, *lines))
    assert rows.select(TOLD).rows() == [(A, 22, None, 4000, 5000)]
    assert (account.rows, account.skipped) == ({"one-way": 3, "other": 1}, 0)


ASKING = {"src_ip": A, "src_port": 50000, "dest_ip": B, "dest_port": 53}
ANSWERING = {"src_ip": B, "src_port": 53, "dest_ip": A, "dest_port": 50000}
QUERY, QUERIES = {"rrname": "a.example"}, {"queries": [{"rrname": "a.example", "rrtype": "A"}]}


@pytest.mark.parametrize(
    "messages",
    [
        [(ASKING, {"type": "query", **QUERY}), *[(ANSWERING, {"type": "answer", "rrname": name}) for name in "bc"]],
        [(ASKING, {"type": "query", **QUERY}), (ASKING, {"type": "answer", "version": 2, **QUERY})],
        [(ASKING, {"type": "request", **QUERIES}), (ANSWERING, {"type": "response", **QUERIES})],
        [(ANSWERING, {"type": "response", **QUERIES})],
    ],
)
def test_suricatas_query_and_answer_are_one_lookup(messages, tmp_path):
    common = {"timestamp": "2025-03-10T15:00:00.000000+0100", "flow_id": 7, "event_type": "dns", "proto": "UDP"}
    events = [
        common | ends | {"dns": {"id": 9, "rcode": "NOERROR" if dns["type"] == "request" else "NXDOMAIN", **dns}}
        for ends, dns in messages
    ]
    rows, _ = read(written(tmp_path, *events), events=DNS)
    assert rows.select("ts", "source", "destination", "query", "exists").rows() == [
        (T0 * 10**6, A, B, "a.example", False)
    ]


def test_suricatas_flow_has_its_start_its_ip_bytes_and_its_labels(tmp_path):
    common = {"timestamp": "2025-03-10T14:09:00.0+0000", "flow_id": 7, **ASKING, "dest_port": 80, "proto": "TCP"}
    flow = {"pkts_toserver": 10, "pkts_toclient": 5, "bytes_toserver": 1140, "bytes_toclient": 570,
            "start": "2025-03-10T14:00:00.0+0000", "end": "2025-03-10T14:00:02.5+0000"}  # fmt: skip
    rows, account = read(
        written(
            tmp_path,
            {"timestamp": common["timestamp"], "event_type": "stats", "stats": {"uptime": 8}},
            common | {"event_type": "alert", "alert": {"signature": "Odd agent"}, "flow": flow},
            common | {"event_type": "http", "tx_id": 0, "http": {"hostname": "a.example", "url": "/"}},
            common | {"event_type": "flow", "flow": flow, "tcp": {"tcp_flags_ts": "1e", "tcp_flags_tc": "1a"}},
        )
    )
    assert rows.select("ts", "duration", "name", *TOLD).rows() == [
        (T0 * 10**6, 2.5, "a.example", A, 80, "RSTO", 1000, 500)
    ]
    assert {"topic": "notice", "text": "Odd agent"} in rows["context"].item().to_list()
    assert account.rows == {"conn": 1, "alert": 1, "http": 1, "other": 1}


def test_elastics_durations_are_nanoseconds_however_they_are_grouped(tmp_path):
    header = "@timestamp;source.ip;destination.ip;destination.port;network.transport;source.bytes;event.duration"
    lengths = ["2500000000", "2.500.000.000", "2,500,000,000", "2500000000.0"]
    path = written(tmp_path, header, *(f"{T0};{A};{B};{port};tcp;9;{each}" for port, each in enumerate(lengths)))
    assert read(path)[0]["duration"].to_list() == [2.5] * 4


def test_kibanas_csv_is_read_as_it_is_shown(tmp_path):
    start = f'"Mar 10, 2025 @ 15:00:00.000",C1,{A},"50,000",{B},443,tcp'
    path = written(
        tmp_path,
        "@timestamp,zeek.session_id,source.ip,source.port,destination.ip,destination.port,network.transport,"
        "event.duration,source.bytes,destination.bytes,zeek.connection.state,zeek.ssl.server.name,dns.question.name",
        f'{start},"2,500.0","1,000B",1.5KB,SF,-,-',
        f"{start},-,-,-,-,a.example,-",
        f"{start},-,-,-,-,-,b.example",
    )
    rows, _ = read(path, {"timezone": "Europe/Paris"})
    assert rows.select("ts", "duration", "name", *TOLD).rows() == [
        (T0 * 10**6, 2.5, "a.example", A, 443, "SF", 1000, 1536)
    ]
    assert read(path, events=DNS)[0]["query"].to_list() == ["b.example"]


@pytest.mark.parametrize("raw", [json.dumps, lambda row: "\t".join(map(str, row.values()))], ids=["json", "text"])
@pytest.mark.parametrize("export", ["csv", "json"])
def test_splunks_exports_give_the_rows_inside(raw, export, tmp_path):
    socket = {"ts": T0, "uid": "C1", "id.orig_h": A, "id.orig_p": 50000, "id.resp_h": B, "id.resp_p": 443}
    conn = {"proto": "tcp", "service": "ssl", "duration": 2.5, "orig_bytes": 1, "resp_bytes": 2, "conn_state": "SF",
            "local_orig": "T", "local_resp": "T", "missed_bytes": 0, "history": "ShAFf", "orig_pkts": 3,
            "orig_ip_bytes": 400, "resp_pkts": 5, "resp_ip_bytes": 600}  # fmt: skip
    logs = {"conn": conn, "ssl": {"version": "TLSv13", "cipher": "x", "curve": "y", "server_name": "a.example"}}
    results = [
        {
            "_raw": raw(socket | row),
            "_time": "2025-03-10T14:00:00.000+0000",
            "host": "sensor",
            "sourcetype": f"zeek:{log}",
        }
        for log, row in logs.items()
    ]
    lines = (
        [pl.DataFrame(results).write_csv()] if export == "csv" else [{"preview": False, "result": r} for r in results]
    )
    rows, _ = read(written(tmp_path, *lines))
    assert rows.select("ts", "name", *TOLD).rows() == [(T0 * 10**6, "a.example", A, 443, "SF", 400, 600)]


@pytest.mark.parametrize(
    ("header", "row", "source"),
    [
        ("ts\tuid\tid.orig_h\tid.resp_h\tid.resp_p\tproto\tnote_to_self", f"{T0}\tC1\t{A}\t{B}\t80\ttcp\t", "zeek"),
        ("date\tuser\tpc\turl", "2025-03-10 14:00:00\tann\tPC-1\t", "activity"),
    ],
)
def test_text_in_a_row_cannot_pass_for_another_sources_header(header, row, source, tmp_path):
    path = written(tmp_path, header, row + "x,ts,sa,da,sp,dp,pr,ibyt,StartTime,SrcAddr,DstAddr,Dport")
    assert list(outwood.hunt(path).summary.sources) == [source]


def test_splunks_events_of_no_known_log_are_counted(tmp_path):
    path = written(tmp_path, "_raw,_time,sourcetype", *["the door opened,2025-03-10T14:00:00Z,doors"] * 2)
    *_, inventory = logons_and_actions.read(path)
    assert [(each.source, each.unread) for each in inventory.entries] == [
        ("splunk-text", "Splunk's events of no log that Outwood reads")
    ]
    assert inventory.rows == {"other": 2}


def test_small_files_of_one_layout_are_read_as_one(tmp_path):
    for port in range(3):
        written(tmp_path, "ts,id.orig_h,id.resp_h,id.resp_p,proto", f"{T0},{A},{B},{port},tcp", name=f"{port}.csv")
    settings = load_settings(None)
    [(_, part)] = read_logs(Reader(load_catalogue(settings).sources, [FLOW], settings), find_files([tmp_path]))
    assert part.rows.select("port", FILE).rows() == [(0, 0), (1, 1), (2, 2)]


def test_the_manuals_source_reads_its_log(tmp_path):
    page = (Path(__file__).parent.parent / "docs" / "extending.md").read_text()
    plugin = written(tmp_path, re.search(r"A source of your own.*?```python\n(.*?)```", page, re.S)[1], name="vpn.py")
    record = {"logged_at": "2025-03-10T14:00:00Z", "login": "Ann", "client": {"address": A}, "gateway": "gw1",
              "event": "connect", "outcome": "refused"}  # fmt: skip
    path = written(tmp_path, record, record | {"event": "rekey"}, record | {"logged_at": "soon"})
    logons, _, inventory = logons_and_actions.read(path, plugins=[str(plugin)])
    assert logons.select("ts", "user", "source", "method", "success").rows() == [(T0 * 10**6, "ann", A, "vpn", False)]
    assert (inventory.rows, inventory.skipped) == ({"logon": 1, "other": 1}, 1)
    assert "logged_at is 'soon'" in inventory.warnings[0]
    guesses = written(tmp_path, *(record | {"logged_at": f"2025-03-10T14:00:{n:02}Z"} for n in range(60)))
    assert [each.kind for each in outwood.hunt(guesses, config={"plugins": [str(plugin)]}).findings] == [
        "password-guessing"
    ]


def manual(language, name="input.md", place=0):
    page = (Path(__file__).parent.parent / "docs" / name).read_text()
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)[place]


def test_the_manuals_pattern_reads_syslog_lines(tmp_path):
    path = written(tmp_path, f"2025-03-10T14:00:00+00:00 fw1 gate[7]: pass {A} > {B}:443")
    rows, _ = read(path, tomllib.loads(manual("toml", "network-logs.md", 1)))
    assert rows.select("ts", "source", "destination", "port").rows() == [(T0 * 10**6, A, B, 443)]


def test_the_manuals_settings_name_a_web_server_and_its_indicators_match(tmp_path):
    (tmp_path / "shop").mkdir()
    request = '{} - - [10/Mar/2025:14:00:00 +0000] "GET / HTTP/1.1" 200 512'
    callers = ["198.51.100.7", "203.0.113.9", "198.51.100.8"]
    path = written(tmp_path / "shop", *map(request.format, callers), name="access.log.1")
    feed = written(tmp_path, manual("text"), name="feed.txt")
    result = outwood.hunt(path, config=tomllib.loads(manual("toml", "network-logs.md")), intel=feed)
    [finding] = result.findings
    assert (finding.kind, finding.destination) == ("known-bad", "10.0.3.10")
    assert sorted(result.records(finding)["id.orig_h"]) == callers[:2]
    assert not any("feed.txt" in each for each in result.summary.warnings)


def test_the_manuals_mapping_reads_its_log(tmp_path):
    path, config = written(tmp_path, manual("csv")), written(tmp_path, manual("toml"), name="outwood.toml")
    assert read(path, config)[0].select("ts", "duration", *TOLD).rows() == [
        ((T0 - 3595) * 10**6, 1.5, "10.0.1.10", 443, "SF", 900, 42000),
        ((T0 - 3594) * 10**6, 0, "10.0.1.11", 23, "S0", 60, 0),
    ]
    summary = outwood.hunt(path, config=config).summary
    assert summary.rows_by_log == {"flow": 2, "other": 1}
    assert summary.sources == {"firewall": "The firewall's log does not show names or packet counts."}


def test_a_mapped_logs_bad_values_are_told_under_its_own_names(tmp_path):
    path = written(tmp_path, manual("csv").replace("1500", "soon").replace("10.0.1.11", "nobody"))
    rows, account = read(path, tomllib.loads(manual("toml")))
    assert (len(rows), account.skipped) == (1, 1)
    assert "client is 'nobody'" in account.warnings[0]
    assert "elapsed is 'soon'" in account.warnings[1]


def test_a_mapping_can_give_one_way_records_and_activity(tmp_path):
    flow = {"ts": {"column": "at", "unit": "ms"}, "source": "a", "source_port": "ap", "destination": "b", "port": "bp",
            "proto": {"value": "udp"}, "bytes": "line"}  # fmt: skip
    logon = {"ts": "at", "user": "who", "activity": {"value": "logon"}}
    events = [{"kind": "logon", "when": {"what": ["In"]}, "fields": logon}, {"kind": "one_way_flow", "fields": flow}]
    config = {"sources": [{"name": "box", "telltales": ["at", "ap"], "events": events}]}
    lines = [f"{T0}000,{A},50000,{B},53,70,,", f"{T0}001,{B},53,{A},50000,90,,", f"{T0}000,,,,,,in,ann"]
    path = written(tmp_path, "at,a,ap,b,bp,line,what,who", *lines)
    assert read(path, config)[0].select(TOLD).rows() == [(A, 53, "SF", 70, 90)]
    assert outwood.hunt(path, config=config).summary.records == 2


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ('kind = "flow"', 'kind = "flows"', "kind 'flows'; expected one of .*one_way_flow"),
        ("port =", "dport =", "'dport', which is no field of flow"),
        ('ts = "when"', "", "does not map ts"),
        ('"ms"', '"weeks"', "unit 'weeks'"),
        ('"S0"', '"dropped"', "'dropped', which is not one of Zeek's states"),
        ('{ value = "tcp" }', "{}", "either a value, or a column"),
        ('["rule", "verdict"]', "[]", "no telltales"),
        ('"server"', '"srv"', "no srv column"),
    ],
)
def test_a_mistake_in_a_mapping_gets_a_sentence(right, wrong, said, tmp_path):
    with pytest.raises(InputError, match=said):
        outwood.hunt(written(tmp_path, manual("csv")), config=tomllib.loads(manual("toml").replace(right, wrong)))


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "json"])
def test_the_real_netflow_samples_scanner_is_first(data, form, tmp_path):
    text = subprocess.check_output(["nfdump", "-r", data / "flows" / "nfcapd.sample", "-o", form], text=True)
    result = outwood.hunt(written(tmp_path, text))
    assert (result.summary.rows_by_log, result.summary.skipped) == ({"one-way": 4593}, 0)
    assert [each.sources for each in result.findings if each.severity == "high"] == [["147.32.80.119"]]
    assert result.findings[0].sources == ["147.32.80.119"]


@pytest.mark.parametrize(("name", "connections"), [("suricata-eve.json.gz", 3512), ("argus.binetflow.gz", 6751)])
def test_real_flow_logs_are_read_whole(data, name, connections):
    result = outwood.hunt(data / "flows" / name)
    assert (result.summary.records, result.summary.skipped) == (connections, 0)
    assert not [each.title for each in result.findings if each.severity == "high"]
