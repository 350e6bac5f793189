"""Real samples with known answers. They were in view during development, so they only guard against regressions."""

from collections import Counter

from samples import figures, outcomes

import outwood
from outwood.findings.record import HIGH, MEDIUM


def test_zeek_captures(data):
    results = outcomes(data / "zeek/corpus")
    found = figures(results)
    assert found["high"] >= 16 and found["missed"] == found["false high"] == 0
    assert max(len(each.true + each.false) for each in results) <= 25


def test_captures_and_flows(data):
    results = outcomes(data / "network")
    found = figures(results)
    assert found["high"] >= 21 and found["missed"] <= 2 and found["false high"] <= 2


def test_host_and_cloud_logs(data):
    results = outcomes(data / "hosts")
    found = figures(results)
    assert found["high"] >= 27 and found["medium or more"] >= 42 and found["missed"] <= 6
    # Two answers leave out an act that their logs do show: a cleared log, and a second DCSync.
    assert found["false high"] <= 2
    benign = [each for each in results if not each.is_attack]
    assert max(each.false_from(HIGH) for each in benign) == 0 and max(each.false_from(MEDIUM) for each in benign) <= 2


def test_an_incidents_steps_are_in_its_first_two_stories(data):
    result = outwood.hunt(data / "incidents/branch-office", top=0, keep_records=False)
    leading = {each for story in result.stories[:2] for each in story.findings}
    steps = Counter(
        (each.kind, each.source) for each in result.findings if each.id in leading and each.severity.level >= MEDIUM
    )
    assert steps >= Counter({
        ("web-scan", "185.199.110.42"): 1, ("misused-account", "185.199.110.42"): 1, ("port-scan", "10.44.30.10"): 1,
        ("unusual-process", "file-bo-01"): 2, ("beacon", "10.44.10.24"): 1,
    })  # fmt: skip
