"""Days of logs go through learn, hunt, mark, allow and watch. Each attack is announced, and only once."""

import json
import re
from collections import Counter

import pytest
from conftest import ROOT, run_command, text_of
from small_network import Network
from tenants import SETTINGS, Tenant, settings_file

from outwood import Settings, learn
from outwood.common.units import DAY, HOUR
from outwood.verdicts import record_verdict

pytestmark = pytest.mark.slow
# One host and one account do it all, so that ids, folds, rules and verdicts have every chance to collide.
HOST, ACCOUNT = "10.0.0.5", "u1"


class Routine:
    def __init__(self, folder):
        self.folder = folder
        self.logs, self.baseline, self.output = (self.folder / name for name in ("logs", "normal", "found.jsonl"))
        self.logs.mkdir()
        self.config = settings_file(self.folder / "settings.toml", verdicts="verdicts.jsonl")
        self.planted, self.beacons, self.learned = [], [], 0
        self.shown, self.dismissed, self.threats, self.named = [], set(), set(), {}

    def run(self, *words):
        result = run_command(*words, "--config", self.config)
        assert result.code == 0, result.err
        return result

    def a_day_passes(self, *attacks):
        """Each attack has a target that no other has. Beacons go on for good."""
        day = len(self.planted)
        network, tenant = Network(seed=day, days=day + 1), Tenant(self.logs / str(day), days=0)
        targets = {
            "beacon": f"203.0.{day}.66", "scan": f"10.0.{day}.200", "upload": f"198.51.{day}.140",
            "mail rule": f"drop@day{day}.example", "clearing": f"server{day}x",
        }  # fmt: skip
        self.planted.append({targets[each] for each in attacks})
        self.beacons += [targets["beacon"]] * ("beacon" in attacks)
        for peer in self.beacons:
            network.beacon(HOST, peer, period=600, start=day * DAY)
        network.connect(network.every(700, 0.9, day * DAY), "10.0.0.6", "10.0.0.10", 443)
        tenant.act(ACCOUNT, day, "FileAccessed", "reading", times=5, target="", detail="")
        if "scan" in attacks:
            network.scan(HOST, targets["scan"], 100, day * DAY + 14 * HOUR)
        if "upload" in attacks:
            network.upload(HOST, targets["upload"], at=day * DAY + 15 * HOUR)
        if "mail rule" in attacks:
            tenant.act(ACCOUNT, day, "New-InboxRule", "forwarding", target=ACCOUNT, detail=targets["mail rule"])
        if "clearing" in attacks:
            tenant.act(ACCOUNT, day, "log cleared", "log cleared", destination=targets["clearing"])
        network.write(tenant.write())

    def targets_of(self, finding):
        return {each for day in self.planted for each in day if each in json.dumps(finding)}

    def learn(self):
        self.run("learn", self.logs / str(self.learned), "-o", self.baseline, "--update")
        self.learned += 1

    def hunt(self):
        """Of the first day that is not learned, or else of the last that is."""
        day = min(self.learned, len(self.planted) - 1)
        found = self.run("hunt", self.logs / str(day), "--baseline", self.baseline, "--new", "--format", "json").json
        shown = {each for finding in found["findings"] for each in self.targets_of(finding)}
        unseen = self.planted[day] if day == self.learned else set()
        due = unseen | (self.threats & {*self.beacons, *self.planted[day]})
        assert due - self.dismissed <= shown <= due | self.dismissed | self.risen(found["findings"])
        for finding in found["findings"]:
            if finding["kind"] != "port-scan":
                assert self.named.setdefault(finding["id"], self.targets_of(finding)) == self.targets_of(finding)
        self.shown += found["findings"]

    def risen(self, findings):
        """A beacon is critical on the days on which its host also acts, and may be told of again for that."""
        return {each for finding in findings if finding["severity"] == "critical" for each in self.targets_of(finding)}

    def decide(self, kind, *way):
        finding = next(each for each in reversed(self.shown) if each["kind"] == kind)
        self.run(way[0], finding["id"], *way[1:])
        (self.threats if "threat" in way else self.dismissed).update(self.targets_of(finding))

    def watch(self):
        self.run("watch", self.logs, "-o", self.output, "--once", "--warm-up", "0")
        emitted = [json.loads(line) for line in self.output.read_text().splitlines()] if self.output.exists() else []
        # A scan is one finding for its host, which is emitted again, whole, when it takes up another target.
        told = Counter(
            (each, f["severity"]) for f in emitted for each in self.targets_of(f) if f["kind"] != "port-scan"
        )
        assert set().union(*self.planted) - self.dismissed <= set().union(*map(self.targets_of, emitted))
        assert max(told.values(), default=1) == 1
        assert len({json.dumps([f["id"], f["severity"], f["destinations"]]) for f in emitted}) == len(emitted)


def test_each_attack_is_announced_once_whatever_is_decided_in_between(tmp_path):
    routine = Routine(tmp_path)
    routine.a_day_passes()
    routine.learn()
    routine.a_day_passes("beacon", "scan", "upload", "mail rule", "clearing")
    routine.hunt()
    routine.watch()
    routine.decide("large-upload", "allow", "--why", "Ours")
    routine.decide("mail-rule", "mark", "benign")
    routine.decide("beacon", "mark", "threat")
    routine.learn()
    routine.hunt()
    routine.a_day_passes("beacon", "scan", "upload", "mail rule", "clearing")
    routine.hunt()
    routine.watch()
    routine.watch()


def test_the_manuals_routine_works_from_its_first_day_and_never_drops_an_active_threat(tmp_path, monkeypatch):
    for purpose in ("CONFIG", "STATE"):
        monkeypatch.setenv(f"XDG_{purpose}_HOME", str(tmp_path / purpose))
    hunting, learning = re.search(
        r"```\noutwood (.*)\noutwood (.*)\n```", (ROOT / "docs/daily.md").read_text()
    ).groups()

    def run(line, days, *more):
        words = line.replace("normal.baseline", str(tmp_path / "normal.baseline")).split()
        result = run_command(words[0], *(tmp_path / str(day) for day in days), *words[2:], *more)
        assert result.code == 0, result.err
        return result

    for day in range(7):
        network = Network(seed=day, days=day + 1)
        network.beacon("10.0.0.7", "203.0.113.7", period=600, start=day * DAY)
        network.beacon("10.0.0.8", "203.0.113.8", period=600, start=day * DAY)
        for desk in range(10, 24):
            network.connect(day * DAY + 9 * HOUR + desk, f"10.0.1.{desk}", "10.0.0.10", 443)
        network.connect(day * DAY + 10 * HOUR, "10.0.1.10", "10.0.1.11", 3389, sent=9e4, received=2e6, duration=600)
        network.upload(HOST, at=day * DAY + 15 * HOUR)
        if day == 6:
            network.scan(HOST, "10.0.0.200", 200, day * DAY + 14 * HOUR)
            network.beacon("10.0.0.9", "203.0.113.8", period=600, start=day * DAY)
        network.write(tmp_path / str(day))

    first = run(hunting, [0], "--format", "json")
    assert "no baseline at" in first.err and first.json["summary"]["by_status"]["new"] >= 2
    ids = {each["kind"]: each["id"] for each in first.json["findings"]}
    assert [run_command("mark", ids[kind], "threat").code for kind in ("large-upload", "remote-service")] == [0, 0]
    run(learning, [0])
    run(learning, range(1, 6))

    printed = run(hunting, [6], "--report", tmp_path / "day.html").out
    new, active = printed.partition("\nNew\n")[2].split("\nMarked a threat, and still active\n")
    assert "scanned" in new and "10.0.0.9" in new and "uploaded" not in new and "10.0.0.7" not in printed
    assert "uploaded" in active and "used remote services" in active and "scanned" not in active
    assert re.search(r"scanned.*Marked a threat, and still active.*uploaded", text_of(tmp_path / "day.html"), re.S)

    [beacon] = re.findall(r"Beacon.*?id (\w{12})", new, re.S)
    assert run_command("mark", beacon, "benign").code == 0
    found = run(hunting.removesuffix(" --new"), [6], "--format", "json").json["findings"]
    assert {(each["kind"], source): each["status"] for each in found for source in each["sources"]} == {
        ("port-scan", HOST): "new",
        ("large-upload", HOST): "active-threat",
        ("remote-service", "10.0.1.10"): "active-threat",
        ("beacon", "10.0.0.7"): "seen",
        ("beacon", "10.0.0.8"): "decided",
        ("beacon", "10.0.0.9"): "decided",
    }
    assert run_command("hunt", tmp_path / "6", "--new", "--baseline", tmp_path / "mistyped" / "normal").code == 2


def test_a_threat_stays_on_the_list_when_habit_has_made_it_too_faint_to_report(tmp_path):
    settings = Settings(verdicts=str(tmp_path / "verdicts.jsonl"))
    days = [Tenant(tmp_path / str(day), days=0) for day in range(8)]
    for day, tenant in enumerate(days):
        tenant.act(ACCOUNT, day, "Update user", "mfa", target="u2", detail="phone")
        tenant.write()
    first = days[0].hunt()
    record_verdict(first, first.findings[0], "threat", "", settings)
    learn([each.folder for each in days[:-1]], tmp_path / "normal", config=SETTINGS)
    assert days[-1].hunt(baseline=tmp_path / "normal").findings == []
    [finding] = days[-1].hunt(baseline=tmp_path / "normal", new=True, config={"verdicts": settings.verdicts}).findings
    assert (finding.kind, finding.status) == ("access-change", "active-threat")
