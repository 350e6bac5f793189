"""Words that every output shares. Logs are written by attackers, so their text is kept inert."""

import unicodedata

from outwood.findings.record import Finding

# Controls, and the invisible characters that reorder or break a line.
UNSAFE_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# A spreadsheet runs a cell that starts with one of these.
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
CONTROLS = r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]"


def printable(text: str) -> str:
    """Spell out whatever a terminal would act on, or hide."""
    if text.isprintable():
        return text
    return "".join(
        char.encode("unicode_escape").decode() if unicodedata.category(char) in UNSAFE_CATEGORIES else char
        for char in text
    )


def kind_label(kind: str) -> str:
    return kind.replace("-", " ").capitalize().replace("Dns", "DNS")


def parties(finding: Finding, arrow: str = "->") -> str:
    source = finding.source or f"{finding.source_count:,} hosts"
    destination = finding.destination or f"{finding.destination_count:,} hosts"
    return finding.user or f"{source} {arrow} {destination}"


def period(first: str, last: str) -> str:
    start, end = (moment[:16].replace("T", " ") for moment in (first, last))
    return start if start == end else f"{start} to {end.removeprefix(start[:11])}"
