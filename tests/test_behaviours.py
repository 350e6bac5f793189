"""Each attack is planted in a day of ordinary life, and each innocent lookalike too."""

import numpy as np
import polars as pl
import pytest
from small_network import (
    BACKUP_SERVER,
    CONTROLLER,
    FILE_SERVER,
    RESOLVER,
    STRANGERS,
    WEB_SERVER,
    Network,
)

from outwood import Settings, hunt
from outwood.common.units import HOUR

HOST, NEIGHBOUR, OUTSIDER = "10.0.1.13", "10.0.1.15", "203.0.113.200"


def findings(network, **options):
    return hunt(network.connections(), top=0, **options).findings


def brief(network, **options):
    return [(f.kind, f.severity, f.source, f.destination) for f in findings(network, **options)]


@pytest.mark.parametrize("seed", range(3))
def test_ordinary_life_yields_nothing(seed):
    assert findings(Network(seed, hosts=30).ordinary_life()) == []


def test_a_scan_that_outnumbers_normal_traffic_still_ranks_first(office):
    office.scan(HOST, BACKUP_SERVER, ports=60_000)
    [scan] = findings(office)
    assert (scan.kind, scan.severity, scan.source, scan.count) == ("port-scan", "high", HOST, 60_000)
    assert scan.answered == ["22/tcp", "445/tcp"]
    assert scan.reasons[0].text == "60,000 ports tried on one host"
    assert [(each.tactic, each.technique) for each in scan.attack] == [("TA0007", "T1046")]


def test_a_scan_names_the_open_ports_that_were_used_and_none_that_it_never_tried():
    network, noon, slow = Network(seed=1), 12 * HOUR, "10.0.1.14"
    for source, target, pause in ((HOST, BACKUP_SERVER, 0.1), (OUTSIDER, WEB_SERVER, 0.1), (slow, NEIGHBOUR, 600)):
        network.connect(noon + pause * np.arange(60), source, target, np.arange(1000, 1060), state="REJ")
        network.connect(noon + pause * 20.5, source, target, 8080, state="RSTO", sent=0, received=0, duration=0)
        # One sent a banner and was then used, and one is in use all day.
        network.connect([noon + pause * 30.5, noon + HOUR], source, target, 22, received=[40, 1e6])
        network.connect([HOUR, noon + pause * 40.5], source, target, 445, received=1e6)
        # These were used at another time, beside a stray failure, or by another protocol.
        network.connect([HOUR, 2 * HOUR], source, target, 389, received=1e6)
        network.connect(2 * HOUR, source, target, 88, state="S0")
        network.connect(noon + pause * 50.5, source, target, 53, proto="udp", received=1e6)
    # The same few ports on several hosts, while its source goes on using one of them.
    for host in range(1, 7):
        network.connect(noon + np.arange(5), "10.0.1.16", f"10.0.9.{host}", [21, 23, 445, 3306, 3389], state="REJ")
    network.connect([noon + 2] * 2, "10.0.1.16", "10.0.9.1", [3389, 389], received=1e6)
    scans = [each for each in findings(network) if each.kind in ("port-scan", "outside-probing")]
    [block] = [each for each in scans if each.source == "10.0.1.16"]
    assert block.title.endswith("; 3389/tcp answered.")
    scans.remove(block)
    assert {each.source for each in scans} == {HOST, OUTSIDER, slow}
    for scan in scans:
        assert scan.title.endswith("; 22/tcp, 445/tcp, 8080/tcp answered.") and scan.count == 62
        assert scan.answered == ["22/tcp", "445/tcp", "8080/tcp"]
        assert list(map(str, scan.context)) == [
            f"Answered: 22/tcp on {scan.destination}, 445/tcp on {scan.destination},"
            " in connections that are not among this finding's records"
        ]


def test_a_slow_scan_is_a_scan(office):
    office.connect(office.every(1800, 0.9)[:40], HOST, NEIGHBOUR, np.arange(1, 41), state="REJ")
    assert brief(office) == [("port-scan", "high", HOST, NEIGHBOUR)]


def test_a_sweep_is_one_finding(office):
    office.sweep(HOST, "10.0.1", 3389)
    [sweep] = findings(office)
    assert (sweep.kind, sweep.severity, sweep.destination_count, len(sweep.destinations)) == (
        "host-sweep",
        "high",
        254,
        20,
    )


def test_icmp_errors_are_no_sweep_but_pings_are(office):
    office.connect(np.arange(300.0), HOST, STRANGERS[:300], 0, proto="icmp", state="S0")
    pings = office.connections()
    errors = pings.with_columns(pl.when(proto="icmp").then(3).otherwise("id.orig_p").alias("id.orig_p"))
    assert [finding.kind for finding in hunt(pings).findings] == ["host-sweep"]
    assert hunt(errors).findings == []


def test_probing_from_outside_is_weather_and_does_not_bury_a_beacon(office):
    office.weather(probes=40_000)
    office.scan(OUTSIDER, WEB_SERVER)
    office.beacon(WEB_SERVER, period=120, jitter=0.2)
    assert brief(office) == [
        ("beacon", "high", WEB_SERVER, CONTROLLER),
        ("outside-probing", "low", None, WEB_SERVER),
    ]
    assert set(findings(office)[1].answered) == {"22/tcp", "443/tcp", "445/tcp"}


def test_probing_of_a_whole_range_is_one_finding(office):
    office.sweep(OUTSIDER, "10.0.7", 23)
    assert brief(office) == [("outside-probing", "low", OUTSIDER, None)]


@pytest.mark.parametrize(("period", "jitter"), [(5, 0.2), (60, 0), (300, 0.1), (120, 0.5), (60, 0.8), (1200, 0.2)])
def test_beacons_of_any_pace_and_jitter(office, period, jitter):
    office.beacon(HOST, period=period, jitter=jitter)
    assert brief(office) == [("beacon", "high", HOST, CONTROLLER)]


def test_a_beacon_that_calls_in_bursts_and_sleeps_at_night(office):
    times = np.r_[office.every(600, 0.1, end=4 * HOUR), office.every(600, 0.1, start=18 * HOUR)]
    office.connect(np.r_[times, times + 2, times + 5], HOST, CONTROLLER, 443)
    assert brief(office) == [("beacon", "high", HOST, CONTROLLER)]


@pytest.mark.parametrize("count", [30, 300, 3000, 30_000])
def test_random_arrivals_are_no_beacon(office, count):
    times = office.random.uniform(0, 24 * HOUR, count)
    office.connect(times, HOST, CONTROLLER, 443, sent=office.sizes(900, count))
    assert "beacon" not in [finding.kind for finding in findings(office)]


def test_several_infected_hosts_fold_into_one_beacon():
    network = Network(hosts=40).ordinary_life()
    for host in network.workstations[:4]:
        network.beacon(host)
    [beacon] = findings(network)
    assert (beacon.severity, beacon.destination) == ("high", CONTROLLER)
    assert sorted(beacon.sources) == network.workstations[:4]
    assert beacon.reasons_for.startswith(beacon.sources[0])


def test_a_bots_controller_and_its_flood_are_two_critical_findings(office):
    office.connect(office.every(30, 0.9), HOST, CONTROLLER, 6667, state="S0")
    office.connect(np.linspace(0, 30, 9000), HOST, OUTSIDER, 80, state="S0", duration=0)
    assert sorted(brief(office)) == [
        ("dead-controller", "critical", HOST, CONTROLLER),
        ("flood", "critical", HOST, OUTSIDER),
    ]


def test_a_packet_flood_in_one_record(office):
    office.connect(HOUR, HOST, OUTSIDER, 53, proto="udp", state="S0", sent=4e7, duration=20)
    assert brief(office) == [("flood", "high", HOST, OUTSIDER)]


def test_a_flood_from_many_sources_is_not_weather(office):
    office.connect(HOUR + office.random.uniform(0, 15, 900), STRANGERS, WEB_SERVER, 80, state="S0")
    assert brief(office)[0] == ("flood", "high", None, WEB_SERVER)


def test_guessing_from_outside_folds_and_a_login_after_it_stands_apart(office):
    for stranger in STRANGERS[-30:]:
        office.guess(stranger, WEB_SERVER, attempts=60)
    office.guess(OUTSIDER, WEB_SERVER, attempts=60, succeed=True)
    assert brief(office) == [
        ("password-guessing", "high", OUTSIDER, WEB_SERVER),
        ("password-guessing", "low", None, WEB_SERVER),
    ]
    session = office.connections().filter(pl.col("duration") == 1500)["uid"].item()
    assert findings(office)[0].evidence[0] == session


def test_a_session_before_the_guessing_is_no_login_after_it(office):
    office.guess(OUTSIDER, WEB_SERVER)
    office.connect(HOUR, OUTSIDER, WEB_SERVER, 22, service="ssh", sent=9e4, received=2e6, duration=1500)
    assert "high" not in [finding.severity for finding in findings(office)]


def test_an_upload_is_found_but_not_a_download_or_a_wrong_payload_count(office):
    office.upload(HOST, OUTSIDER)
    office.connect(HOUR, NEIGHBOUR, STRANGERS[0], 443, received=9e8, duration=600)
    wrong = pl.when(pl.col("id.orig_h") == NEIGHBOUR).then(4 * 10**9).otherwise("orig_bytes")
    found = hunt(office.connections().with_columns(orig_bytes=wrong)).findings
    assert [(f.kind, f.severity, f.source) for f in found] == [("large-upload", "high", HOST)]


def test_a_backup_that_every_host_makes_is_one_low_finding(office):
    for host in office.workstations:
        office.upload(host)
    assert [(f.kind, f.severity) for f in findings(office)] == [("large-upload", "low")]


def test_a_long_connection_and_a_rare_service(office):
    office.connect(HOUR, HOST, CONTROLLER, 4444, duration=9 * HOUR)
    office.connect(office.at_work(15), NEIGHBOUR, OUTSIDER, 31337)
    assert brief(office) == [
        ("long-connection", "high", HOST, CONTROLLER),
        ("rare-service", "low", NEIGHBOUR, OUTSIDER),
    ]


def test_moving_between_workstations(office):
    office.connect(HOUR, HOST, NEIGHBOUR, 445, sent=3e6)
    office.connect(HOUR + 60, HOST, NEIGHBOUR, 5985, sent=4e4)
    office.connect(HOUR, HOST, FILE_SERVER, 445, sent=3e7)
    assert brief(office) == [("remote-service", "high", HOST, NEIGHBOUR)]


def test_what_fits_no_name_is_still_reported(office):
    office.connect(office.at_work(40_000), HOST, RESOLVER, 53, proto="udp", service="dns", sent=200)
    assert brief(office) == [("unusual", "low", HOST, RESOLVER)]


@pytest.mark.slow
@pytest.mark.parametrize("told_by", ["flags", "settings", "traffic"])
def test_a_network_with_public_addresses(office, told_by):
    office.weather()
    office.scan(HOST, BACKUP_SERVER)
    rows = office.connections().with_columns(pl.col("id.orig_h", "id.resp_h").str.replace(r"^10\.0\.", "100.200."))
    if told_by == "flags":
        rows = rows.with_columns(
            pl.col(f"id.{end}_h").str.starts_with("100.").alias(f"local_{end}") for end in ("orig", "resp")
        )
    result = hunt(rows, config=Settings(local_networks=("100.200.0.0/16",) * (told_by == "settings")))
    assert [(f.kind, f.severity) for f in result.findings] == [
        ("port-scan", "high"),
        ("outside-probing", "low"),
    ]
    assert any("100.200.0.0/16" in warning for warning in result.summary.warnings) == (told_by == "traffic")


def test_settings_can_put_a_private_range_outside(office):
    office.scan("192.168.0.4", BACKUP_SERVER)
    assert brief(office, config=Settings(local_networks=("10.0.0.0/8",))) == [
        ("outside-probing", "low", "192.168.0.4", BACKUP_SERVER)
    ]


def test_an_id_survives_a_change_of_span_rank_and_kind(office):
    office.connect(office.every(60, 0.1, end=4 * HOUR), HOST, CONTROLLER, 443)
    office.connect(office.every(20, 0.1, start=4 * HOUR), HOST, CONTROLLER, 443, state="S0")
    [early], [late] = (
        findings(office, until="2025-03-10 04:00"),
        findings(office, since="2025-03-10T04:00:00Z"),
    )
    assert (early.kind, late.kind) == ("beacon", "dead-controller")
    assert early.id == late.id


def test_evidence_points_at_the_findings_own_records(office):
    office.beacon(HOST)
    rows = office.connections()
    [beacon] = hunt(rows).findings
    assert len(beacon.evidence) == 10
    assert rows.filter(pl.col("uid").is_in(beacon.evidence))["id.resp_h"].to_list() == [CONTROLLER] * 10


@pytest.mark.parametrize(
    "detector", ["iforest", "eif:level=2,trees=50", "lof:neighbors=10", "parallel", "serial", "ensemble"]
)
@pytest.mark.slow
def test_every_detector_scores_and_explains(office, detector):
    office.upload(HOST)
    [upload], [by_default] = findings(office, detector=detector), findings(office)
    assert 0.4 < upload.score <= 1 and upload.reasons != by_default.reasons
    assert upload.reasons[0].feature == "bytes_sent" and upload.reasons[0].contribution > 0.01


def test_a_beacon_that_changes_pace(office):
    office.connect(
        np.r_[office.every(600, 0.1, end=17 * HOUR), office.every(30, 0.1, 17 * HOUR, 18 * HOUR)], HOST, CONTROLLER, 443
    )
    assert brief(office) == [("beacon", "high", HOST, CONTROLLER)]


def test_a_slow_plain_timer_on_a_web_port_may_be_an_updater(office):
    office.beacon(HOST, period=1800, jitter=0)
    assert brief(office) == [("beacon", "low", HOST, CONTROLLER)]


@pytest.mark.slow
def test_a_beacon_on_an_uncommon_port_stays_high_however_many_hosts_have_it(office):
    for host in office.workstations:
        office.connect(office.every(300, 0.3), host, CONTROLLER, 4444)
    assert brief(office) == [("beacon", "high", None, CONTROLLER)]
    assert findings(office)[0].id == findings(office, since="2025-03-10 09:00")[0].id


def test_going_round_the_resolver_is_no_housekeeping(office):
    office.connect(office.every(60), HOST, CONTROLLER, 53, proto="udp", service="dns", sent=80)
    assert brief(office) == [("beacon", "high", HOST, CONTROLLER)]


def test_an_upload_to_a_beacons_controller_is_a_second_finding(office):
    office.beacon(HOST)
    [before] = findings(office)
    office.upload(HOST, CONTROLLER)
    after = {finding.kind: finding for finding in findings(office)}
    assert {kind: f.severity for kind, f in after.items()} == {"beacon": "critical", "large-upload": "critical"}
    assert after["beacon"].id == before.id != after["large-upload"].id


def test_an_upload_that_dwarfs_the_others_to_a_shared_service(office):
    for host in office.workstations:
        office.upload(host, size=2e10 if host == HOST else 2e7)
    assert [(f.severity, f.source) for f in findings(office)] == [("high", HOST)]


def test_a_scan_and_a_sweep_from_one_host_are_two_findings(office):
    office.scan(HOST, BACKUP_SERVER)
    office.sweep(HOST, "10.0.9", 23)
    assert {(f.kind, f.count) for f in findings(office)} == {("port-scan", 1000), ("host-sweep", 254)}


def test_a_few_ports_on_many_hosts(office):
    office.connect(
        np.arange(120.0),
        HOST,
        np.repeat([f"10.0.5.{n}" for n in range(12)], 10),
        np.tile(np.arange(10), 12),
        state="REJ",
    )
    assert brief(office) == [("port-scan", "high", HOST, None)]


def test_a_list_of_dead_controllers_is_no_sweep(office):
    for stranger in STRANGERS[:12]:
        office.connect(office.every(300), HOST, stranger, 6667, state="S0")
    assert brief(office) == [("dead-controller", "high", HOST, None)]


def test_an_earlier_connection_does_not_thin_out_a_flood(office):
    office.connect(np.r_[0, np.linspace(3000, 3020, 5000)], OUTSIDER, WEB_SERVER, 80, state="S0")
    assert brief(office) == [("flood", "high", OUTSIDER, WEB_SERVER)]


@pytest.mark.parametrize(("source", "target"), [(OUTSIDER, WEB_SERVER), (HOST, OUTSIDER)])
def test_a_flood_of_random_ports_is_no_scan(office, source, target):
    office.connect(np.linspace(0, 59, 6000), source, target, np.arange(2000, 8000), proto="udp", state="S0", sent=1200)
    assert brief(office) == [("flood", "high", source, target)]


@pytest.mark.parametrize("source", [OUTSIDER, HOST])
def test_slow_guessing_followed_by_several_sessions(office, source):
    office.connect(office.every(60, end=5 * HOUR), source, BACKUP_SERVER, 22, sent=1300, received=1900)
    office.connect(HOUR * np.array([6, 7, 8]), source, BACKUP_SERVER, 22, sent=1e5, received=5e6, duration=400)
    assert brief(office) == [("password-guessing", "high", source, BACKUP_SERVER)]


def test_without_states_a_refused_port_is_not_called_open(office):
    office.scan(HOST, BACKUP_SERVER)
    assert hunt(office.connections().drop("conn_state")).findings[0].answered == ["22/tcp", "445/tcp"]


def test_a_sensor_that_counts_no_packets(office):
    office.upload(HOST)
    office.guess(NEIGHBOUR, BACKUP_SERVER)
    rows = office.connections().with_columns(pl.col("^.*_(pkts|ip_bytes)$") * 0)
    assert {finding.kind for finding in hunt(rows).findings} == {"large-upload", "password-guessing"}


def test_an_ipv6_site_is_recognised(office):
    office.scan(OUTSIDER, WEB_SERVER)
    ends = pl.col("id.orig_h", "id.resp_h")
    site = (
        pl.when(ends.str.starts_with("10."))
        .then(pl.lit("2001:db8:1::"))
        .otherwise("3fff:" + ends.str.extract(r"(\d+)$") + "::")
    )
    result = hunt(office.connections().with_columns((site + ends.str.replace_all(".", ":", literal=True)).name.keep()))
    assert [finding.kind for finding in result.findings] == ["outside-probing"]
    assert "2001:db8:1::/48" in result.summary.warnings[0]
