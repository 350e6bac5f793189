"""For every detection: a finding is its records, and its allow rule silences it and nothing else."""

import random
from datetime import datetime, timedelta
from functools import cache, partial

import numpy as np
import polars as pl
import process_scenes
import pytest
import test_channels as channels
import test_credentials as credentials
import test_eve_domain as eve
import test_known_and_web as web
import windows_domain
from small_network import BACKUP_SERVER, CONTROLLER, DROP_SITE, FILE_SERVER, Network
from tenants import SETTINGS, Tenant

from outwood import hunt
from outwood.analysis.catalogue import load_catalogue
from outwood.analysis.ranking.rule_drafts import draft_rules
from outwood.common.units import HOUR
from outwood.demo.company import company
from outwood.demo.domain_attacks import ATTACKS
from outwood.demo.intrusions import onset
from outwood.demo.office import Office
from outwood.demo.traffic import write_zeek_log
from outwood.logs.entities.domains import registered
from outwood.settings import Settings


def traffic(folder):
    network = Network(seed=1, hosts=12).ordinary_life()
    hosts, times = iter(network.workstations), network.at_work
    network.weather(probes=300)
    network.scan(next(hosts), FILE_SERVER, ports=100)
    network.guess(next(hosts), BACKUP_SERVER, succeed=True)
    network.connect(HOUR, next(hosts), CONTROLLER, 4444, duration=9 * HOUR)
    network.connect(times(15), next(hosts), "203.0.113.31", 31337)
    network.connect(times(200), next(hosts), "203.0.113.32", 6667, state="S0")
    network.connect(network.random.uniform(0, 60, 3000), next(hosts), "203.0.113.33", 80, state="S0")
    network.connect(times(20), next(hosts), "203.0.113.34", 0, proto="icmp", sent=1e6, received=1e6)
    network.connect(times(40_000), next(hosts), "10.0.0.2", 53, proto="udp", service="dns", sent=200)
    network.connect(times(2), next(hosts), next(hosts), 3389, sent=2e6)
    network.upload(next(hosts))
    network.write(folder)
    (folder.parent / "list.txt").write_text(DROP_SITE)
    return {"intel": folder.parent / "list.txt"}


def intrusions(folder):
    made = company(seed=1, hosts=20, days=2)
    for host, name in zip(made.workstations, ["mass-reading", "web-shell", "tor"], strict=False):
        ATTACKS[name](made, host, onset(made))
    made.write(folder)


def servers(folder):
    logs = web.Logs()
    for number in range(150):
        logs.ask(number, "10.0.7.1", f"/page{number}", status=404)
    opened = {"action": "SMB::FILE_OPEN", "path": "\\\\10.0.7.3\\ADMIN$", "name": "tool.exe", "size": 0}
    logs.add("smb_files", 0, "10.0.7.2", "10.0.7.3", 445, **opened)
    for log, rows in logs.rows.items():
        write_zeek_log(pl.DataFrame(rows), log, folder / f"{log}.log")


def domain(folder):
    credentials.ordinary_life(made := credentials.Domain())
    credentials.attacks(made)
    made.write(folder)


def windows(folder):
    windows_domain.attacks(logs := windows_domain.Logs())
    windows_domain.listing(logs)
    logs.write(folder)


def tenant(folder):
    made = Tenant(folder, days=30)
    made.log_on("u1", 25, "203.0.113.9", country="BR", client="python-requests")
    for number, act in enumerate(["forwarding", "privilege", "log cleared", "consent", "service"]):
        made.act(f"u{number}", 25, f"Change{number}", act, target="spare")
    for number, act in enumerate(["defence off", "trust", "exposure", "command", "spending", "locking"]):
        made.act(f"u{number}", 26, f"Call{number}", act, target="spare")
    for number, act in enumerate(["reading", "deleting", "sending"], 5):
        made.act(f"u{number}", 25, act, act, times=1500)
    for sort in range(20):
        made.act("u8", 25, f"ListRoles{sort}", "listing")
        made.act("u5", 26, "GetSecretValue", "secret", target=f"secret{sort}")
        made.act("u9", 25, f"Put{sort}", denied="true")
        made.log_on("u10", 25 + sort / 1000, "203.0.113.10", success="false", reason="second factor")
        made.log_on("u0", 26, destination=f"server{sort}", method="rdp")
    for day, number in np.ndindex(4, 12):
        made.log_on(f"u{number}", day, f"10.0.0.{number + 1}", destination="db", method="ssh")
    made.log_on("root", 28, "10.0.0.9", destination="db", method="ssh")
    for number in range(40):
        made.log_on(f"staff{number}", 27, f"192.0.2.{number}", success="false", reason="bad password", client="ROPC")
        made.log_on("u6", 28, f"192.0.3.{number}", success="false", reason="bad password", client="Opera")
    for day, source in ((20, "192.0.2.201"), (21, "192.0.2.202"), (22, "192.0.2.201")):
        made.act("web", day, "GetObject", source=source, credential="instance key", instance="i-1")
    made.write()
    (folder.parent / "leavers.txt").write_text("u11,2025-03-20\n")
    return {"config": SETTINGS, "leavers": folder.parent / "leavers.txt"}


def people(folder):
    office = Office(seed=1, days=125).ordinary_life(people=16)
    office.night_copying("U007", day=100)
    office.mail("U003", [80, 81], 10, "someone@elsewhere.example", attachments=90)
    office.record("http", "U004", [90] * 30, 10, url="http://wikileaks.org/")
    office.record("http", "U006", [90] * 60, 10, url="http://keylogger.example/")
    office.record("logon", "U008", [95] * 40, 10, [f"PC-NEW{n}" for n in range(40)], activity="Logon")
    office.record("logon", "U009", [96] * 30, 10, "PC-U001", activity="Logon")
    office.record("logon", "U011", [97] * 30, 2, activity="Logon")
    office.work("QUIET", "finance", np.r_[office.workdays(0, 38), 123])
    office.write(folder)
    (folder.parent / "leavers.txt").write_text("U002,2025-05-01\n")
    return {"leavers": folder.parent / "leavers.txt"}


DETECTIONS = load_catalogue(Settings()).detections
DATED = {each.name for each in DETECTIONS if each.dated is not None}
SCENES = [
    traffic,
    channels.write,
    intrusions,
    servers,
    domain,
    eve.write,
    windows,
    tenant,
    people,
    process_scenes.write,
]


@pytest.fixture(scope="module")
def hunted(tmp_path_factory):
    @cache
    def run(scene):
        (logs := tmp_path_factory.mktemp("scene") / "logs").mkdir()
        again = partial(hunt, logs, top=0, **scene(logs) or {})
        return again(), again

    return run


def test_the_scenes_show_every_kind(hunted):
    findings = [finding for scene in SCENES for finding in hunted(scene)[0].findings]
    shown = {kind for finding in findings for kind in (finding.kind, *finding.concerns)}
    missing = sorted({each.name for each in DETECTIONS} - shown)
    assert not missing, f"No scene shows {', '.join(missing)}. Plant each in one of SCENES."


def column(records, *names):
    return next((records[name] for name in names if name in records), pl.Series(dtype=pl.Null))


def bytes_in(records, finding):
    if "query" in records:
        # What a lookup carries is its name, before the domain.
        before = records["query"].str.len_bytes().cast(pl.Int64) - registered(records["query"]).str.len_bytes() - 1
        return before.clip(0).sum()
    if "orig_pkts" in records:
        # Where the sensor saw one side, its acknowledgements would make a download look like an upload.
        unheard = (pl.col("proto") == "tcp") & (pl.col("resp_pkts") == 0) & (pl.col("orig_bytes") > 0)
        records = records.with_columns(orig_ip_bytes=pl.when(unheard).then("orig_bytes").otherwise("orig_ip_bytes"))
    amounts = ("orig_ip_bytes", "resp_ip_bytes", "bytes_out", "bytes_in", "bytes")
    return sum(records[name].sum() for name in amounts if name in records)


@pytest.mark.parametrize("scene", SCENES)
def test_a_findings_records_give_back_what_it_says(hunted, scene):
    result, _ = hunted(scene)
    for finding in result.findings:
        records = result.records(finding)
        assert (len(records), bytes_in(records, finding)) == (finding.count, finding.bytes), finding.title

        times = column(records, "ts", "time").dt.replace_time_zone("UTC").dt.truncate("1s")
        first, last = map(datetime.fromisoformat, (finding.first_seen, finding.last_seen))
        # A burst is dated from its bulk, and a connection ends after it began.
        assert first == times.min() or (finding.kind in DATED and first in times), finding.title
        assert times.max() <= last <= times.max() + timedelta(seconds=1 + (column(records, "duration").max() or 0))

        sources = set(column(records, "id.orig_h", "source", "machine").drop_nulls())
        assert set(finding.sources) <= sources and finding.source_count == len(sources), finding.title
        peers = records.select(pl.col(pl.String, pl.Categorical)).write_csv()
        assert all(each in peers for each in finding.destinations), finding.title
        assert finding.user is None or finding.user in records["user"], finding.title


@pytest.mark.slow
@pytest.mark.parametrize("scene", SCENES)
def test_a_findings_rule_silences_it_and_nothing_else(hunted, scene):
    result, again = hunted(scene)
    rules, ids = draft_rules(result.ranking, result.findings), [each.id for each in result.findings]
    random.Random(0).shuffle(ids)
    for allowed, others in ((ids[::2], ids[1::2]), (ids[1::2], ids[::2])):
        allow = [rules[each] | {"why": "Ours"} for each in allowed]
        after = again(config=again.keywords.get("config", {}) | {"allow": allow})
        assert {each.id for each in after.findings} == set(others)
