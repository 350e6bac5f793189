"""Every part of Outwood sees the whole of one machine, and of one account, under each of its spellings."""

import json
import re
from html import unescape
from typing import NamedTuple

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_network import Network
from tenants import SETTINGS, STAFF, Tenant
from windows_exports import SUBJECT, Event, wevtutil

from outwood import hunt
from outwood.common.units import HOUR, MICROSECONDS
from outwood.demo.traffic import START
from outwood.logs.entities.machines import Machines, tenures
from outwood.logs.entities.networks import PRIVATE, Inside
from outwood.review.pivot.index import Pivot
from outwood.verdicts import record_verdict

FIRST, SECOND = "10.0.0.5", "10.0.0.6"
EARLY, LATE, OTHERS = "203.0.113.1", "198.51.100.2", "192.0.2.3"
FORMS = ("{domain}\\{user}", "{user}@{domain}.example", "{user}")


class Names(NamedTuple):
    machine: str = "ws-0056"
    user: str = "alice"
    domain: str = "corp"
    forms: tuple[str, str] = FORMS[:2]
    style: str = "lower"


def write(folder, names):
    """A laptop uploads, guesses under its name, and uploads again from a second address. Another takes the first."""
    network, logs, spelled = Network(seed=2), Tenant(folder, days=0), getattr(str, names.style)
    full = f"{names.machine}.{names.domain}.example"
    for source, target, hour in ((FIRST, EARLY, 2), (SECOND, LATE, 14), (FIRST, OTHERS, 16)):
        network.upload(source, target, at=hour * HOUR)
    network.write(folder)
    leases = [(1, FIRST, spelled(names.machine)), (12, SECOND, spelled(names.machine)), (13, FIRST, "other-laptop")]
    lookup = {"id.orig_h": "10.0.0.9", "id.resp_h": "10.0.2.53", "query": full, "answers": [FIRST]}
    rows = {
        "dhcp": [{"ts": START + at * HOUR, "assigned_addr": to, "host_name": name} for at, to, name in leases],
        "dns": [{"ts": START + HOUR, **lookup}],
    }
    for log, own in rows.items():
        (folder / f"{log}.log").write_text("".join(json.dumps(each) + "\n" for each in own))
    for user in STAFF[:8]:
        logs.log_on(user, 0, None, destination=None, workstation=spelled(names.machine), success="false",
                    reason="bad password", method="network")  # fmt: skip
    at_desk, acting = (spelled(form.format(**names._asdict())) for form in names.forms)
    logs.log_on(f"{names.domain}\\{names.user}", 0, destination="portal")
    logs.log_on(at_desk, 0, None, destination=spelled(full), method="console")
    logs.act(acting, 0, "log cleared", "log cleared", destination=spelled(full))
    return logs


def hunted(logs, **config):
    mapped = json.loads(json.dumps(SETTINGS))
    mapped["sources"][1]["events"][0]["fields"]["workstation"] = "workstation"
    return logs.hunt(config=mapped | config)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return write(tmp_path_factory.mktemp("laptop"), Names())


@pytest.fixture(scope="module")
def result(logs):
    return hunted(logs)


def acts(findings):
    return {each.destination if each.kind == "large-upload" else each.kind for each in findings}


BY_THE_LAPTOP = {EARLY, LATE, "password-spraying"}
# An address means the machine that holds it. The first is the laptop's only until another takes it.
SEEN = {
    **dict.fromkeys(["ws-0056", "WS-0056", "ws-0056.corp.example"], BY_THE_LAPTOP | {"logging-change"}),
    FIRST: {EARLY, "password-spraying", "logging-change", OTHERS},
    SECOND: {LATE},
    "other-laptop": {OTHERS},
}


@pytest.mark.parametrize("spelling", SEEN)
def test_show_sees_the_whole_machine(result, spelling):
    assert acts(Pivot(result).profile(spelling).findings) == SEEN[spelling]


def test_each_name_gives_the_same_records_and_an_address_those_of_its_time(result):
    pivot = Pivot(result)
    short, full, second = (pivot.profile(each) for each in ("ws-0056", "ws-0056.corp.example", SECOND))
    uploads = sum(each.count for each in result.findings if each.destination in (EARLY, LATE))
    assert short.records == full.records == {"flow": uploads, "dns": 1, "authentication": 9, "action": 1}
    assert (short.kind, short.aliases) == ("machine", [FIRST, SECOND, "ws-0056.corp.example"])
    assert second.records == {"flow": uploads // 2}


def test_the_reports_filter_sees_the_whole_machine(result, tmp_path):
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    cards = re.findall(r'id="f-(\w+)"[^>]*?data-hosts="([^"]*)"[^>]*?data-searched="([^"]*)"', page)
    hosts = {key: unescape(text).split("\n") for key, text, _ in cards}
    searched = {key: unescape("\n".join(texts)).split("\n") for key, *texts in cards}
    for spelling in SEEN.keys() - {"WS-0056"}:
        assert acts(each for each in result.findings if spelling in searched[each.id]) == SEEN[spelling], spelling
    offered = {each for own in hosts.values() for each in own}
    assert offered & {*SEEN, "ws-0056"} == {"ws-0056"} and f"other-laptop ({FIRST})" in offered
    assert acts(each for each in result.findings if "ws-0056" in hosts[each.id]) == SEEN["WS-0056"]


def test_a_story_follows_the_machine_and_not_its_address(result):
    found = {each.id: each for each in result.findings}
    stories = {frozenset(acts(map(found.get, each.findings))): each for each in result.stories}
    assert stories.keys() == {frozenset(SEEN["ws-0056"]), frozenset({OTHERS})}
    whole = stories[frozenset(SEEN["ws-0056"])]
    assert (whole.hosts, whole.users) == ([FIRST], ["alice"]) and whole.title.startswith(f"ws-0056 ({FIRST})")


@pytest.mark.slow
@pytest.mark.parametrize("spelling", SEEN)
def test_an_allow_rule_sees_the_whole_machine(logs, result, spelling):
    rules = [
        {"why": "Ours", "kind": ["large-upload", "password-spraying"], "source": spelling},
        {"why": "Ours", "kind": "logging-change", "destination": spelling},
    ]
    assert acts(result.findings) - acts(hunted(logs, allow=rules).findings) == SEEN[spelling]


@pytest.mark.slow
def test_a_verdict_holds_for_its_machine_under_another_spelling(logs, tmp_path):
    verdicts = {"verdicts": str(tmp_path / "verdicts.jsonl")}
    result = hunted(logs, **verdicts)
    [before] = [each for each in result.findings if each.kind == "logging-change"]
    record_verdict(result, before, "benign", "Ours", result.ranking.scene.settings)
    severities = []
    for place, machine in enumerate((FIRST, "other-laptop")):
        (tmp_path / str(place)).mkdir()
        again = write(tmp_path / str(place), Names())
        again.acts[0]["destination"] = machine
        severities += [each.severity for each in hunted(again, **verdicts).findings if each.kind == before.kind]
    assert severities == ["low", before.severity] != ["low", "low"]


def word(first):
    """Apart from every other word in a finding."""
    return st.from_regex(rf"{first}[a-z]{{2,6}}[0-9]", fullmatch=True)


def told(result, names):
    """All that is said, but for ids, and for the evidence's uids, which are made from the names."""
    ranks = {each.id: f"#{each.rank}" for each in result.findings}
    findings = [each.to_dict() | {"evidence": len(each.evidence)} for each in result.findings]
    text = json.dumps([findings, [each.to_dict() for each in result.stories]]).lower()
    for name, stand_in in (ranks | dict(zip(names[:3], Names()[:3], strict=True))).items():
        text = text.replace(name, stand_in)
    return json.loads(text)


@settings(max_examples=5)
@given(
    st.builds(
        Names, word("[a-z]q"), word("[a-z]x"), word("[a-z]z"), st.tuples(*[st.sampled_from(FORMS)] * 2),
        st.sampled_from(["lower", "upper", "title"]),
    )
)  # fmt: skip
def test_renaming_a_machine_or_an_account_changes_nothing_but_the_name(result, tmp_path_factory, names):
    assert told(hunted(write(tmp_path_factory.mktemp("renamed"), names)), names) == told(result, Names())


def test_a_sid_is_its_account(tmp_path):
    sid = SUBJECT["SubjectUserSid"]
    installed = Event(4697, SubjectUserSid=sid, SubjectUserName="-", SubjectDomainName="-", ServiceName="updater")
    (tmp_path / "log.xml").write_text(wevtutil([Event(1102, **SUBJECT), installed]))
    result = hunt(tmp_path, top=0)
    assert {each.user for each in result.findings} == {"ann", sid.lower()}
    assert [each.users for each in result.stories] == [["ann"]]
    for spelling in (sid, "CORP\\Ann", "ann@corp.example"):
        assert Pivot(result).profile(spelling).findings == result.findings
        rule = {"why": "Ours", "kind": ["logging-change", "new-service"], "user": spelling}
        assert hunt(tmp_path, config={"allow": [rule]}).findings == []


@pytest.mark.parametrize(
    ("leases", "names", "spellings", "machines"),
    [
        ([], [("web.a.example", 1), ("web.b.example", 2)], ["web.a.example", "10.0.0.1", "web", "web.b"], "aabc"),
        ([], [("fs1.corp.example", 1)], ["FS1", "10.0.0.1", "fs1$", "fs1.evil.example"], "aaab"),
        ([("iphone", n) for n in range(4)], [], ["10.0.0.1", "10.0.0.2", "iphone"], "abc"),
        ([("fs1", 7)], [("fs1.corp.example", 1)], ["fs1", "10.0.0.1", "10.0.0.7"], "aab"),
        ([("10.0.0.1", 7)], [], ["10.0.0.1", "10.0.0.7"], "ab"),
        ([("mail", 7)], [("mail.far.example", None)], ["mail", "10.0.0.7", "mail.far.example"], "aab"),
        ([], [(f"blocked{n}.example", 3) for n in range(9)], ["blocked1.example", "blocked2.example"], "ab"),
    ],
)  # fmt: skip
def test_only_what_is_vouched_for_makes_two_spellings_one_machine(leases, names, spellings, machines):
    def table(pairs):
        rows = [(name, "203.0.113.9" if n is None else f"10.0.0.{n}", START * MICROSECONDS) for name, n in pairs]
        return pl.DataFrame(rows, {"name": pl.String, "address": pl.String, "ts": pl.Int64}, orient="row")

    inside, servers = Inside(PRIVATE, pl.Series([], dtype=pl.String)), pl.Series(["10.0.0.1"])
    known = Machines.of(tenures(table(leases)), table(names), inside, servers)
    found = known.at(pl.Series(spellings), pl.Series([START * MICROSECONDS] * len(spellings)))["machine"].to_list()
    assert [found.index(each) for each in found] == [machines.index(each) for each in machines]
