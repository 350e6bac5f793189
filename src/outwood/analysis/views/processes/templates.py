"""Reduces a command line to what stays the same each time that it is run, and measures its shape."""

import polars as pl

LONGEST_TEMPLATE = 300
ADDRESS = r"\b\d{1,3}(?:\.\d{1,3}){3}\b"
_BLOB = r"[A-Za-z\d+/]{20}[A-Za-z\d+]{20}[A-Za-z\d+/]{20,}=*"
ENCODED = r"(?i)(\s[-/]e(?:c|n|nc|nco|ncod|ncode[a-z]*)?\s+\W?)[a-z\d][a-z\d+]{15}[a-z\d+/]*=*"
# An address says whom a command talks to, and a single digit is often a switch, so both stay.
_CHANGING = (
    rf"({ADDRESS})|[[:xdigit:]]{{8}}(?:-[[:xdigit:]]{{4}}){{3}}-[[:xdigit:]]{{12}}|\d{{3,}}"
    r"|(?-u:\b(?:0x[[:xdigit:]]+|\d[[:xdigit:]]+|[[:xdigit:]]+\d[[:xdigit:]]*|[a-z]*(?:\d+[a-z]+){2}[a-z\d]*"
    r")\b)|[\w~-]+(\.tmp)(?-u:\b)"
)
_OWN_FOLDER = r"(\\users\\|/home/)(?:(public)\b|[^\\/\"]+)"
_TEMPORARY_NAME = (
    r"(\\temp\\(?:\d+\\)?)[a-z\d_]{8}(?:\\[a-z\d_]{8})?(\.(?:cmdline|dll|out|[a-z\d]{3}\\))|(/tmp[./])\w{6,10}$"
)


def abridged(command: pl.Expr) -> pl.Expr:
    """On one line, and without its Base64."""
    return command.str.replace_all(ENCODED, "${1}…").str.replace_all(_BLOB, "…").str.replace_all(r"\s+", " ")


def template_of(command: pl.Expr) -> pl.Expr:
    """Without its numbers, GUIDs, accounts' folders and temporary names."""
    text = abridged(command).str.to_lowercase().str.replace_all(_OWN_FOLDER, "${1}${2}")
    return (
        text.str.replace_all(_TEMPORARY_NAME, "${1}${2}${3}").str.replace_all(_CHANGING, "${1}${2}").str.strip_chars()
    )


def disguises(command: pl.Expr) -> pl.Expr:
    """How often it is written so that its words cannot be searched for: split, escaped, shuffled or in jumbled case."""
    tricks = (
        r"""[A-Za-z][\^`][A-Za-z&&[^nrt]]|\w['"]\s*\+\s*['"]\w|\{\d+\}\{\d+\}"""
        r"""|(?i:\[char\]\s*\(?\d)|(?:\d{2,3}[^\d\s.:/-]){12}|%\w+:~-?\d|[a-z](?:""|'')[a-z]"""
        r"|\$\{IFS\}|(?:\\x[[:xdigit:]]{2}){4}"
    )
    words = command.str.replace_all(r"[A-Za-z\d+/=_-]{24,}|\w*\d\w*", " ")
    jumbled = words.str.count_matches(
        r"(?-u:\b)(?:[a-z][A-Z]{2,}[a-z]{1,2}[A-Z]|[A-Z]{2,}[a-z]{1,2}[A-Z]+[a-z]{1,2}[A-Z])"
    )
    # Nothing but disguise takes single letters from these.
    spelt = command.str.count_matches(r"(?i)\$(?:pshome|shellid|env:comspec|verbosepreference)\W*\[|\*mdr\*")
    return command.str.count_matches(tricks) + jumbled + 10 * spelt
