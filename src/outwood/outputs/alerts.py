"""A story, or what it has gained, as a short message, and the chats, mailboxes and webhooks that it goes to."""

import hashlib
import json
import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from outwood.analysis.stories.titles import course
from outwood.common import units
from outwood.errors import InputError
from outwood.findings.record import Finding, Record, Severity, Step
from outwood.outputs.delivery import Attempt, Outcome, Status, watching
from outwood.outputs.receipts import Receipts
from outwood.outputs.text import kind_label, parties, printable

LONGEST_LINE, MOST_REASONS, MOST_NAMED, MOST_ADDED = 250, 3, 3, 5
# Receivers limit a request's size. The story's `steps` name the rest.
MOST_IN_FULL = 20
# Apprise would wait for 4, which a webhook that does some work of its own may exceed.
ANSWER_SECONDS = 30
# Chats and mail programs make links, mentions and markup of these. Their full-width forms read alike, and do nothing.
INERT = {ord(char): ord(char) + 0xFEE0 for char in "<>[]`*~|&@\\"}
# A chat fetches a preview of whatever looks like a link, which would tell an attacker that they were seen.
LINKING = re.compile(r"\.(?=[^\W\d_]{2})|:(?=//)")
TYPES = {Severity.LOW: "info", Severity.MEDIUM: "warning", Severity.HIGH: "failure", Severity.CRITICAL: "failure"}


class StoryNews(Record, frozen=True, kw_only=True):
    """The fields that a webhook gets."""

    id: str
    update: int
    """0 in a story's first alert."""
    severity: Severity
    previous_severity: Severity | None
    hosts: list[str]
    users: list[str]
    steps: list[Step]
    merged: list[str]
    """The ids of stories that are part of this one from now on."""
    added: list[Finding]
    """The most serious first."""


@dataclass(frozen=True)
class Alert:
    id: str
    type: str
    """Apprise's word for how grave it is."""
    title: str
    body: str
    fields: str = "{}"
    """The `StoryNews`, as JSON."""


def alert_of(news: StoryNews) -> Alert:
    chief, *others = news.added
    if len(news.steps) == 1:
        subject = f"{kind_label(chief.kind)}, {parties(chief, 'to')}"
    else:
        who = units.first_few(news.hosts + news.users, MOST_NAMED, len(news.hosts + news.users)) or "several hosts"
        subject = f"{who}: {course(dict.fromkeys(each.kind for each in news.steps))}"
    title = f"Outwood: {news.severity}, {f'update {news.update}, ' * bool(news.update)}{subject}"
    rise = f" It was {news.previous_severity}." * (news.previous_severity not in (None, news.severity))
    joined = f" It takes in {units.listed(news.merged)}." if news.merged else ""
    # A service's limit cuts off the end, so what matters least comes last.
    lines = [
        f"Update {news.update} of story {news.id}.{rise}{joined} Added:" * bool(news.update),
        f"Story {news.id}:" * bool(others and not news.update),
        *(line for each in news.added[:MOST_ADDED] for line in (each.title, _facts(each))),
        f"And {units.counted(len(news.added) - MOST_ADDED, 'more finding')}." * (len(news.added) > MOST_ADDED),
        *(f"- {reason.text}" for reason in chief.reasons[:MOST_REASONS] if not others),
        chief.next_steps,
    ]
    body = "\n".join(map(_inert, filter(None, lines)))
    fields = json.dumps(structs.replace(news, added=news.added[:MOST_IN_FULL]).to_dict())
    return Alert(news.id, TYPES[news.severity], _inert(title), body, fields)


def _facts(finding: Finding) -> str:
    when = f"{finding.first_seen} to {finding.last_seen}"
    return f"id {finding.id}, {units.counted(finding.count, 'record')}, {when}"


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
        if "rto=" not in url:
            service.socket_read_timeout = max(service.socket_read_timeout, ANSWER_SECONDS)
        # By default Apprise sends the whole text, and leaves the service to refuse it.
        self._splits = service.overflow_mode == apprise.OverflowMode.SPLIT
        if not self._splits:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        self._service: Any = service
        # What the URL itself adds to a webhook's JSON.
        self._extras: Any = getattr(service, "payload_extras", {}) if service.secure_protocol == "jsons" else None

    def send(self, alert: Alert, receipts: Receipts) -> Outcome:
        """`receipts` holds what has been sent, so that no address of the URL gets an alert twice."""

        def receipt(address: object = None) -> str:
            return hashlib.sha256(ascii((self.key, alert, address)).encode()).hexdigest()[:24]

        def sent() -> None:
            # The watch may be killed while it waits for the answer.
            if len(service) == 1 and not self._splits:
                receipts.add(receipt())

        if receipt() in receipts:
            return Outcome(Status.DELIVERED)
        service, attempt = self._service, Attempt(["Outwood", alert.id], sent)
        if self._extras is not None:
            service.payload_extras = json.loads(alert.fields) | self._extras
        if not self._splits:
            # A service asks these for each address. Apprise's own forget all once a call is over.
            service.is_delivered = lambda key, per_message=False: receipt(key) in receipts
            service.mark_delivered = lambda key, per_message=False: receipts.add(receipt(key))
        outcome = None
        with watching(attempt), suppress(Exception):
            if service.notify(body=alert.body, title=alert.title, notify_type=alert.type, body_format="text"):
                outcome = Outcome(Status.DELIVERED)
        outcome = outcome or attempt.failure()
        (receipts.add if outcome.status <= Status.UNANSWERED else receipts.discard)(receipt())
        return outcome


def receivers_at(urls: Iterable[str]) -> list[Receiver]:
    return [Receiver(url, place) for place, url in enumerate(dict.fromkeys(map(str.strip, urls)), 1)]
