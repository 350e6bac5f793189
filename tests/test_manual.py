"""The manual's links lead somewhere, it names every option, and its commands, settings and code work."""

import csv
import io
import json
import re
import shlex
import tomllib
from pathlib import Path
from urllib.parse import unquote

import pytest
import typer
from conftest import ROOT
from small_network import CONTROLLER, Network
from typer.testing import CliRunner

from outwood import Settings, hunt
from outwood.cli.main import app
from outwood.common.units import HOUR
from outwood.demo.traffic import START
from outwood.review import server
from outwood.settings import load_settings

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
# It may have a path before it, and follow sudo, a pipe, or the start of a line of cron or systemd.
INVOCATION = re.compile(r"(?:^|\| |^sudo -Hu \w+ |^ExecStart=|\* outwood )(?:\S*/)?outwood (.*)", re.M)
FINDING_ID = re.compile(r"\b[0-9a-f]{12}\b")
PROGRAM = typer.main.get_command(app)


def blocks(page, *languages):
    text = (ROOT / "docs" / page).read_text()
    return [code for language, code in BLOCK.findall(text) if not languages or language in languages]


def commands(page):
    """The words after `outwood`. What a shell would substitute becomes one word."""
    code = re.sub(r"\$\(.*?\)", "WORD", "".join(blocks(page)).replace("\\\n", " "))
    return [shlex.split(re.split(r" [|>] ", line)[0], comments=True) for line in INVOCATION.findall(code)]


def prose(path):
    return BLOCK.sub("", path.read_text())


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def resolves(link):
        file, _, anchor = unquote(link).partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link)] == []


def test_every_command_and_option_is_named():
    text = "".join(page.read_text() for page in MANUAL)
    named = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))
    options = {
        (command.name, name)
        for command in (PROGRAM, *PROGRAM.commands.values())
        for parameter in command.params
        for name in parameter.opts
        if name.startswith("-")
    }
    assert ("hunt", "--top") in options
    assert {(command, name) for command, name in options if name not in named} == set()
    assert set(PROGRAM.commands) <= set(re.findall(r"`(\w+)`", prose(ROOT / "docs/commands.md")))


def test_every_command_line_parses():
    lines = [words for page in MANUAL for words in commands(page)]
    assert {"hunt", "learn", "watch", "allow", "query", "score", "evaluate"} <= {words[0] for words in lines}
    for name, *arguments in lines:
        PROGRAM.commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", ["settings.md", "daily.md"])
def test_the_settings_load(page):
    loaded = [load_settings(tomllib.loads(each)) for each in blocks(page, "toml")]
    assert loaded and Settings() not in loaded


def test_every_setting_is_listed():
    listed = re.findall(r"^\| (`.*?) \|", prose(ROOT / "docs/settings.md"), re.M)
    assert sorted(re.findall(r"`(\w+)`", "".join(listed))) == sorted(Settings.__struct_fields__)


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """Runs a command in an empty folder, as a new account. A review ends where it would wait for a browser."""
    monkeypatch.chdir(tmp_path)
    for purpose in ("CONFIG", "STATE"):
        monkeypatch.setenv(f"XDG_{purpose}_HOME", str(tmp_path / purpose))
    monkeypatch.setattr("waitress.server.BaseWSGIServer.run", server_stops)

    def run(words, finding_id=""):
        result = CliRunner().invoke(app, [FINDING_ID.sub(finding_id, each) for each in words], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def server_stops(self):
    self.task_dispatcher.shutdown()
    self.close()


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_first_hunt(reader, small):
    small.write(Path("outwood-demo/zeek"))
    first, *rest = commands("first-hunt.md")
    scan = re.search(r"Port scan.*?id (\w{12})", reader(first), re.S)[1]
    records, _, review, marked, listed, undone, masked = (reader(words, scan) for words in rest)
    assert {row["id.orig_h"] for row in rows_of(records)} == {"10.0.0.6"}
    assert review.startswith(f"Open http://{server.LOOPBACK}:")
    assert "Marked threat" in marked and scan in listed and "Took back" in undone
    assert "10.0.0.6" in Path("report.html").read_text()
    assert "Port scan" in masked and "10.0.0.6" not in masked + Path("shared.html").read_text()


def test_the_incident(reader, capsys):
    network = Network(seed=2)
    network.beacon("10.0.0.5", period=600, start=10 * HOUR)
    network.write(Path("evidence"))
    lease = {"ts": START, "uids": [], "mac": "02:00:00:00:00:05", "assigned_addr": "10.0.0.5", "host_name": "web-01"}
    Path("evidence/dhcp.log").write_text(json.dumps(lease))
    first, *rest = commands("incident.md")
    assert CONTROLLER in reader(first).partition("What to contain")[2]
    assert CONTROLLER in Path("block.csv").read_text() and "web-01" in Path("incident.html").read_text()
    link = hunt("evidence", lead="web-01").scope.links[0]
    records, profile, timeline, review = (reader(words, link.id) for words in rest)
    assert len(rows_of(records)) == link.count
    assert CONTROLLER in profile and CONTROLLER in timeline and review.startswith("Open ")
    [code] = blocks("incident.md", "python")
    exec(code, {})
    assert link.text in capsys.readouterr().out and CONTROLLER in Path("indicators.json").read_text()


def test_a_hunt_from_python(reader, small, capsys):
    small.write(Path("logs"))
    [code] = blocks("commands.md", "python")
    exec(code, names := {})
    assert "scanned" in capsys.readouterr().out and len(names["rows"]) == names["result"].findings[0].count
    assert "Confirmed on the host" in Path("verdicts.jsonl").read_text()
    assert Path("report.html").exists() and Path("normal.baseline").exists()
    # The page gives every field of the records.
    result, named = names["result"], set(re.findall(r"`(\w+)`", prose(ROOT / "docs/commands.md")))
    for record in (result.findings[0], result.stories[0], result.summary, result.summary.sensor):
        assert set(record.__struct_fields__) <= named


def test_the_library(reader, capsys):
    exec("".join(blocks("library.md", "python")), names := {})
    printed = capsys.readouterr().out.splitlines()
    assert (printed[0], printed[-1]) == ("0", "-1")
    assert names["model"].predict(names["table"][:2]).tolist() == [-1, 1]
    names["table"].with_row_index("claim_id").write_csv("expenses.csv")
    [words] = commands("library.md")
    assert "hotel" in reader(words) and Path("scores.parquet").exists()
