"""The addresses of a review's pages."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from outwood.review.selection import Selection

# The server refuses a very long address. The start of a text finds all that the whole would.
LONGEST_SOUGHT = 1000


@dataclass(frozen=True)
class Links:
    home: str
    office: str
    """The time zone of records about people's days."""

    def to(self, page: str, selection: Selection | None = None, **more: Any) -> str:
        query = [*(selection.query() if selection else []), *(each for each in more.items() if each[1])]
        return f"{self.home}{page}?{urlencode(query)}".removesuffix("?")

    def show(self, what: str) -> str:
        return self.to("show", what=what[:LONGEST_SOUGHT])

    def around(self, time: str, local: bool = False, what: str | None = None, window: str = "") -> str:
        """A time with no offset is in UTC, or else on the `local` clocks. A date stands for its whole day."""
        time, window = (time.replace(" at ", " "), window) if ":" in time else (f"{time} 12:00", "12h")
        # What a log's text has may only look like a time. The timeline then says so.
        with suppress(ValueError):
            moment = datetime.fromisoformat(time)
            time = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(self.office if local else "UTC")).isoformat()
        return self.to("around", time=time, what=what, window=window)
