"""The reports, in a real browser."""

import csv
import io
import re
import shutil
import subprocess
import tomllib

import polars as pl
import pytest
from firefox import Firefox
from playwright.sync_api import expect, sync_playwright
from small_network import CONTROLLER, Network

from outwood import hunt
from outwood.common.units import HOUR
from outwood.demo.office import Office
from outwood.demo.traffic import write_zeek_log

pytestmark = pytest.mark.slow

HOSTILE = "</script><img src=x onerror=alert(1)>\"'`$(touch owned)\x1b[2J\u202e{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )


@pytest.fixture
def visit(browser):
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog.message))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def go(path, link=""):
        page.goto("about:blank")
        page.goto(path.as_uri() + link)
        return page

    yield go
    page.close()
    assert trouble == []


@pytest.fixture(scope="module")
def demo(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert cli("demo", "--folder", folder).out.endswith(f"{folder / 'report.html'}\n")
    return folder / "report.html"


def shown(page):
    return page.locator(".finding:visible .heading b").all_inner_texts()


def pasted(command, folder):
    """In a shell that has never heard of Outwood's environment."""
    bare = ["env", "PATH=/usr/bin:/bin", "bash", "-c", command]
    return subprocess.run(bare, cwd=folder, capture_output=True, check=True).stdout.decode()


def run_copied(command, folder):
    return list(csv.DictReader(io.StringIO(pasted(command, folder))))


def test_filtering_and_sorting(visit, demo):
    page = visit(demo)
    everything, total = shown(page), page.title().split(" finding")[0].split()[-1]
    page.locator("[name=host]").select_option(re.search(r"ws-\d+ \(.*?\)", page.locator("h2").first.inner_text())[0])
    assert {"Beacon", "Host sweep"} <= set(shown(page)) < set(everything)
    page.get_by_label("Severity").select_option("high")
    assert set(page.locator(".finding:visible .badge").all_text_contents()) == {"critical", "high"}
    page.get_by_label("Kind").select_option("Beacon")
    assert shown(page) == ["Beacon"]
    page.get_by_role("button", name="Clear").click()
    assert shown(page) == everything
    page.get_by_label("User").select_option("U017")
    assert shown(page) == ["Removable media"]
    page.get_by_label("Kind").select_option("Beacon")
    expect(page.get_by_role("status")).to_have_text(f"Showing 0 of {total}.")
    assert page.locator(".story:visible").count() == 0
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Search").fill("AIRBLUE beacon")
    assert shown(page) == ["Beacon"]
    page.get_by_label("Search").fill("")
    page.get_by_label("Sort by").select_option("records")
    counts = page.locator(".story").evaluate_all(
        "all => all.map(story => Math.max(...[...story.querySelectorAll('.finding')].map(f => f.dataset.records)))"
    )
    assert counts == sorted(counts, reverse=True) and shown(page) != everything


def test_every_host_of_a_finding_is_found_and_only_by_its_whole_address(visit, tmp_path):
    network = Network()
    network.sweep("10.0.0.8", "10.0.9", 22)
    network.scan("10.0.0.80", "10.0.0.7", ports=900)
    result = hunt(network.connections())
    result.report(tmp_path / "report.html")
    [sweep] = [finding for finding in result.findings if finding.kind == "host-sweep"]
    page = visit(tmp_path / "report.html")
    written = page.locator("#findings").text_content()
    unlisted = min(each for each in result.records(sweep)["id.resp_h"] if each not in written)
    for address in ("10.0.0.8", unlisted):
        page.get_by_label("Search").fill(address)
        assert shown(page) == ["Host sweep"]
    page.get_by_role("button", name="Clear").click()
    page.locator("[name=host]").select_option(unlisted)
    assert shown(page) == ["Host sweep"]


def test_opening_a_finding_by_keyboard_and_following_its_link(visit, demo):
    page = visit(demo)
    beacon = page.locator('[data-kind="Beacon"]').first
    beacon.locator("summary").press("Enter")
    expect(beacon.get_by_text("Gaps between connections")).to_be_visible()
    expect(beacon).to_contain_text("T1071 Application Layer Protocol (Command and Control)")
    assert beacon.locator("svg").count() == 2
    assert beacon.locator(".records tbody tr", has_not_text="the largest").count() == 10
    assert {"Mar 11", "Mar 12"} <= set(beacon.locator("svg text").all_text_contents())
    link = beacon.locator(".link").get_attribute("href")
    expect(visit(demo, link).locator(f"{link} .records")).to_be_visible()
    page = visit(demo)
    page.get_by_label("Kind").select_option("Host sweep")
    page.locator(f'.timeline a[href="{link}"]').first.click()
    expect(page.locator(f"{link} .records")).to_be_visible()


def test_back_returns_to_the_timeline_and_to_the_filtered_list(visit, demo):
    page = visit(demo)
    page.get_by_label("Kind").select_option("Host sweep")
    filtered, row = shown(page), page.locator(".timeline a").first
    row.click()
    expect(row).not_to_be_in_viewport()
    page.go_back()
    expect(row).to_be_in_viewport()
    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("Kind")).to_have_value("Host sweep")
    assert shown(page) == filtered


def test_stories_lead_and_are_numbered_in_order(visit, demo):
    page = visit(demo)
    first = page.locator(".story").first
    expect(first.locator("h2")).to_have_text(
        re.compile(r"^1 critical ws-\d+ \(10[\d.]+\): unexpected shell, then beacon")
    )
    expect(first).to_be_in_viewport()
    numbers = [tuple(map(int, n.split("."))) for n in page.locator(".heading > :first-child").all_inner_texts()]
    assert numbers == sorted(set(numbers)) and numbers[:2] == [(1, 1), (1, 2)]
    assert {number[0] for number in numbers} == set(range(1, page.locator(".story").count() + 1))
    assert page.get_by_text("What to check next").count() == len(numbers)


def test_a_finding_offers_a_verdict_and_a_rule(visit, demo, tmp_path):
    beacon = visit(demo).locator('[data-kind="Beacon"]').first
    mark, rule = beacon.locator(".dismiss code").all_text_contents()
    assert tomllib.loads(rule)["allow"][0]["source"] in beacon.locator("summary").inner_text()
    (tmp_path / "settings.toml").write_text(f"verdicts = '{tmp_path / 'verdicts'}'\n{rule}")
    assert "Marked benign" in pasted(f"{mark} --config settings.toml", tmp_path)


def test_a_case_on_a_phone_shows_its_days_and_the_count_that_raised_it(visit, demo):
    page = visit(demo)
    page.set_viewport_size({"width": 390, "height": 800})
    case = page.locator('[data-kind="Removable media"]', has_text="job site").first
    case.locator("summary").click()
    assert "removable" in case.locator("figcaption").last.inner_text().lower()
    assert all(svg.bounding_box()["x"] + svg.bounding_box()["width"] <= 390 for svg in case.locator("svg").all())


def test_paper_holds_whole_values(visit, demo):
    page = visit(demo)
    # A4, less its margins.
    page.set_viewport_size({"width": 718, "height": 1040})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 718
    broken = """all => all.filter(each => {
        const range = new Range();
        range.selectNodeContents(each);
        return range.getClientRects().length > 1;
    }).map(each => each.textContent)"""
    assert page.locator(".party", has_text=re.compile(r"^[\d.]+$")).evaluate_all(broken) == []
    assert page.locator(".timeline *").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth + 1)")


def test_links_copying_and_print_in_firefox(demo, tmp_path):
    with Firefox(tmp_path) as firefox:
        firefox.send("Navigate", url=demo.as_uri())
        firefox.click(".timeline a")
        firefox.wait_for("document.querySelector('.finding:target')?.open")
        firefox.click(":target .pull .copy")
        firefox.wait_for("document.querySelector(':target .copy').textContent == 'Copied'")
        command = firefox.value("document.querySelector(':target .pull code').textContent")
        firefox.send("Back")
        firefox.wait_for("document.querySelector('.timeline a').getBoundingClientRect().top < innerHeight")
        firefox.type("[name=text]", "\ue009v")
        assert firefox.value("document.querySelector('[name=text]').value") == command
        firefox.click("#clear")
        firefox.value(
            "addEventListener('beforeprint', () => document.title = document.querySelectorAll('.finding[open]').length)"
        )
        assert firefox.send("Print", pageRanges=["1"])["value"].startswith("JVBER")
        assert int(firefox.value("document.title")) == firefox.value("document.querySelectorAll('.finding').length")


def test_a_narrow_window_and_both_themes(visit, demo):
    page = visit(demo)
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".finding:not([open])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    ink = "getComputedStyle(document.querySelector('svg text')).fill"
    light = page.evaluate(ink)
    page.get_by_role("button", name="Light or dark").click()
    assert page.evaluate(ink) != light


def test_hostile_zeek_text_stays_text_and_the_command_pulls_the_records(visit, cli, small, tmp_path):
    logs = tmp_path / "it's $(touch owned)\n;"
    small.names[CONTROLLER] = HOSTILE
    small.write(logs)
    write_zeek_log(
        small.connections().with_columns(uid=HOSTILE + pl.col("uid"), service=pl.lit("ssl," + HOSTILE)),
        "conn",
        logs / "conn.log",
    )
    (logs / f"{HOSTILE.replace('/', '')}.txt").write_text("notes")
    assert cli("hunt", logs, "--report", tmp_path / "report.html").code == 0
    page = visit(tmp_path / "report.html")
    beacon = page.locator('[data-kind="Beacon"]')
    assert page.locator("img").count() == 0 and page.locator("script").count() == 1
    assert (
        r"</script><img src=x onerror=alert(1)>" in beacon.text_content()
        and r"\x1b[2J\u202e{{7*7}}" in beacon.text_content()
    )
    rows = run_copied(beacon.locator(".pull code").text_content(), tmp_path)
    assert [row["id.resp_h"] for row in rows] == [CONTROLLER] * int(beacon.get_attribute("data-records"))
    assert not (tmp_path / "owned").exists()


@pytest.fixture
def hostile_office(tmp_path):
    office = Office(days=90).ordinary_life(people=8)
    office.work(HOSTILE, "engineer")
    office.night_copying(HOSTILE, day=78)
    office.record("file", HOSTILE, [79] * 30, 3, filename=HOSTILE + ".zip")
    office.write(tmp_path / "U003")
    return tmp_path / "U003"


def test_hostile_activity_text_stays_text(visit, cli, hostile_office, tmp_path):
    assert cli("hunt", hostile_office, "--report", tmp_path / "report.html").code == 0
    page = visit(tmp_path / "report.html")
    case = page.locator(".finding").first
    page.get_by_label("User").select_option(case.get_attribute("data-user"))
    assert page.locator("img").count() == 0 and "</script>" in case.inner_text() and len(shown(page)) == 1
    assert len(run_copied(case.locator(".pull code").text_content(), tmp_path)) == int(
        case.get_attribute("data-records")
    )


def test_a_pseudonymized_report_holds_no_name(cli, small, hostile_office, tmp_path):
    small.names[CONTROLLER] = "controller.example"
    small.write(tmp_path / "zeek")
    for logs in (hostile_office, tmp_path / "zeek"):
        masked = ["hunt", logs, "--pseudonymize"]
        [finding, *_] = cli(
            *masked, "--format", "json", "--report", tmp_path / "r.html", OUTWOOD_PSEUDONYM_KEY="k"
        ).json["findings"]
        text = (tmp_path / "r.html").read_text() + cli(
            *masked, "--records", finding["id"], OUTWOOD_PSEUDONYM_KEY="k"
        ).out
        assert text.count(finding["user"] or finding["source"]) > finding["count"]
        assert not re.search(
            rf"U00\d|onerror|\.example|wetransfer|report-\d|10\.0\.0\.|203\.0\.113|{tmp_path.name}", text
        )


def test_no_findings_says_what_was_checked(visit, office, tmp_path):
    hunt(office.connections()).report(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    expect(page.locator("h1")).to_have_text("Nothing stands out")
    expect(page.locator("main")).to_contain_text(re.compile("Checked: .*port scan"))


def test_hundreds_of_findings_stay_under_5_mb_and_the_page_says_what_it_left_out(visit, tmp_path):
    network = Network()
    for n in range(200):
        network.scan(f"10.1.0.{n}", f"10.2.0.{n}", ports=900, at=n * 300)
    hunt(network.connections(), top=0).report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 5e6
    expect(visit(tmp_path / "report.html").locator("main")).to_contain_text("leaves out 50 findings (50 high)")


def test_every_kind_is_drawn(visit, office, tmp_path):
    a, b, c, d, e = office.workstations[:5]
    office.sweep(a, "10.0.9", 22)
    office.connect(office.every(60), b, CONTROLLER, 6667, state="S0")
    office.connect(HOUR, c, "203.0.113.1", 53, proto="udp", state="S0", sent=4e7, duration=20)
    office.connect(HOUR, d, "203.0.113.2", 4444, duration=9 * HOUR)
    office.connect(HOUR, e, "203.0.113.3", 4445, sent=2e6)
    office.connect(HOUR, a, b, 3389, sent=2e6)
    hunt(office.connections()).report(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert len(set(shown(page))) == 6 and page.locator(".finding:not(:has(svg))").count() == 0


def test_the_evaluations_report(visit, cli, small, tmp_path):
    small.connections().with_columns(label=pl.col("id.orig_h") == "10.0.0.6").write_csv(tmp_path / "conn.csv")
    options = ["--sweep", "--detector", "eif:trees=10", "--fit-on", "benign", "--report", tmp_path / "report.html"]
    assert cli("evaluate", tmp_path / "conn.csv", *options).code == 0
    page = visit(tmp_path / "report.html")
    expect(page.locator("#contest")).to_contain_text(re.compile(r"inner.*F1 of.*trees=10, sample=256 for", re.DOTALL))
    captions = set(page.locator("figcaption").all_inner_texts())
    assert captions >= {
        "ROC curves",
        "F1 against extension level",
        "Information gain",
        "Training against test accuracy",
        "Sinusoid, extended forest",
    }
