"""Zones, assets and accounts in the settings change what is at stake, and the words."""

import json
import tomllib

import msgspec
import pytest
from small_network import Network
from tenants import SETTINGS, Tenant
from watches import findings_in, run_watch

from outwood import InputError, Settings, hunt
from outwood.common.units import HOUR
from outwood.engines.job import Job
from outwood.findings.pseudonyms import Mask
from outwood.settings import load_settings

WEB, DATABASE, DESK, OTHER_DESK = "10.0.3.5", "10.0.4.7", "10.0.1.10", "10.0.1.11"
AT_WORK, STOLEN = "10.0.1.12", "10.0.1.14"
SITE = tomllib.loads(r"""
[zones]
DMZ = "10.0.3.0/24"
"Wendy's floor" = ["10.0.1.0/24"]
everything = "10.0.0.0/8"
[assets]
DB1 = { purpose = "patient database", importance = "critical" }
[accounts]
administrators = ['CORP\Alice', "adm-*"]
services = "svc_*"
""")


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Four like moves, two like grants of rights, and two accounts at a keyboard."""
    network = Network(seed=1, hosts=12, names={DATABASE: "db1.corp.example"})
    tenant = Tenant(tmp_path_factory.mktemp("site"), days=1)
    for host in network.workstations:
        network.connect(network.at_work(6), host, DATABASE, 443, service="ssl")
    for source, target in ((WEB, DATABASE), (DESK, OTHER_DESK), (AT_WORK, "10.0.1.13"), (STOLEN, "10.0.1.15")):
        network.connect(10 * HOUR, source, target, 3389, sent=9e4, received=2e6, duration=600)
    network.beacon(STOLEN)
    for user, machine in (("adm-bo", AT_WORK), ("adm-cy", STOLEN), ("svc_sql", "app1"), ("u1", "app2")):
        tenant.log_on(user, 0, source=None, destination=machine, method="console")
    tenant.log_on("svc_web", 0, source=None, destination="app1", method="unattended")
    for user in ("alice@corp.example", "mallory@corp.example"):
        tenant.act(user, 0, "Add member to role", "privilege", target="u5", detail="Helpdesk")
    network.write(tenant.write())
    return tenant.folder


@pytest.fixture(scope="module")
def plain(logs):
    return hunt(logs, config=SETTINGS, top=0, keep_records=False).findings


@pytest.fixture(scope="module")
def known(logs):
    return hunt(logs, config=SETTINGS | SITE, top=0, keep_records=False).findings


def one(findings, kind, who):
    [finding] = [each for each in findings if each.kind == kind and who in (*each.sources, each.user)]
    return finding


def test_a_move_from_the_dmz_to_a_database_outranks_one_between_desks(plain, known):
    before, after = ([one(each, "remote-service", host) for host in (WEB, DESK)] for each in (plain, known))
    assert before[0].severity == before[1].severity == after[1].severity and before[1].score == after[1].score
    assert after[0].severity.level > after[1].severity.level
    assert after[0].title == before[0].title + " It went from the DMZ to db1 (patient database)."
    assert after[0].roles[DATABASE] == "patient database"
    assert after[0].zones == {WEB: "DMZ", DATABASE: "everything"}
    assert {each.feature for each in after[0].reasons if each.contribution > 0} >= {"site_asset", "site_zones"}


def test_an_administrators_remote_work_weighs_less_unless_the_account_looks_stolen(plain, known):
    routine, stolen = ([one(each, "remote-service", host) for each in (plain, known)] for host in (AT_WORK, STOLEN))
    assert routine[1].score < routine[0].score and "routine for adm-bo" in routine[1].reasons[-1].text
    assert stolen[1].score > stolen[0].score


def test_an_administrators_act_weighs_more_from_anyone_else(plain, known):
    before, after = ([one(each, "new-privileges", user) for user in ("alice", "mallory")] for each in (plain, known))
    assert before[0].score == before[1].score == after[0].score < after[1].score
    assert before[1].id == after[1].id


def test_only_a_listed_service_account_at_a_keyboard_is_a_finding(plain, known):
    assert [each.title for each in known if each.kind == "misused-account"] == [
        "svc_sql is a service account, and logged on at the keyboard at app1."
    ]
    assert "misused-account" not in {each.kind for each in plain}


def test_a_watch_knows_the_site_and_keeps_its_labels_from_pseudonyms(logs, known, tmp_path):
    run_watch(logs, tmp_path / "found", None, Job([], load_settings(SETTINGS | SITE), mask=Mask(b"key")))
    found = findings_in(tmp_path / "found")
    assert sorted(each["score"] for each in found) == sorted(each.score for each in known)
    text = json.dumps(found).lower()
    assert "(critical asset)" in text and "from zone-" in text
    assert not [word for word in ("dmz", "wendy", "patient", 'db1"', "db1 ", "adm-", "svc_", "mallory") if word in text]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ('zones.dmz = "10.0.3.*"', 'zones.dmz = ["10.0.3.0/24"]'),
        ('zones.dmz = "10.0.3.0-255, Web1"', 'zones.dmz = ["10.0.3.0/24", "web1"]'),
        ('zones."10.0.3.0/24" = "dmz"', 'zones.dmz = { networks = "10.0.3.0/24", exposed = true }'),
        ('[[zones]]\nname = "lab"\ncidr = "10.0.9.0/24"', 'zones.lab = "10.0.9.0/24"'),
        ('assets.db1.corp.example = "records"', 'assets."db1.corp.example" = { role = "records" }'),
        ('assets.10.0.4.7 = "critical"', 'assets.critical = ["10.0.4.7"]'),
        ('assets.critical.db1 = "records"', 'assets.db1 = { purpose = "records", critical = true }'),
        ('assets."patient records" = "db1"', '[[assets]]\nhost = "db1"\npurpose = "patient records"'),
        ('assets = ["db1"]', 'assets.db1.importance = "High"'),
        ('accounts = { admins = "a.b", service-accounts = ["s"] }', 'accounts = { a.b = "admin", s = "service" }'),
    ],
)
def test_like_shapes_mean_the_same(typed, meant):
    sites = [load_settings(tomllib.loads(text)).site for text in (typed, meant)]
    assert sites[0] == sites[1] and sites[0]
    assert msgspec.structs.replace(Settings(**tomllib.loads(typed)), verdicts="x").site == sites[0]


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ('zones.dmz = "10.0.3.0/33"', "'dmz' holds '10.0.3.0/33', not a network"),
        ('zones.dmz = "10.0.3"', "not a network"),
        ("zones.dmz = 3", "not a network"),
        ('zones = ["10.0.3.0/24"]', "expected lines such as"),
        ('zones = { a = "10.0.3.0/24", b = "10.0.3.*" }', "both the zones"),
        ('assets.db1 = { importance = "vital" }', "expected one of low, normal, high, critical"),
        ('assets.db1 = { purpose = "x", ownr = "y" }', "holds 'ownr'; expected"),
        ('assets.db1 = { purpos = "x", importnce = "low" }', "holds 'purpos'; expected"),
        ("assets.db1 = 3", "not what it is for"),
        ('accounts.adminstrators = ["a"]', "expected administrators"),
        (r'accounts.admins = ["CORP\bob"]', "single quotes"),
        (r'accounts.admins = ["CORP\alice"]', "single quotes"),
    ],
)
def test_other_shapes_are_refused_with_what_was_expected(tmp_path, typed, error):
    (tmp_path / "settings.toml").write_text(typed)
    with pytest.raises(InputError, match=error):
        load_settings(tmp_path / "settings.toml")
