"""Logs are written by attackers. These keep their text inert."""

import unicodedata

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
