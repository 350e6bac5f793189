"""Filters and alerts, against receivers on loopback."""

import email
import email.policy
import json
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import pytest
from msgspec.structs import replace
from small_network import Network
from watches import findings_in, run_watch

from outwood import InputError, Settings, hunt
from outwood.analysis.ranking.filters import Filters
from outwood.common.units import DAY, HOUR
from outwood.engines.job import Job
from outwood.findings.record import Severity, Step
from outwood.outputs.alerts import Alert, StoryNews, alert_of, receivers_at
from outwood.outputs.delivery import Status

pytestmark = pytest.mark.slow
SECRET = "s3cret-token"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = 503 if self.server.refusals > 0 else self.server.answer(message)
        self.server.refusals -= 1
        self.server.tried.append(message)
        self.server.got += [message] * (status == 200)
        self.server.answering.wait(self.server.delay)
        with suppress(OSError):
            self.send_response(status)
            self.end_headers()

    def log_message(self, *_):
        pass


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            status = self.server.answer(line.decode())
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                letter = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.got.append(email.message_from_bytes(letter, policy=email.policy.default))
                self.server.answering.wait(self.server.delay)
            with suppress(OSError):
                self.wfile.write(b"%d so\r\n" % (250 if status == 200 else status))


@pytest.fixture
def serve():
    servers = []

    def start(handler=Hook, refusals=0, answer=lambda _: 200, delay=0, port=0):
        servers.append(server := socketserver.ThreadingTCPServer(("127.0.0.1", port), handler))
        server.answer, server.delay, server.answering, server.tried = answer, delay, threading.Event(), []
        server.got, server.refusals, server.place = [], refusals, f"127.0.0.1:{server.server_address[1]}"
        mail = f"mailto://{server.place}?from=a@example.org&to=b@example.org"
        server.url = f"json://{server.place}/{SECRET}" if handler is Hook else mail
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.answering.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def watch(small, tmp_path):
    small.write(tmp_path / "logs")

    def run(*urls, min_severity=Severity.LOW, **options):
        job = Job([], Settings(), filters=Filters(min_severity))
        files = (tmp_path / name for name in ("logs", "found", "state"))
        return run_watch(*files, job, receivers=receivers_at(urls), **options)

    return run


def first_alert(finding):
    parts = {"hosts": finding.sources, "users": [], "steps": [Step(finding.id, finding.kind)], "added": [finding]}
    grade = {"severity": finding.severity, "previous_severity": None}
    return alert_of(StoryNews(id=finding.id, update=0, merged=[], **grade, **parts))


def test_a_story_keeps_its_id_across_restarts_and_is_sent_again_only_for_what_matters(serve, tmp_path):
    hook, logs, host = serve(), tmp_path / "logs", "10.0.0.5"

    def after(number, network):
        """Each is a new run of the watch."""
        before = len(hook.got)
        network.write(logs / str(number))
        receivers = receivers_at([f"{hook.url}?:team=blue"])
        run_watch(logs, tmp_path / "found", tmp_path / "state", receivers=receivers)
        return hook.got[before:]

    days = [Network(seed=number) for number in range(4)]
    days[0].beacon(host)
    days[0].upload(host)
    [first] = after(0, days[0])
    assert (first["update"], first["hosts"], first["team"], first["previous_severity"]) == (0, [host], "blue", None)
    assert sorted(each["kind"] for each in first["added"]) == ["beacon", "large-upload"]
    assert first["added"][0] in findings_in(tmp_path / "found") and "beacon, then large upload" in first["title"]

    days[1].connect(18 * HOUR, host, "10.0.1.77", 3389, sent=9e4, received=2e6, duration=600)
    for desk in range(10, 24):
        days[1].connect(18 * HOUR + desk, f"10.0.1.{desk}", "10.0.0.10", 443)
    assert after(1, days[1]) == []
    [lesser] = findings_in(tmp_path / "found")[2:]
    assert (lesser["kind"], lesser["severity"], lesser["story"]) == ("remote-service", "low", host)

    # Days later, the story's earlier steps have left the window.
    days[2].connect(2.5 * DAY, "10.0.1.10", "10.0.0.10", 443)
    assert after(2, days[2]) == []
    for source in (host, "10.0.0.6"):
        days[3].scan(source, f"{source}1", ports=200, at=3 * DAY)
    other, update = sorted(after(3, days[3]), key=lambda each: each["update"])
    assert (update["id"], update["update"], other["update"]) == (first["id"], 1, 0) and other["id"] != first["id"]
    assert [each["kind"] for each in update["added"]] == ["port-scan"] and len(update["steps"]) == 4
    assert f"Update 1 of story {first['id']}" in update["message"] and "scanned" in update["message"]
    assert "uploaded" not in update["message"]


def test_a_receiver_that_is_down_gets_its_alerts_after_a_restart_and_delays_no_other(watch, serve, tmp_path):
    up, down = serve(), serve(refusals=100)
    told = watch(up.url, down.url)
    assert (len(up.got), down.got) == (2, []) and "2 alerts could not be sent yet" in told
    assert SECRET not in told and SECRET.encode() not in (tmp_path / "state").read_bytes()
    down.refusals = 0
    for _ in range(2):
        watch(up.url, down.url)
        assert down.got == up.got and len(up.got) == 2


def test_alerts_outlive_a_crash_a_run_with_no_receiver_and_a_change_of_url(watch, serve):
    def crash(findings, ranking):
        raise SystemError

    with pytest.raises(SystemError):
        watch(serve(refusals=100).url, emitted=crash)
    assert "Keeping 2 alerts" in watch()
    watch((mended := serve()).url)
    assert len(mended.got) == 2


def test_a_slow_receiver_gets_each_alert_once(watch, serve):
    slow, mute, mute_mail = serve(delay=4.5), serve(delay=60), serve(Mailbox, delay=60)
    threading.Timer(6, slow.answering.set).start()
    urls = slow.url, f"{mute.url}?rto=0.3", f"{mute_mail.url}&cto=0.3"
    told = watch(*urls) + watch(*urls)
    assert [len(each.got) for each in (slow, mute, mute_mail)] == [2, 2, 2]
    assert "receiver 1" not in told and told.count("not answered") == 4 and "could not be sent" not in told


def test_a_rejected_alert_is_reported_once_and_no_failing_alert_blocks_another(watch, serve):
    statuses = [400, 401, 404, 413, 500]
    hooks = [
        serve(answer=lambda sent, status=status: status if "scan" in sent["title"] else 200) for status in statuses
    ]
    other_way = serve(answer=lambda sent: 200 if "scan" in sent["title"] else 500)
    urls = [each.url for each in (*hooks, other_way)]
    told = watch(*urls) + watch(*urls)
    assert [len(each.got) for each in (*hooks, other_way)] == [1] * 6
    assert [len(each.tried) for each in hooks[:4]] == [2] * 4 and len(hooks[4].tried) > 2
    assert [told.count(f"rejected (HTTP {status})") for status in statuses] == [1, 1, 1, 1, 0]


def test_an_alert_that_never_left_is_kept(serve):
    alert, receipts = Alert("0123456789ab", "info", "Outwood: low", "A beacon"), set()
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as no_handshake:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        urls = f"json://127.0.0.1:{port}", f"jsons://127.0.0.1:{no_handshake.getsockname()[1]}?cto=0.2&rto=0.2"
        receivers = receivers_at([*urls, f"mailto://127.0.0.1:{port}?from=a@example.org&to=b@example.org"])
        assert [each.send(alert, receipts).status for each in receivers] == [Status.UNREACHED] * 3
    hook = serve(port=port)
    assert receivers[0].send(alert, receipts).status is Status.DELIVERED and len(hook.got) == 1


def test_one_address_of_a_url_that_fails_repeats_nothing_to_the_others(serve):
    refusing = {"<c@": 451, "<d@": 550}
    mail = serve(Mailbox, answer=lambda line: next((code for name, code in refusing.items() if name in line), 200))
    [receiver], receipts = receivers_at([f"{mail.url},c@example.org,d@example.org"]), set()
    alert = Alert("0123456789ab", "info", "Outwood: low", "A beacon")
    assert receiver.send(alert, receipts) == (Status.FAILED, "SMTP 451")
    del refusing["<c@"]
    assert receiver.send(alert, receipts) == (Status.REJECTED, "SMTP 550")
    assert sorted(letter["To"] for letter in mail.got) == ["b@example.org", "c@example.org"]


def test_an_alert_is_cut_to_its_services_limit(small, serve):
    finding, chat = hunt(small.connections()).findings[0], serve()
    alert = first_alert(finding)
    # Apprise gives Mattermost 4,000 characters.
    [receiver] = receivers_at([f"mmost://{chat.place}/{SECRET}"])
    receiver.send(Alert(alert.id, alert.type, alert.title, alert.body + " more" * 1000), set())
    [posted] = chat.got
    assert 3900 < len(posted["text"]) <= 4000 and finding.id in posted["text"]


@pytest.mark.parametrize(("ending", "delay"), [("kill", 60), ("terminate", 0.5)])
def test_a_watch_that_is_ended_while_it_sends_repeats_and_loses_nothing(small, serve, cli, tmp_path, ending, delay):
    small.write(tmp_path / "logs")
    quick, slow = serve(), serve(delay=delay)
    words = ["watch", tmp_path / "logs", "-o", tmp_path / "found", "--notify", quick.url, "--notify", slow.url]
    with subprocess.Popen([sys.executable, "-m", "outwood", *words]) as process:
        while process.poll() is None and not (len(quick.got) == 2 and slow.got and (tmp_path / "found").exists()):
            time.sleep(0.05)
        time.sleep(0.2)
        getattr(process, ending)()
    slow.answering.set()
    assert cli(*words, "--once").code == 0
    assert quick.got == slow.got and len(slow.got) == 2
    for name in ("found", "found.state"):
        (tmp_path / name).unlink()
    assert cli(*words, "--once").code == 0 and len(quick.got) == 4


def test_a_watch_sends_only_what_is_severe_enough(watch, serve, tmp_path):
    told = watch((hook := serve()).url, min_severity=Severity.CRITICAL)
    assert not hook.got and not (tmp_path / "found").exists() and "critical left out 2 findings" in told


def test_an_attackers_text_stays_text_in_chat_mail_and_syslog(small, serve):
    words = "<!channel> @everyone <a href=x>[pay](https://evil.example/a) `x` \x1b[2J\r\nBcc: a@evil.example"
    alert = first_alert(replace(hunt(small.connections()).findings[0], title=words, user=words))
    hook, mail = serve(), serve(Mailbox)
    with socket.socket(type=socket.SOCK_DGRAM) as syslog:
        syslog.bind(("127.0.0.1", 0))
        syslog.settimeout(20)
        receivers = receivers_at([hook.url, mail.url, f"rsyslog://127.0.0.1:{syslog.getsockname()[1]}"])
        assert all(each.send(alert, set()).status is Status.DELIVERED for each in receivers)
        logged = syslog.recv(9000).decode()
    [posted], [letter] = hook.got, mail.got
    assert letter["Bcc"] is None
    for text in (posted["title"], posted["message"], letter["Subject"], letter.get_body().get_content(), logged):
        assert "everyone" in text and "evil[.]example" in text
        assert not [each for each in ("<!", "@", "<a", "[pay]", "://", "`", "\x1b", "\nBcc") if each in text]


def test_a_bad_url_is_refused_without_being_shown(caplog):
    with pytest.raises(InputError, match="Notify URL 1") as refusal:
        receivers_at([f"nonsense://{SECRET}"])
    assert SECRET not in str(refusal.value) + caplog.text


@pytest.mark.slow
def test_the_command_alerts_receivers_from_its_options_and_its_settings(small, serve, cli, tmp_path):
    small.write(tmp_path / "logs")
    named, settled = serve(refusals=1), serve()
    (tmp_path / "settings.toml").write_text(f'notify = "{settled.url}"')
    result = cli("watch", tmp_path / "logs", "--once", "--notify", named.url, "--config", tmp_path / "settings.toml")
    assert result.code == 0 and len(named.got) == len(settled.got) == 2 and SECRET not in result.out + result.err


def test_a_hunt_counts_what_a_filter_left_out(small):
    small.weather()
    everything = hunt(small.connections(), top=0).findings
    serious = [each for each in everything if each.severity.level >= Severity.HIGH.level]
    result = hunt(small.connections(), min_severity="high")
    assert result.findings == serious and result.summary.findings == len(serious) > 0
    assert f"--min-severity high left out {len(everything) - len(serious)} finding" in result.summary.warnings[-1]
    with pytest.raises(InputError, match="needs a past"):
        hunt(small.connections(), new=True)
