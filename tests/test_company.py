"""The generated company, whole."""

import json

import pytest

from outwood import hunt
from outwood.demo.company import company

pytestmark = pytest.mark.slow


def planted_ranks(findings, planted):
    return {attack: next((f.rank for f in findings if known.is_in(f)), None) for attack, known in planted.items()}


@pytest.mark.slow
def test_two_thousand_hosts(tmp_path):
    network = company(seed=5, days=3)
    network.write(tmp_path)
    serious = [f for f in hunt(tmp_path, top=0, keep_records=False).findings if f.severity in ("high", "critical")]
    assert None not in planted_ranks(serious, network.planted).values()
    assert sum(not any(known.acts_in(f) for known in network.planted.values()) for f in serious) <= 5


def test_a_company_with_no_attacks_has_nothing_serious(tmp_path):
    company(seed=2, hosts=40, days=3, attacks=False).write(tmp_path)
    assert {finding.severity for finding in hunt(tmp_path, top=0).findings} <= {"low", "medium"}


@pytest.mark.slow
def test_a_watch_finds_the_attacks_that_a_hunt_does(cli, tmp_path):
    network = company(seed=1, hosts=30, days=2)
    network.write(tmp_path / "logs")
    hunted = hunt(tmp_path / "logs").findings
    assert cli("watch", tmp_path / "logs", "--once", "-o", tmp_path / "found.jsonl").code == 0
    watched = {json.loads(line)["id"] for line in (tmp_path / "found.jsonl").read_text().splitlines()}
    assert {hunted[rank - 1].id for rank in planted_ranks(hunted, network.planted).values()} <= watched
