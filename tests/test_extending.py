"""Plug-ins, starting from the manual's own example."""

import json
import pickle
import re
import subprocess
import sys
import tomllib

import polars as pl
import pytest
from conftest import ROOT, text_of

from outwood import InputError, Settings, hunt, learn
from outwood.analysis.catalogue import check_detection, load_catalogue
from outwood.demo.office import Office
from outwood.demo.traffic import write_zeek_log
from outwood.settings import load_settings

pytestmark = pytest.mark.slow
PAGE = (ROOT / "docs/extending.md").read_text()
EXAMPLE, SETTINGS = (re.search(rf"```{language}\n(.*?)```", PAGE, re.S)[1] for language in ("python", "toml"))
KIND, PROBER, SERVER = "secret-probing", "10.0.1.66", "10.0.0.80"


def write_requests(folder, probed=(SERVER,)):
    visits = [(f"10.0.1.{n % 12 + 10}", SERVER, f"/page/{n % 7}") for n in range(240)]
    probes = [(PROBER, server, f"/app{n}/.env") for server in probed for n in range(40)]
    rows = [
        {"ts": 1741600000.0 + 7 * n, "uid": f"C{n}", "id.orig_h": source, "id.orig_p": 40000 + n, "id.resp_h": server,
         "id.resp_p": 80, "method": "GET", "host": "wiki.example", "uri": uri, "user_agent": f"agent of {source}"}
        for n, (source, server, uri) in enumerate(visits + probes)
    ]  # fmt: skip
    folder.mkdir(exist_ok=True)
    write_zeek_log(pl.DataFrame(rows), "http", folder / "http.log")
    return folder


@pytest.fixture
def logs(tmp_path):
    return write_requests(tmp_path / "logs")


@pytest.fixture
def config(tmp_path):
    (tmp_path / "probing.py").write_text(EXAMPLE)
    (tmp_path / "settings.toml").write_text(SETTINGS)
    return tmp_path / "settings.toml"


def test_the_example_has_findings_records_scores_and_a_report(logs, config, tmp_path):
    result = hunt(logs, config=config)
    [found] = result.findings
    assert (found.kind, found.severity, found.source, found.destination) == (KIND, "high", PROBER, SERVER)
    assert found.title == f"{PROBER} asked {SERVER} for secret files over 4.5 min."
    assert found.reasons[0].text == "40 requests for secret files" and found.attack[0].technique == "T1595"
    assert result.summary.records == 280 and "server's own log" in found.next_steps
    records = result.records(found)
    assert len(records) == 40 and records["uri"].str.ends_with(".env").all()
    assert found.evidence and set(found.evidence) <= set(records["uid"])
    scores = result.scores()
    assert len(scores) == 280 and set(scores.filter(pl.col("score") >= 0.2)["uid"]) == set(records["uid"])
    result.report(tmp_path / "report.html")
    page = text_of(tmp_path / "report.html")
    assert found.title in page and "/.env" in page and "whether any of these requests succeeded" in page


def test_it_runs_beside_outwoods_own_and_in_shards(small, logs, config):
    small.write(logs)
    own, result = hunt(logs).findings, hunt(logs, config=config)
    assert {f.id for f in own} == {f.id for f in result.findings if f.kind != KIND}
    assert [len(result.records(f)) for f in result.findings if f.kind == KIND] == [40]
    assert set(result.scores()["uid"]) == set(small.connections()["uid"])
    assert hunt(logs, config=config, partitions=3).findings == result.findings


def test_it_has_history_from_a_baseline(logs, config, tmp_path):
    learn(write_requests(tmp_path / "quiet", probed=()), tmp_path / "before", config=config)
    learn(logs, tmp_path / "during", config=config)
    histories = [hunt(logs, config=config, baseline=tmp_path / n).findings[0].history for n in ("before", "during")]
    assert histories == ["new", "recurring"]


def test_a_baseline_from_before_the_plug_in_still_serves(small, logs, config, tmp_path):
    small.write(logs)
    learn(logs, tmp_path / "normal")
    result = hunt(logs, config=config, baseline=tmp_path / "normal")
    assert KIND in {f.kind for f in result.findings} and any("baseline" in w for w in result.summary.warnings)


def test_the_allow_command_hides_it_and_not_its_neighbour(cli, logs, config):
    [found] = cli("hunt", logs, "--config", config, "--format", "json").json["findings"]
    assert cli("allow", found["id"], "--why", "Our own scanner").code == 0
    result = hunt(write_requests(logs, probed=(SERVER, "10.0.0.81")), config=config)
    assert [f.destination for f in result.findings] == ["10.0.0.81"] and result.summary.allowed == 1


def test_its_repeats_fold(logs, config):
    [found] = hunt(write_requests(logs, probed=[f"10.0.0.{n}" for n in range(80, 84)]), config=config).findings
    assert (found.destination_count, found.count) == (4, 160)


BY_USER = """
import polars as pl
from outwood.extend import *

ASKED = Feature("asked", how_many(pl.col("uri").str.ends_with(".env")), usual=0, large=20, phrase="{value} asked")
ACCOUNTS = View(
    "accounts", KEY, (ASKED,), events=WEB,
    derive=lambda rows: rows.with_columns(user="ann" + pl.col("source").cast(pl.String).str.tail(2)),
)
D = Detection("greedy", ACCOUNTS, evidence=[ASKED], title=TITLE)
"""


@pytest.mark.parametrize(
    "key", [("user",), ("user", "destination"), ("source", "user"), ("destination",), ("source", "user_agent")]
)
def test_any_key_gets_the_whole_treatment(logs, config, tmp_path, key):
    title = " ".join(f"{{{name}}}" for name in ("who", *key))
    (tmp_path / "probing.py").write_text(f"KEY, TITLE = {key}, {title!r}" + BY_USER)
    learn(logs, tmp_path / "normal", config=config)
    result = hunt(logs, config=config, baseline=tmp_path / "normal", partitions=2)
    [found] = result.findings
    assert found.history == "recurring" and len(result.records(found)) == found.count >= 40
    assert found.user == (None if key == ("destination",) else "ann66")
    assert (result.scores()["score"] >= 0.2).sum() == found.count

    masked = hunt(logs, config=config, pseudonymize="key")
    masked.report(tmp_path / "report.html")
    [hidden] = masked.findings
    told = json.dumps(hidden.to_dict()) + masked.records(hidden).write_csv() + (tmp_path / "report.html").read_text()
    assert [name for name in ("ann66", PROBER, SERVER, "wiki.example") if name in told] == []

    rule = {"why": "test", "kind": "greedy", **({"user": "ANN66"} if "user" in key else {"destination": SERVER})}
    assert hunt(logs, config={"plugins": [str(tmp_path / "probing.py")], "allow": [rule]}).findings == []


def test_a_view_of_connections_adds_up_their_amounts(small, config, tmp_path):
    (tmp_path / "probing.py").write_text("""
import polars as pl
from outwood.extend import *

SENT = Feature("total", pl.col("orig_bytes").sum(), usual=100, large=20_000, phrase="{value} sent")
TLS_USE = View("tls-use", ("source", "port"), (SENT,), events=FLOW, where=pl.col("service") == "ssl")
D = Detection("talkative", TLS_USE, evidence=[SENT], impact=0.65, title="{who} talked on {where}.")
""")
    rows = small.connections()
    result, tls = hunt(rows, config=config), rows.filter(service="ssl")
    [found] = [f for f in result.findings if f.kind == "talkative"]
    assert (found.title, found.reasons[0].value) == ("10.0.0.5 talked on 443/tcp.", tls["orig_bytes"].sum())
    assert set(result.records(found)["uid"]) == set(tls["uid"]) and len(result.scores()) == len(rows)
    assert found.bytes >= tls["orig_bytes"].sum() + tls["resp_bytes"].sum()
    result.report(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import polars as pl", "import no_such_module", "failed to load: ModuleNotFoundError"),
        ("import polars as pl", "raise SystemExit(1)", "failed to load"),
        ("import polars as pl", "def (", "failed to load: SyntaxError"),
        ("SECRET_PROBING = Detection(", "_ = (lambda *a, **k: 0)(", "declares no Detection"),
        (f'"{KIND}"', '"beacon"', "already a kind of finding named 'beacon'"),
        ('View("requests"', 'View("lookups"', "already a view named 'lookups'"),
        ('"T1595"', '"T9999"', "'T9999', which is no ATT&CK technique"),
        ('"T1595"', '"TA9999 T1595"', "no ATT&CK technique"),
        ('pl.col("uri")', 'pl.col("url")', "view requests is not valid.*url.*Its events have .*uri"),
        ('("source", "destination")', '("client", "destination")', "view requests is not valid.*client"),
        ("    title=", '    impact=pl.col("nothing"),\n    title=', "reads 'nothing'"),
        ("{span}", "{spam}", "reads 'spam'"),
    ],
)
def test_a_faulty_plug_in_is_refused_before_any_log_is_read(config, tmp_path, old, new, message):
    assert old in EXAMPLE
    (tmp_path / "probing.py").write_text(EXAMPLE.replace(old, new))
    with pytest.raises(InputError, match=f"probing.py.*{message}"):
        hunt(tmp_path / "no logs", config=config)


def test_outwoods_own_detections_pass_the_checks_on_a_plug_in():
    for detection in load_catalogue(Settings()).detections:
        check_detection(detection)


def test_a_missing_plug_in_is_exit_2_and_a_sentence(cli, logs, config, tmp_path):
    (tmp_path / "probing.py").unlink()
    result = cli("hunt", logs, "--config", config)
    assert result.code == 2 and "probing.py failed to load" in result.err and "Traceback" not in result.err


def test_a_package_is_loaded_by_name_or_by_its_entry_point(logs, tmp_path, monkeypatch):
    site = tmp_path / "site"
    (info := site / "ours-1.dist-info").mkdir(parents=True)
    (site / "our_detections.py").write_text(EXAMPLE)
    monkeypatch.syspath_prepend(site)
    named = {"plugins": ["our_detections"]}
    assert [f.kind for f in hunt(logs, config=named).findings] == [KIND]
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: ours\nVersion: 1\n")
    [(group, points)] = tomllib.loads(re.findall(r"```toml\n(.*?)```", PAGE, re.S)[1])["project"][
        "entry-points"
    ].items()
    (info / "entry_points.txt").write_text(f"[{group}]\nprobing = {points['probing']}\n")
    assert [[f.kind for f in hunt(logs, config=each).findings] for each in (None, named)] == [[KIND], [KIND]]


def test_code_among_the_logs_is_never_run(logs, config, monkeypatch):
    for name in ("probing.py", "plugins.py"):
        (logs / name).write_text("raise SystemExit")
    (logs / "settings.toml").write_text(SETTINGS)
    monkeypatch.chdir(logs)
    assert [f.kind for f in hunt(".", config=config).findings] == [KIND]


def test_a_files_code_travels_as_spark_sends_it(config, tmp_path):
    cloudpickle = pytest.importorskip("pyspark.cloudpickle")
    (tmp_path / "probing.py").write_text(
        EXAMPLE.replace("events=WEB", "events=WEB, derive=marked").replace(
            "FOR_A_SECRET =", "def marked(rows):\n    return rows.with_columns(mark=7)\nFOR_A_SECRET ="
        )
    )
    [view] = [each.view for each in load_catalogue(load_settings(config)).detections if each.name == KIND]
    sent = cloudpickle.dumps(view, pickle.HIGHEST_PROTOCOL)
    (tmp_path / "probing.py").unlink()
    executor = "import pickle, sys; v = pickle.load(sys.stdin.buffer); assert 'mark' in v.derive(v.events.empty())"
    subprocess.run([sys.executable, "-c", executor], input=sent, check=True)


def test_the_example_over_peoples_days(tmp_path):
    (tmp_path / "nights.py").write_text(re.findall(r"```python\n(.*?)```", PAGE, re.S)[2])
    office = Office(days=50).ordinary_life(people=6)
    office.mail("U001", [45] * 40, 2, "colleague@company.example")
    office.write(tmp_path / "logs")
    config = {"plugins": [str(tmp_path / "nights.py")]}
    learn(tmp_path / "logs", tmp_path / "normal", config=config, until="2025-02-15")
    result = hunt(tmp_path / "logs", config=config, baseline=tmp_path / "normal")
    [finding] = [each for each in result.findings if each.kind == "night-mail"]
    assert (finding.title, finding.severity) == ("u001 sent much mail at night.", "high")
    assert len(result.records(finding)) == finding.count >= 40
    assert not result.scores().select("user", "day").is_duplicated().any()
    result.report(tmp_path / "report.html")
    assert finding.title in text_of(tmp_path / "report.html")
