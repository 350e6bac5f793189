"""The table, as an analyst reads it."""

import re

from msgspec.structs import replace
from small_network import Network

from outwood import hunt
from outwood.cli.hunt import show
from outwood.common.units import HOUR
from outwood.findings.record import Severity, Status
from outwood.outputs.terminal import print_findings


def test_stories_are_numbered_with_their_steps_beneath_and_each_says_what_to_check(capsys):
    network = Network()
    network.beacon("10.0.0.5", period=300)
    network.scan("10.0.0.5", "10.0.0.7", ports=900, at=9 * HOUR)
    network.scan("10.0.0.20", "10.0.0.21", ports=900)
    show(result := hunt(network.connections()), "table")
    printed = capsys.readouterr().out
    assert re.findall(r"^ *([\d.]+)  +(?:critical|high|medium|low)  ", printed, re.M) == ["1", "1.1", "1.2", "2"]
    assert "10.0.0.5: beacon, then port scan" in printed and printed.count("Next: ") == 3

    # The story's scan stays new, and its beacon was seen before and is low.
    changes = {("beacon", "10.0.0.5"): {"severity": Severity.LOW}, ("port-scan", "10.0.0.20"): {}}
    findings = [
        replace(each, status=Status.SEEN, **changes[key]) if (key := (each.kind, each.source)) in changes else each
        for each in result.findings
    ]
    print_findings(findings, result.summary, result.stories)
    printed = capsys.readouterr().out
    assert re.findall(r"^(\d)  (?:critical|high|(low))  (Part \d of \d of the story|Port scan)", printed, re.M) == [
        ("1", "", "Part 1 of 2 of the story"),
        ("2", "", "Port scan"),
        ("3", "low", "Part 2 of 2 of the story"),
    ]
    assert re.findall(r"And 1 more step of this story under (\d)\.", printed) == ["3", "1"]
