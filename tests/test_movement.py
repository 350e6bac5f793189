"""Moves between machines, and damage to shares."""

import numpy as np
import pytest

from outwood import hunt
from outwood.common.units import DAY, HOUR
from outwood.demo import domain, domain_attacks, domain_life
from outwood.demo.topology import BACKUP_SERVER, CONTROLLERS, DEPLOYER, FILE_SERVER, Company

SERIOUS = ("high", "critical")
PLANTED = {
    "psexec": "remote-execution", "remote-task": "remote-execution", "remote-wmi": "remote-execution",
    "mass-renaming": "mass-renaming", "mass-reading": "mass-reading", "inside-write": "large-upload",
    "roaming-account": "roaming-account", "copy": "admin-share-program", "rewriting": "mass-renaming",
}  # fmt: skip
HOSTS = {name: f"10.1.0.{10 + n}" for n, name in enumerate([*PLANTED, "editor", "copies-a-folder", "two-steps"])}


def build(folder, days):
    c, start = Company(3, days, hosts=40), (days - 1) * DAY + 14 * HOUR
    for life in domain_life.logons, domain_life.policies, domain_life.deployment, domain_life.file_work:
        life(c)
    for name in [name for name in PLANTED if name in domain_attacks.ATTACKS]:
        domain_attacks.ATTACKS[name](c, HOSTS[name], start)
    c.connect(np.arange(days) * DAY + HOUR, FILE_SERVER, BACKUP_SERVER, 445, sent=4e10, received=4e7, duration=2000)
    domain.files(c, domain.share(c, start, HOSTS["copy"], "10.1.0.40", "C$", sent=2e6), 1, domain.OPEN, "a.dll", 0)

    names, after = domain.documents(c, 500), np.arange(500.0)
    rewriting, editor, copying = (
        domain.share(c, start, HOSTS[name], FILE_SERVER, "Shared", duration=600)
        for name in ("rewriting", "editor", "copies-a-folder")
    )
    domain.files(c, rewriting, after, domain.OPEN, names + ".x1", 0)
    domain.files(c, rewriting, after, domain.DELETE, names, 9000)
    domain.files(c, editor, after, domain.RENAME, names + "~RF1.TMP", 9000, names)
    domain.files(c, editor, after, domain.RENAME, names, 9000, c.labels(500, 8))
    domain.files(c, copying, after, domain.OPEN, names, 0)

    source, target = HOSTS["two-steps"], "10.1.0.41"
    domain.files(c, domain.share(c, start - 5 * HOUR, source, target, "C$"), 1, domain.OPEN, "a.exe", 0)
    domain.call(c, domain.rpc(c, start, source, target), "IWbemServices", ("ExecMethod",))
    c.write(folder)
    return hunt(folder, top=0, keep_records=False).findings


@pytest.fixture(scope="module", params=[1, 3], ids=["one day", "three days"])
def days(request):
    return request.param


@pytest.fixture(scope="module")
def findings(days, tmp_path_factory):
    return build(tmp_path_factory.mktemp("domain"), days)


def of(findings, host):
    return [f for f in findings if host in f.sources]


@pytest.mark.parametrize("attack", PLANTED)
def test_an_attack_is_high(findings, days, attack):
    found = [f for f in of(findings, HOSTS[attack]) if f.kind == PLANTED[attack]]
    if attack == "roaming-account" and days == 1:
        assert not [f for f in found if "new to it" in f.title]
    else:
        assert [f.severity for f in found] == ["high"]


def test_a_roaming_account_s_title_tells_its_machines_from_the_hosts_that_checked_it(findings, days):
    found = [f for f in of(findings, HOSTS["roaming-account"]) if f.kind == "roaming-account"]
    assert found or days == 1
    for each in found:
        assert set(each.destinations) == set(CONTROLLERS) and each.title.endswith("logons were checked by 2 hosts.")


def test_steps_on_one_target_are_one_finding(findings):
    (finding,) = of(findings, HOSTS["psexec"])
    assert "put a program on an admin share and created a service" in finding.title
    assert {"T1570", "T1569.002"} <= {each.technique for each in finding.attack}
    assert [f.kind for f in of(findings, HOSTS["copy"])] == ["admin-share-program"]


def test_steps_hours_apart_stay_apart(findings):
    assert {"admin-share-program", "remote-execution"} <= {f.kind for f in of(findings, HOSTS["two-steps"])}


def test_innocent_twins_stay_quiet(findings):
    assert not of(findings, HOSTS["editor"]) + of(findings, HOSTS["copies-a-folder"])
    servers = [f for host in (DEPLOYER, BACKUP_SERVER, FILE_SERVER, *CONTROLLERS) for f in of(findings, host)]
    assert [f.title for f in servers if f.severity in SERIOUS] == []


@pytest.mark.parametrize(
    ("capture", "source", "target"),
    [("psexec", "192.168.1.44", "192.168.1.250"), ("trickbot-week", "172.16.9.233", "172.16.9.5")],
)
def test_a_real_move_is_one_serious_finding(data, capture, source, target):
    logs = [log for log in (data / "zeek/corpus" / capture).iterdir() if not log.name.startswith("notice")]
    kinds = {*PLANTED.values(), "remote-service"} - {"large-upload"}
    (move,) = [f for f in hunt(logs, top=0, keep_records=False).findings if f.kind in kinds]
    assert (move.kind, move.source, move.destination) == ("remote-execution", source, target)
    assert move.severity in SERIOUS
