"""What a finding or a count says agrees with the rest of the output. All the scenes share one small site."""

import json
import re

import numpy as np
import pytest
from small_network import WEB_SERVER, Network
from watches import run_watch

from outwood import hunt
from outwood.analysis.views.matches import CORROBORATED
from outwood.common.units import HOUR, MINUTE
from outwood.demo.fleet import CMD, EXPLORER, SYSTEM32, WORD, Fleet
from outwood.demo.traffic import START
from outwood.review.pivot.index import Pivot

SCANNER, DATABASE, RESOLVER = "10.0.0.5", "10.0.0.7", "10.0.0.53"
EARLY, LATE, VISITOR, VISITED = "10.0.0.11", "10.0.0.12", "10.0.0.13", "10.0.0.14"
NAMES = {DATABASE: "db", EARLY: "early", LATE: "late", VISITOR: "visitor", VISITED: "visited"}
STAMP = "2025-03-10T{}:00+00:00"


def lookup(second, source, name, address=None):
    answer = {"answers": [address], "rcode_name": "NOERROR"} if address else {"rcode_name": "NXDOMAIN"}
    ends = {"id.orig_h": source, "id.orig_p": 40_000, "id.resp_h": RESOLVER, "id.resp_p": 53, "proto": "udp"}
    return {"ts": START + second, "uid": f"D{source[-2:]}-{second}", **ends, "query": name, "qtype_name": "A", **answer}


def ssh_logon(clock, machine, source, user):
    return f"{STAMP.format(clock)} {machine} sshd[7]: Accepted password for {user} from {source} port 4000 ssh2\n"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder, network, fleet = tmp_path_factory.mktemp("site"), Network(), Fleet([])
    network.connect(np.arange(24) * HOUR, SCANNER, DATABASE, 5432)
    network.scan(SCANNER, DATABASE, at=14 * HOUR)
    network.connect(np.arange(120) * MINUTE, [f"203.0.113.{n % 12}" for n in range(120)], WEB_SERVER, 23, state="S0")
    network.connect([5, 6], ["203.0.113.20", "203.0.113.21"], WEB_SERVER, 23, state="OTH", sent=0, received=0)
    network.write(folder)

    lookups = [lookup(n, SCANNER, f"{NAMES[each]}.corp.example", each) for n, each in enumerate(NAMES)]
    for source in (EARLY, LATE):
        names = ("".join(network.random.choice(list("bcdfgkqvwxz"), 14)) + ".example" for _ in range(120))
        lookups += [lookup(11 * HOUR + n * 3 * MINUTE, source, name) for n, name in enumerate(names)]
    (folder / "dns.log").write_text("".join(json.dumps(row) + "\n" for row in lookups))

    for machine, hour in (("early", 11.05), ("late", 16), ("visitor", 13.05)):
        fleet.running(machine, EXPLORER, 8 * HOUR).start(WORD)
        fleet.running(machine, EXPLORER, hour * HOUR).start(CMD, f"/c dir \\\\files\\{machine} /s")
    fleet.running("visited", CMD, 13 * HOUR).start(SYSTEM32 + "vssadmin.exe", "delete shadows /all /quiet")
    fleet.write(folder / "sysmon.json")
    logons = [("09:00", "db", EARLY, "ann"), ("12:55", "visited", VISITOR, "bob"), ("15:00", "db", SCANNER, "root")]
    (folder / "auth.log").write_text("".join(ssh_logon(*each) for each in logons))
    return folder


@pytest.fixture(scope="module")
def result(logs):
    return hunt(logs, top=0)


def reasons(result, kind, source):
    [finding] = [each for each in result.findings if (each.kind, each.source) == (kind, source)]
    return "; ".join(each.text for each in finding.reasons)


def test_of_lookups_that_go_on_for_hours_only_the_start_raises_what_is_near(result):
    assert "3.1 min after a more serious finding (generated domains)" in reasons(result, "unusual-process", "early")
    assert "more serious" not in reasons(result, "unusual-process", "late")


def test_a_reason_says_what_ties_it_to_a_finding_on_another_machine(result):
    assert "about visited, which had a logon from this source" in reasons(result, "unusual-process", "visitor")


def test_every_prober_in_the_title_is_in_the_reason(result):
    [probing] = [each for each in result.findings if each.kind == "outside-probing"]
    assert "from 14 hosts" in probing.title
    assert "14 outside hosts probed it, 2 of them only with stray packets" in reasons(result, probing.kind, None)


@pytest.mark.parametrize(
    ("others", "words"), [(1, "1 other indicator or alert "), (9, "9 other indicators or alerts ")]
)
def test_a_count_of_matches_agrees_with_both_its_nouns(others, words):
    assert CORROBORATED.describe({"others": others, "on_machine": False}, 0).startswith(words)


def test_a_machine_is_one_peer_under_its_name_and_its_address(result):
    [reached] = [each for each in Pivot(result).profile(SCANNER).dealings if each.title == "Reached"]
    assert [(each.party, each.name) for each in reached.busiest] == [(DATABASE, "db.corp.example")]


def test_pseudonyms_keep_fixed_words(logs, result):
    masked = hunt(logs, top=0, pseudonymize="key")
    [logon] = [each for each in masked.findings if each.kind == "onward-logon"]
    assert "by SSH" in logon.title and [each.technique for each in logon.attack] == ["T1021.004"]
    assert len(masked.findings) == len(result.findings)
    text = json.dumps([each.to_dict() for each in (*masked.findings, *masked.stories)])
    assert not re.search(r"\b(db|early|late|visitor|visited|ann|bob|root|corp)\b|10\.0\.0", text)


def test_a_watch_counts_the_records_that_a_hunt_does(logs, tmp_path):
    paths = tmp_path / "logs"
    paths.mkdir()
    for name in ("auth.log", "sysmon.json"):
        (paths / name).write_bytes((logs / name).read_bytes())
    said = f"Stopped after {hunt(paths, keep_records=False).summary.records} records, 0 skipped."
    for _ in ("afresh", "resumed"):
        told = run_watch(paths, tmp_path / "found", tmp_path / "state", warm_up=15 * MINUTE)
        assert told.endswith(said) and "findings start after" not in told
