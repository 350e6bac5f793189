"""A finding as a short message, and the chats, mailboxes and webhooks that it is sent to."""

import hashlib
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass

from outwood import units
from outwood.errors import InputError
from outwood.findings.record import Finding, Severity
from outwood.outputs.text import kind_label, parties, printable

LONGEST_LINE, MOST_REASONS = 250, 3
# Chats and mail programs make links, mentions and markup of these. Their full-width forms read alike, and do nothing.
INERT = {ord(char): ord(char) + 0xFEE0 for char in "<>[]`*~|&@\\"}
# A chat fetches a preview of whatever looks like a link, which would tell an attacker that they were seen.
LINKING = re.compile(r"\.(?=[^\W\d_]{2})|:(?=//)")
TYPES = {Severity.LOW: "info", Severity.MEDIUM: "warning", Severity.HIGH: "failure", Severity.CRITICAL: "failure"}


@dataclass(frozen=True)
class Alert:
    id: str
    type: str
    """Apprise's word for how grave it is."""
    title: str
    body: str


def alert_of(finding: Finding) -> Alert:
    title = f"Outwood: {finding.severity}, {kind_label(finding.kind)}, {parties(finding, 'to')}"
    lines = [
        finding.title,
        *(f"- {reason.text}" for reason in finding.reasons[:MOST_REASONS]),
        finding.next_steps,
        f"{finding.first_seen} to {finding.last_seen}, {units.counted(finding.count, 'record')}, id {finding.id}",
    ]
    return Alert(finding.id, TYPES[finding.severity], _inert(title), "\n".join(map(_inert, filter(None, lines))))


def _inert(text: str) -> str:
    return LINKING.sub(r"[\g<0>]", printable(text)[:LONGEST_LINE].translate(INERT))


class Receiver:
    """Its URL holds secrets, so it is called by its place among the receivers, and saved under a hash."""

    def __init__(self, url: str, place: int) -> None:
        import apprise

        # Apprise's log quotes URLs.
        logging.getLogger("apprise").disabled = True
        # No picture is linked and no redirect followed, since those lead to hosts that the user did not name.
        asset = apprise.AppriseAsset(
            app_id="Outwood", app_desc="Outwood", image_url_mask="", image_url_logo="", http_redirects=False,
            interpret_emojis=False, async_mode=False,
        )  # fmt: skip
        if (service := apprise.Apprise.instantiate(url, asset)) is None:
            raise InputError(
                f"Notify URL {place} is not one that Apprise can use; expected one such as jsons://HOST/PATH or"
                " mailtos://USER:PASSWORD@HOST. It is not shown, since it may hold a secret."
            )
        self.name = f"receiver {place} ({service.service_name})"
        self.key = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:8]
        self._apprise = apprise.Apprise(service, asset)

    def send(self, alert: Alert) -> bool:
        return bool(self._apprise.notify(alert.body, alert.title, alert.type, body_format="text"))


def receivers_at(urls: Iterable[str]) -> list[Receiver]:
    return [Receiver(url, place) for place, url in enumerate(dict.fromkeys(map(str.strip, urls)), 1)]
