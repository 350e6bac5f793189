"""Alerts that wait for their receivers. Each receiver has its own queue and thread, so one that is down stalls none."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from outwood import units
from outwood.outputs.alerts import Alert, Receiver

Queues = dict[str, list[Alert]]

POLL_SECONDS = 0.1
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1, 30
# How long a watch that was told to stop goes on sending.
PARTING_SECONDS, PARTING_TRIES = 5, 2


class Outbox:
    def __init__(self, receivers: Sequence[Receiver], tell: Callable[[str], None]) -> None:
        self.receivers, self.tell = receivers, tell
        self._queues: Queues = {each.key: [] for each in receivers}
        self._closing = threading.Event()

    def saved(self) -> Queues:
        return {key: list(queue) for key, queue in self._queues.items()}

    @property
    def waiting(self) -> int:
        return sum(len(self._queues[each.key]) for each in self.receivers)

    def restore(self, saved: Queues) -> None:
        """A URL that was corrected, or given a new token, takes over the alerts of the one that is gone."""
        gone = {key: queue for key, queue in saved.items() if queue and key not in self._queues}
        orphans = list(dict.fromkeys(alert for queue in gone.values() for alert in queue))
        has_heir = any(key not in saved for key in self._queues)
        self._queues = {key: list(saved.get(key, orphans)) for key in self._queues}
        if orphans and not has_heir:
            self._queues |= gone
            self.tell(
                f"warning: Keeping {units.counted(len(orphans), 'alert')} for a receiver that is no longer named."
            )

    def add(self, alerts: Sequence[Alert]) -> None:
        for receiver in self.receivers:
            queue = self._queues[receiver.key]
            queued = set(queue.copy())
            queue.extend([alert for alert in alerts if alert not in queued])

    @contextmanager
    def sending(self, stop: threading.Event) -> Iterator[None]:
        """On the way out, each receiver is sent what is left, until it has failed twice more."""
        threads = [threading.Thread(target=self._serve, args=[each], daemon=True) for each in self.receivers]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._closing.set()
        deadline = time.monotonic() + PARTING_SECONDS
        for thread in threads:
            while thread.is_alive() and time.monotonic() < deadline:
                thread.join(POLL_SECONDS)
                if not stop.is_set():
                    deadline = time.monotonic() + PARTING_SECONDS

    def _serve(self, receiver: Receiver) -> None:
        queue, failures, tries_left = self._queues[receiver.key], 0, PARTING_TRIES
        while True:
            closing = self._closing.is_set()
            if not queue:
                if closing:
                    return
                self._closing.wait(POLL_SECONDS)
            # Each retry takes the next alert, so that one which is always refused does not block the rest.
            elif receiver.send(queue[place := failures % len(queue)]):
                del queue[place]
                if failures:
                    self.tell(f"Alerts reach {receiver.name} again.")
                failures = 0
            else:
                if not failures:
                    self.tell(f"warning: An alert did not reach {receiver.name}. It is kept, and will be sent again.")
                tries_left -= closing
                if not tries_left:
                    return
                self._closing.wait(min(FIRST_RETRY_SECONDS * 2**failures, LONGEST_RETRY_SECONDS))
                failures += 1
