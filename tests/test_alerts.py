"""Filters and alerts, against receivers on loopback."""

import email
import email.policy
import json
import socket
import socketserver
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from msgspec.structs import replace

from outwood import InputError, Settings, hunt
from outwood.engines.job import Job
from outwood.engines.live.watching import Watch
from outwood.findings.record import Severity
from outwood.outputs.alerts import alert_of, receivers_at
from outwood.outputs.stream import FindingStream
from outwood.ranking.filters import Filters

pytestmark = pytest.mark.slow
SECRET = "s3cret-token"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        up = self.server.refusals <= 0
        self.server.refusals -= 1
        self.server.got += [message] * up
        self.send_response(200 if up else 503)
        self.end_headers()

    def log_message(self, *_):
        pass


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                letter = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.got.append(email.message_from_bytes(letter, policy=email.policy.default))
            self.wfile.write(b"250 fine\r\n")


@pytest.fixture
def serve():
    servers = []

    def start(handler=Hook, refusals=0):
        servers.append(server := socketserver.TCPServer(("127.0.0.1", 0), handler))
        server.got, server.refusals, server.place = [], refusals, f"127.0.0.1:{server.server_address[1]}"
        server.url = f"json://{server.place}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def watch(small, tmp_path):
    small.write(tmp_path / "logs")

    def run(*urls, emitted=lambda _: None, **filters):
        told, stream = [], FindingStream(tmp_path / "found", "jsonl")
        job, logs = Job([], Settings(), filters=Filters(**filters)), str(tmp_path / "logs")
        Watch(logs, job, 86_400, 0, tmp_path / "state", stream, told.append, emitted, receivers_at(urls)).run(
            threading.Event(), once=True
        )
        return "\n".join(told)

    return run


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
    def crash(findings):
        raise SystemError

    with pytest.raises(SystemError):
        watch(serve(refusals=100).url, emitted=crash)
    assert "Keeping 2 alerts" in watch()
    watch((mended := serve()).url)
    assert len(mended.got) == 2


def test_a_watch_sends_only_what_is_severe_enough(watch, serve, tmp_path):
    told = watch((hook := serve()).url, min_severity=Severity.CRITICAL)
    assert not hook.got and not (tmp_path / "found").exists() and "critical left out 2 findings" in told


def test_an_attackers_text_stays_text_in_chat_mail_and_syslog(small, serve):
    words = "<!channel> @everyone <a href=x>[pay](https://evil.example/a) `x` \x1b[2J\r\nBcc: a@evil.example"
    alert = alert_of(replace(hunt(small.connections()).findings[0], title=words, user=words))
    hook, mail = serve(), serve(Mailbox)
    with socket.socket(type=socket.SOCK_DGRAM) as syslog:
        syslog.bind(("127.0.0.1", 0))
        syslog.settimeout(20)
        urls = hook.url, f"mailto://{mail.place}?from=a@example.org&to=b@example.org"
        assert all(each.send(alert) for each in receivers_at([*urls, f"rsyslog://127.0.0.1:{syslog.getsockname()[1]}"]))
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
