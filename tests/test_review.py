"""The review: who may ask, and what it answers."""

import csv
import getpass
import io
import json
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from html import unescape
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from small_network import CONTROLLER, Network
from tenants import STAFF, Tenant, settings_file
from typer.testing import CliRunner

from outwood import hunt
from outwood.cli.main import app
from outwood.common.units import HOUR
from outwood.demo.fleet import CMD, POWERSHELL, WORD, Fleet
from outwood.demo.traffic import START, write_zeek_log
from outwood.review.app import review_app

INFECTED, LAPTOP, TOKEN = "10.0.0.5", "lt-ann", "a-secret"
HOSTILE = "<img src=x onerror=alert(1)>\"'&what={{7*7}}.example"
HASH, ODD_AGENT, PASSWORD = "ab" * 32, f"Updater/1.0 {HOSTILE}", "Tr0ub4dor"
FINGERPRINT = "c0ffee" * 5 + "00"
AGENTS = {"Mozilla/5.0": 120, "Wget/1.21": 4, "Wget/1.9": 2, ODD_AGENT: 1}
SPRAYER, SPRAYED, UNTOLD_SPRAYER = "10.0.0.66", STAFF[:4], "10.0.0.67"
OWN = {"Origin": "http://localhost"}
LAPTOP_WIDTH, PHONE_WIDTH = 1280, 390


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """A laptop opens a document at 13:20, and beacons. Two other hosts spray."""
    folder, network = tmp_path_factory.mktemp("logs"), Network(seed=2)
    network.beacon(INFECTED, period=900)
    write_zeek_log(network.connections(), "conn", folder / "conn.log")
    agents = [agent for agent, times in AGENTS.items() for _ in range(times)]
    asking = {"id.orig_h": INFECTED, "id.resp_h": "10.0.0.53", "ts": START + 13 * HOUR + 1230}
    rows = {
        "dns": [asking | {"query": HOSTILE}, asking | {"query": f"{LAPTOP}.corp.example", "answers": [INFECTED]}],
        "ssl": [asking | {"id.resp_h": "203.0.113.80", "server_name": "news.example", "ja3": FINGERPRINT}],
        "dhcp": [{"ts": START, "assigned_addr": INFECTED, "host_name": LAPTOP.upper()}],
        "http": [
            {"ts": START + 9 * HOUR + n, "id.orig_h": INFECTED, "id.resp_h": "203.0.113.80", "id.resp_p": 80}
            | {"method": "GET", "host": "news.example", "uri": "/", "user_agent": agent, "status_code": 200}
            for n, agent in enumerate(agents)
        ],
    }
    for log, own in rows.items():
        lines = (json.dumps({"uid": f"{log}{n}"} | each) + "\n" for n, each in enumerate(own))
        (folder / f"{log}.log").write_text("".join(lines))
    fleet = Fleet([])
    shell = fleet.running(LAPTOP, WORD, 13 * HOUR + 1200, "ann").start(POWERSHELL, "-w hidden", Hashes=f"SHA256={HASH}")
    shell.start(CMD, f"/c net user spare {PASSWORD} /add & echo {HOSTILE}")
    fleet.write(folder / "sysmon.json")
    tenant = Tenant(folder, days=0)
    for turn, user in enumerate(SPRAYED[1:] + SPRAYED[:1]):
        tenant.log_on(user, 0, SPRAYER, success="false", ts=START + 15 * HOUR + turn)
    tenant.log_on(SPRAYED[0], 0, SPRAYER, ts=START + 15 * HOUR + 20)
    for turn in range(24):
        tenant.log_on(f"guest{turn}", 0, UNTOLD_SPRAYER, success=None, method="explicit", ts=START + 16 * HOUR + turn)
    return tenant.write()


@pytest.fixture(scope="module")
def mapping(tmp_path_factory):
    return settings_file(tmp_path_factory.mktemp("settings") / "settings.toml")


@pytest.fixture(autouse=True)
def own_verdicts(tmp_path, monkeypatch):
    for purpose in ("CONFIG", "STATE"):
        monkeypatch.setenv(f"XDG_{purpose}_HOME", str(tmp_path))


@pytest.fixture(scope="module")
def review(logs, mapping):
    result = hunt(logs, top=0, config=mapping)
    return review_app(result, TOKEN).test_client(), next(each for each in result.findings if each.kind == "beacon")


def saved(folder):
    return "".join(file.read_text() for file in folder.rglob("verdicts*") if file.is_file())


def unpacked(content):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/", {}),
        ("/a-secre/", {}),
        ("/é/show?what=10.0.0.5", {}),
        (f"/{TOKEN}/", {"Host": "other.example"}),
        (f"/{TOKEN}/", {"Origin": "http://other.example"}),
    ],
)
def test_a_stranger_learns_nothing(review, path, headers):
    answer = review[0].get(path, headers=headers)
    assert answer.status_code in (400, 403)
    assert TOKEN not in answer.text and INFECTED not in answer.text


def test_only_the_reviews_own_page_records_a_verdict(review, tmp_path):
    client, finding = review
    path, form = f"/{TOKEN}/mark/{finding.id}", {"verdict": "threat", "why": "Seen by the sandbox"}
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://localhost:81"}):
        assert client.post(path, data=form, headers=headers).status_code == 403
    assert client.post(path, data={"verdict": "maybe"}, headers=OWN).status_code == 400
    assert client.post(f"/{TOKEN}/mark/0", data=form, headers=OWN).status_code == 404
    assert saved(tmp_path) == ""
    assert "Marked threat" in client.post(path, data=form, headers=OWN, follow_redirects=True).text
    assert "Seen by the sandbox" in saved(tmp_path)


def test_an_exported_story_has_its_records_its_verdicts_and_no_token(review):
    client, finding = review
    client.post(f"/{TOKEN}/mark/{finding.id}", data={"verdict": "threat", "why": "Seen by the sandbox"}, headers=OWN)
    files = unpacked(client.get(f"/{TOKEN}/story/1.zip").data)
    assert finding.id in json.loads(files["story.json"])["stories"][0]["findings"]
    assert len(list(csv.DictReader(io.StringIO(files[f"records/{finding.id}.csv"])))) == finding.count
    assert CONTROLLER in files["report.html"] and "Seen by the sandbox" in files["report.html"]
    assert TOKEN not in "".join(files.values())


def test_a_colleagues_verdict_shows_at_once_and_can_be_undone(review, monkeypatch):
    client, finding = review
    path = f"/{TOKEN}/mark/{finding.id}"
    monkeypatch.setenv("LOGNAME", "bea")
    client.post(path, data={"verdict": "threat", "why": "Known bad"}, headers=OWN)
    monkeypatch.setenv("LOGNAME", "cal")
    assert "Undo the verdict of bea" in client.get(f"/{TOKEN}/decided").text
    both = client.post(path, data={"verdict": "benign"}, headers=OWN, follow_redirects=True).text
    assert re.findall(r"Marked (\w+)</b> by (\w+)", both) == [("threat", "bea"), ("benign", "cal")]
    assert 'data-verdict="threat"' in both and "stays in force" in both
    for left in (["bea"], []):
        page = client.post(path, data={"verdict": "undo"}, headers=OWN, follow_redirects=True).text
        assert re.findall(r"</b> by (\w+)", page) == left
    assert client.post(path, data={"verdict": "undo"}, headers=OWN).status_code == 400


@pytest.mark.parametrize(
    ("page", "sentence"),
    [
        ("around?time=soon", "The time is 'soon'"),
        ("around?time=1999-01-01T10:00", "The logs run from"),
        ("around?time=13:20&window=long", "The window is 'long'"),
        ("records?log=none", "no such records"),
        ("records?finding=0", "No finding"),
        ("records?log=web&where=uri:x", "misshapen"),
        ("records?log=web&since=then", "A time is 'then'"),
        ("records?text=nowhere", "No record"),
        ("count?log=web&by=^.*$", "no such field"),
    ],
)
def test_a_question_that_has_no_answer_gets_a_sentence(review, page, sentence):
    answer = review[0].get(f"/{TOKEN}/{page}")
    assert answer.status_code == 400 and sentence in unescape(answer.text)


def shape(path):
    """Pages that differ only in a value, a time or a stand-in of one sort are alike."""
    parts = urlsplit(path)
    query = parse_qs(parts.query)
    return parts.path, *sorted(query), *query.get("log", []), query.get("what", [""])[0][:4]


@pytest.mark.slow
def test_a_pseudonymized_review_leaks_nothing_on_any_page(logs, mapping, review):
    review[0].post(f"/{TOKEN}/mark/{review[1].id}", data={"verdict": "threat", "why": f"It is {LAPTOP}"}, headers=OWN)
    client = review_app(
        hunt(logs, top=0, config=mapping, pseudonymize="key", lead=LAPTOP, _every_event=True), TOKEN
    ).test_client()
    waiting, shapes, seen = [(f"/{TOKEN}/", 0)], set(), {}
    for path, depth in waiting:
        answer = client.get(path)
        # Some of the networks that are assumed to be inside have no traffic.
        assert answer.status_code == 200 or "No record in these logs" in answer.text, path
        seen[path] = "".join(unpacked(answer.data).values()) if path.endswith(".zip") else answer.text
        for link in map(unescape, re.findall(r'href="(/[^"#]*)', seen[path]) if depth < 2 else []):
            waiting += [(link, depth + 1)] * (shape(link) not in shapes)
            shapes.add(shape(link))
    assert {"host", "site", "pc", "user", "network"} == set(re.findall(r"/show\?what=(\w+)", "".join(seen)))
    assert {"around", "count", "records", "decided", "report.html"} <= {each[0].split("/")[2] for each in shapes}
    assert "Marked threat" in seen[f"/{TOKEN}/decided"]
    for page in (f"show?what={INFECTED}", f"records?text={LAPTOP}", f"around?time=13:20&what={LAPTOP}"):
        answer = client.get(f"/{TOKEN}/{page}")
        seen[page] = answer.text
        assert answer.status_code == 400
    seen["agents"] = client.get(f"/{TOKEN}/count?log=web&by=user_agent").text
    names = ("10.0.0.", "192.168.", CONTROLLER, "onerror", str(logs), LAPTOP, "guest", ".example", HASH, review[1].id)
    assert [(real, path) for real in (*names, f"by {getpass.getuser()}") for path in seen if real in seen[path]] == []


def test_a_port_that_is_taken_is_refused(logs):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ending = CliRunner().invoke(app, ["review", str(logs), "--port", str(taken.getsockname()[1])])
    assert "choose another with --port" in str(ending.exception)


@pytest.fixture(scope="module")
def served(logs, tmp_path_factory):
    """A browser, the address that the real command printed, and its settings."""
    folder = tmp_path_factory.mktemp("served")
    settings = settings_file(folder / "settings.toml", verdicts="verdicts.jsonl")
    command = [sys.executable, "-m", "outwood", "review", str(logs), "--config", str(settings), "--lead", LAPTOP]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            address = server.stdout.readline().split()[1]
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", address)
            arguments = ["--disable-background-networking"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
            yield browser.new_page(), address, settings
        finally:
            server.terminate()


@pytest.fixture
def page(served):
    """On a phone, where no page may be wider than the screen."""
    page, address, _ = served
    trouble = []

    def note(event):
        trouble.append(event)

    for event in ("console", "pageerror", "dialog"):
        page.on(event, note)
    page.set_viewport_size({"width": PHONE_WIDTH, "height": 800})
    page.goto("about:blank")
    page.goto(address)
    yield page
    for event in ("console", "pageerror", "dialog"):
        page.remove_listener(event, note)
    assert trouble == []


def arrive(page, heading):
    expect(page.locator("h1")).to_have_text(heading)
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    assert page.locator("img").count() == 0


def ask(page, box, text):
    page.get_by_label(box).fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def opened(page, kind, having=""):
    finding = page.locator(f'.finding[data-kind="{kind}"]', has_text=having)
    finding.locator("summary").press("Enter")
    return finding


def downloaded(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link).first.click()
    return download.value.path().read_bytes()


@pytest.mark.slow
def test_an_analyst_decides_changes_their_mind_and_hands_over(page, served):
    file, beacon = served[2].with_name("verdicts.jsonl"), opened(page, "Beacon")
    beacon.get_by_label("Why", exact=True).fill(f"Our own monitor {HOSTILE}")
    page.keyboard.press("Enter")
    beacon.get_by_role("button", name="Mark benign").click()
    said = rf"Marked benign by {getpass.getuser()} on \d{{4}}-\d\d-\d\d at \d\d:\d\d UTC: Our own monitor <img"
    expect(beacon.locator(".marked")).to_have_text(re.compile(said))
    assert len(file.read_text().splitlines()) == 1
    page.get_by_label("Verdict").select_option("undecided")
    expect(beacon).to_be_hidden()
    opened(page, "Password spraying", SPRAYER).get_by_role("button", name="Mark threat").click()
    expect(page.get_by_role("link", name="Decided (2)")).to_be_visible()
    expect(page.get_by_label("Verdict")).to_have_value("undecided")
    expect(page.locator(".finding:visible .decided")).to_have_count(0)
    page.get_by_label("Verdict").select_option("benign")
    opened(page, "Beacon").get_by_role("button", name="Undo").click()
    page.get_by_role("link", name="Decided (1)").click()
    arrive(page, re.compile(r"^1 of \d findings decided$"))
    expect(page.locator(".decisions li")).to_contain_text([SPRAYER])
    report = downloaded(page, "Download the report").decode()
    assert re.findall(r"<b>Marked (\w+)", report) == ["threat"] and urlsplit(served[1]).path not in report
    page.get_by_role("button", name="Undo").click()
    arrive(page, re.compile(r"^0 of"))
    listed = CliRunner().invoke(app, ["mark", "--list", "--config", str(served[2])])
    assert listed.output.startswith("No verdicts are in force")
    page.get_by_role("link", name="All stories").click()
    assert "story.json" in unpacked(downloaded(page, "Export this story"))


@pytest.mark.slow
def test_a_lead_opens_with_its_scope_whose_steps_lead_to_their_records(page):
    expect(page.locator("#scope-reached").get_by_role("link", name=LAPTOP).first).to_be_visible()
    assert CONTROLLER in downloaded(page, "CSV").decode()
    assert CONTROLLER in json.loads(downloaded(page, "STIX"))["objects"][0]["pattern"]
    step = page.locator(".steps li", has_text=CONTROLLER).first
    assert f"--lead {LAPTOP} --records" in step.locator("code").text_content()
    step.locator("summary").press("Enter")
    step.get_by_role("link", name="Open its records").click()
    arrive(page, re.compile(r"^\d+ records$"))
    assert set(page.locator("[data-label='id.resp_h']").all_inner_texts()) == {CONTROLLER}


@pytest.mark.slow
def test_a_machine_is_one_page_and_one_choice_in_the_filter(page):
    label = f"{LAPTOP} ({INFECTED})"
    offered = page.locator("[name=host] option").all_inner_texts()
    assert [each for each in offered if LAPTOP in each.lower() or INFECTED in each] == [label]
    assert not set(offered) & set(SPRAYED)
    page.locator("[name=host]").select_option(label)
    assert set(page.locator(".finding:visible .heading b").all_inner_texts()) == {"Beacon", "Unexpected shell"}
    pages = set()
    for spelling in (LAPTOP.upper(), f"{LAPTOP}.corp.example", INFECTED):
        ask(page, "or any text", spelling)
        arrive(page, label)
        pages.add(page.locator("main").inner_text())
    assert len(pages) == 1 and "2 findings" in pages.pop()
    page.get_by_role("link", name=HOSTILE).click()
    arrive(page, HOSTILE)


@pytest.mark.slow
def test_a_spray_has_every_account_and_no_chart_makes_up_a_result(page):
    def legend(finding):
        return {"Succeeded", "Failed", "Result unknown"} & set(finding.locator("svg text").all_text_contents())

    untold, spray = (opened(page, "Password spraying", each) for each in (UNTOLD_SPRAYER, SPRAYER))
    assert (legend(untold), legend(spray)) == ({"Result unknown"}, {"Succeeded", "Failed"})
    assert legend(opened(page, "Unexpected shell")) == set()
    assert untold.locator("dt:text('Tried, result unknown') + dd a").count() == 24
    assert spray.locator("dt:text('Let in') + dd a").all_inner_texts() == SPRAYED[:1]
    assert spray.locator("dt:text('Refused') + dd a").all_inner_texts() == SPRAYED[1:]
    assert spray.locator("td:text-is('failure')").count() == len(SPRAYED)
    spray.get_by_role("link", name="Open all 5 records").click()
    arrive(page, "5 records")
    assert set(page.locator("[data-label=user]").all_inner_texts()) == set(SPRAYED)


@pytest.mark.slow
def test_an_analyst_searches_a_hash_and_sees_what_happened_around_it(page):
    page.get_by_label("Search").fill(HASH)
    expect(page.locator(".finding:visible .heading b")).to_have_text("Unexpected shell")
    ask(page, "or any text", FINGERPRINT)
    expect(page.locator("[data-label=server_name]")).to_have_text("news.example")
    ask(page, "or any text", HASH.upper())
    arrive(page, HASH.upper())
    expect(page.locator(".profile-findings")).to_contain_text("winword.exe")
    expect(page.locator("[data-label=program]")).to_have_text(POWERSHELL)
    page.locator(".records .time").click()
    arrive(page, re.compile(r"^Around 2025-03-10 13:20:\d\d UTC$"))
    ask(page, "A time to look around", "13:20")
    arrive(page, "Around 2025-03-10 13:20:00 UTC")
    lines = page.locator(".entries tbody tr:not(.now)")
    assert {"process", "dns"} <= set(lines.locator("td:nth-child(2)").all_inner_texts())
    assert PASSWORD not in page.content() and "net user spare" in page.content()
    lines.filter(has_text="net user").get_by_role("link", name="process").click()
    assert PASSWORD not in page.content() and PASSWORD in downloaded(page, "Download").decode()
    page.go_back()
    lines.get_by_role("link", name="dns").first.click()
    arrive(page, "2 dns records")
    page.get_by_role("link", name="All stories").click()
    page.locator('[data-kind="Password spraying"]', has_text=SPRAYER).locator(".when a").first.click()
    arrive(page, "Around 2025-03-10 15:00:00 UTC")
    ask(page, "Only", SPRAYED[1])
    expect(lines).to_have_count(1)


@pytest.mark.slow
def test_an_analyst_counts_user_agents_and_opens_the_rarest(page):
    page.set_viewport_size({"width": LAPTOP_WIDTH, "height": 800})
    page.get_by_role("link", name=INFECTED, exact=True).first.click()
    page.get_by_label("Count the values of").select_option("user_agent (web)")
    page.get_by_role("button", name="Count").click()
    arrive(page, "4 values of user_agent")
    counts = [row.split("\t") for row in page.locator(".counts tbody tr").all_inner_texts()]
    assert [(value, int(records)) for records, _, value, *_ in counts] == [*AGENTS.items()][::-1]
    page.get_by_role("link", name=ODD_AGENT).click()
    arrive(page, "1 web record")
    assert [row["user_agent"] for row in csv.DictReader(io.StringIO(downloaded(page, "Download").decode()))] == [
        ODD_AGENT
    ]
    page.get_by_label("Drop this condition").last.click()
    arrive(page, "127 web records")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".records tbody tr")).to_have_count(27)
    page.get_by_role("link", name="user_agent").click()
    page.get_by_role("link", name="differ only in numbers").click()
    page.get_by_role("link", name="Wget/#.#").click()
    arrive(page, "6 web records")
