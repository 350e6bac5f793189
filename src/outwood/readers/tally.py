"""Accounts for every row of a file, so that none is lost in silence."""

from dataclasses import dataclass

import polars as pl

from outwood.errors import InputError

# Past both of these, the file is probably not what it was taken for.
MOST_BAD_ROWS = 10
MOST_BAD_SHARE = 0.05
MOST_FILES_NAMED = 3


@dataclass
class Tally:
    name: str
    good: int = 0
    bad: int = 0
    first_bad: tuple[int, str] | None = None

    def reject(self, lines: pl.Series, fault: str) -> None:
        """Count bad lines, given in order, with what is wrong with the first."""
        if len(lines):
            self.bad += len(lines)
            first = (int(lines[0]), fault)
            self.first_bad = min(self.first_bad or first, first)

    def verdict(self, lenient: bool = False) -> str | None:
        """A warning if some rows were bad. Refuses the file if many were."""
        if self.first_bad is None:
            return None
        line, fault = self.first_bad
        total, first = self.good + self.bad, f"line {line:,}, where {fault}"
        if not lenient and self.bad > MOST_BAD_ROWS and self.bad > MOST_BAD_SHARE * total:
            raise InputError(f"{self.name} has too many bad rows, {self.bad:,} of {total:,}; the first is {first}.")
        if self.bad == 1:
            return f"{self.name}: skipped {first}."
        return f"{self.name}: skipped {self.bad:,} bad rows; the first is {first}."


def strangers_warning(names: list[str], expected: str) -> list[str]:
    """Names the files in a folder that were not read."""
    more = f" and {len(names) - MOST_FILES_NAMED} more" * (len(names) > MOST_FILES_NAMED)
    return [f"Not {expected}, so not read: {', '.join(names[:MOST_FILES_NAMED])}{more}."] if names else []
