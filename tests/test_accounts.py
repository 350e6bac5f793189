"""What accounts change, how much they do, what is new for them, and the stories that join them to hosts."""

import json

import pytest
from conftest import text_of
from small_network import Network
from tenants import SETTINGS, STAFF, Tenant

from outwood import hunt, learn
from outwood.common.units import HOUR
from outwood.demo.traffic import START

pytestmark = pytest.mark.slow


@pytest.fixture
def tenant(tmp_path):
    return Tenant(tmp_path / "logs")


def severities(result):
    return {(each.user, each.kind): each.severity for each in result.findings}


def take_over(tenant, user="u1", day=35):
    tenant.log_on(user, day, "203.0.113.9", country="BR", client="python-requests")
    tenant.act(user, day, "New-InboxRule", "forwarding", detail="drop@elsewhere.example")


def test_ordinary_life_and_what_everyone_starts_together_are_quiet(tenant):
    for user in STAFF:
        tenant.log_on(user, 30, "192.0.2.1", client="Firefox")
        tenant.act(user, 30, "TeamsSessionStarted")
        tenant.act(user, 31, "User registered security info", "mfa", target=user)
    assert tenant.hunt().findings == []


def test_each_act_is_found_at_its_own_severity_in_any_shards(tenant):
    take_over(tenant)
    tenant.act("u2", 35, "CreateUser", "account made", target="spare")
    tenant.act("u2", 35, "AddToGroup", "privilege", target="spare")
    tenant.act("u3", 35, "log cleared", "log cleared")
    tenant.act("u4", 35, "FileAccessed", "reading", times=1500)
    tenant.act("u5", 35, "FileDeleted", "deleting", times=1500)
    for sort in range(20):
        tenant.act("u6", 35, f"ListRoles{sort}", "listing")
        tenant.act("u7", 35, f"Put{sort}", denied="true")
    result = tenant.hunt()
    found = severities(result)
    serious = {key for key, severity in found.items() if severity in ("high", "critical")}
    assert serious - {("u1", "unusual-logon")} == {
        ("u1", "mail-rule"), ("u3", "logging-change"), ("u4", "mass-access"), ("u5", "mass-deletion"),
        ("u6", "account-discovery"), ("u7", "access-denied"),
    }  # fmt: skip
    assert {("u1", "unusual-logon"), ("u2", "new-privileges"), ("u6", "new-action")} <= set(found)
    assert tenant.hunt(partitions=3).findings == result.findings
    assert {each.first_seen[:10] for each in result.findings if each.kind == "mass-access"} == {"2025-04-14"}
    [rule] = [each for each in result.findings if each.kind == "mail-rule"]
    assert result.records(rule)["action"].to_list() == ["New-InboxRule"]
    [story] = [each for each in result.stories if rule.id in each.findings]
    assert story.users == ["u1"] and story.title == "u1: unusual logon, then mail rule"


def test_a_nightly_job_of_a_service_is_not_high(tenant):
    for day in range(40):
        tenant.act("backup", day, "FileAccessed", "reading", times=1100, robot="true")
    assert tenant.hunt().findings == []


def test_one_day_is_judged_against_a_baseline(tenant, tmp_path):
    learn(tenant.write(), tmp_path / "normal", config=SETTINGS)
    today = Tenant(tmp_path / "today", days=0)
    for user in STAFF:
        today.log_on(user, 41)
    today.log_on("u1", 41, "203.0.113.9", country="BR", client="python-requests")
    today.log_on("newcomer", 41, "203.0.114.9", country="DE")
    assert list(severities(today.hunt(baseline=tmp_path / "normal"))) == [("u1", "unusual-logon")]


def test_a_leaver_and_a_sleeper_who_come_back(tmp_path):
    tenant = Tenant(tmp_path / "logs", days=140)
    for day in range(15):
        tenant.log_on("sleeper", day)
    tenant.log_on("sleeper", 138)
    (tmp_path / "leavers.txt").write_text("CORP\\u1,2025-03-20\n")
    found = severities(tenant.hunt(leavers=tmp_path / "leavers.txt"))
    assert found == {("u1", "returning-account"): "high", ("sleeper", "returning-account"): "medium"}


def test_pseudonyms_cover_accounts_and_what_they_touched(tenant):
    take_over(tenant)
    result = tenant.hunt(pseudonymize="key")
    told = json.dumps([each.to_dict() for each in [*result.findings, *result.stories]])
    told += "".join(result.records(each).write_csv() for each in result.findings)
    assert len(result.findings) >= 2
    assert not [secret for secret in ("u1", "elsewhere", "203.0.113.9") if secret in told]


def test_a_report_and_a_watch_tell_of_accounts(tenant, cli, tmp_path):
    take_over(tenant, day=39)
    result = tenant.hunt()
    result.report(tmp_path / "report.html")
    assert all(each.title in text_of(tmp_path / "report.html") for each in result.findings)
    mappings = json.dumps(SETTINGS["sources"]).replace('": ', '" = ')
    (tmp_path / "settings.toml").write_text(f"sources = {mappings}")
    watched = cli("watch", tenant.folder, "--once", "--config", tmp_path / "settings.toml")
    assert ("mail-rule", "u1") in {(each["kind"], each["user"]) for each in map(json.loads, watched.out.splitlines())}


def test_an_intrusion_across_logons_and_connections_is_one_story(tmp_path):
    network, logs = Network(seed=1, hosts=12).ordinary_life(), Tenant(tmp_path, days=0)
    laptop, desk, other = network.workstations[:3]
    network.upload(desk, at=11 * HOUR)
    network.upload(other, "203.0.113.77", at=11 * HOUR)
    network.write(tmp_path)
    lease = {"ts": START, "assigned_addr": desk, "host_name": "DESK-7", "mac": "02:00:00:00:00:07", "lease_time": 86400}
    (tmp_path / "dhcp.log").write_text(json.dumps(lease) + "\n")
    for user in STAFF[:8]:
        logs.log_on(user, 0, laptop, destination="desk-7", success="false", reason="bad password", method="network")
    logs.log_on("helpdesk", 0, laptop, destination="desk-7", method="rdp")
    result = logs.hunt()
    kinds = {each.id: each.kind for each in result.findings}
    first, second = result.stories[:2]
    assert [kinds[each] for each in first.findings] == ["password-spraying", "onward-logon", "large-upload"]
    assert (first.hosts, first.users) == ([laptop, desk], ["helpdesk"])
    assert second.hosts == [other]


def test_an_upload_is_dated_from_its_bulk(office):
    host = office.workstations[0]
    office.upload(host, size=2000, at=HOUR)
    office.upload(host, at=15 * HOUR)
    [upload] = hunt(office.connections()).findings
    assert upload.first_seen[11:13] == "15"


@pytest.mark.parametrize(
    ("file", "kind", "source", "user"),
    [
        ("auth.log.gz", "password-guessing", "24.151.103.17", "elastic_user_0"),
        ("password-spray.evtx", "password-spraying", "desktop-jr78rlp", None),
        ("smb-password-guessing-security.evtx", "password-guessing", "192.168.198.149", "administrator"),
        ("m365-spray.csv", "password-spraying", "2a09:bac5:113:105::1a:a7", "miriam"),
        ("m365-spray.json", "password-spraying", "2a09:bac1:820:8::1a:9c", "henrietta"),
    ],
)
def test_real_attacks_on_accounts_rank_first(data, file, kind, source, user):
    first = hunt(data / "identity" / file).findings[0]
    assert (first.kind, first.severity, first.source, first.user) == (kind, "high", source, user)


def test_an_ordinary_security_log_has_nothing_high(data):
    counts = hunt(data / "identity/ordinary-security.evtx").summary.by_severity
    assert counts["high"] == counts["critical"] == 0 < counts["low"] + counts["medium"]


def test_the_enterprise_intrusion_is_told_in_order(data):
    result = hunt(data / "enterprise/logs", top=0)
    found = {each.id: each for each in result.findings}
    story = result.stories[0]
    assert {"10.10.3.10", "10.10.2.30", "10.10.1.99", "10.10.1.35"} <= set(story.hosts)
    steps = [(found[each].kind, found[each].source) for each in story.findings]
    assert steps.index(("password-spraying", "10.10.1.99")) < steps.index(("large-upload", "10.10.1.35"))
    assert "aisha.johnson" in story.users
    # Stray lookups and probes came hours before either burst.
    began = {found[each].kind: found[each].first_seen[11:15] for each in story.findings}
    assert (began["port-scan"], began["generated-domains"]) == ("13:4", "16:5")
    # Ports did answer, with banners and with the SSH session that followed.
    [scan] = [each.title for each in result.findings if each.kind == "port-scan"]
    assert scan == "10.10.3.10 scanned 6 hosts for open ports; 22/tcp, 80/tcp, 443/tcp, 445/tcp answered."
    serious = {host for each in result.stories if each.severity in ("high", "critical") for host in each.hosts}
    assert {"10.10.3.10", "10.10.2.30"} <= serious and not {"10.10.1.36", "10.10.1.31"} & serious


def test_pseudonyms_cover_the_machine_in_a_windows_events_uid(data):
    result = hunt(data / "identity/password-spray.evtx", pseudonymize="key")
    first = result.findings[0]
    told = [json.dumps(first.to_dict()), result.records(first).write_csv(), result.scores().write_csv()]
    assert all(":security:" in each and "desktop-" not in each.lower() for each in told)
