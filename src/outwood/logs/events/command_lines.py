"""What is done to a command line as it is read: its secrets are masked, and what it encodes is decoded as text."""

import polars as pl

HIDDEN = "***"
LONGEST_DECODED = 16_000

_QUOTED = r"""\\"[^"]*"|"[^"]*"|'[^']*'"""
_VALUE = rf"""(?:{_QUOTED}|[^\s"'/$-][^\s"]*)"""
_ANY_VALUE = rf"""(?:{_QUOTED}|[^\s"]+)"""
_SECRET = r"(?:password|passwd|passphrase|secret|token|(?:api|access|account|secret)[_-]?key)"
_SAME_COMMAND = r"""(?:\.exe)?"?\s(?:[^|;&\n]*?\s)??"""
_NET = r"""\bnet1?(?:\.exe)?"?\s+"""
# The first group of each comes before the secret, and the second after it.
_SECRETS = (
    rf"(\s(?:--?|/)(?:[\w.-]*{_SECRET}|\w*pass|pwd?|rp|ntlm|hash(?:es)?|rc4|aes(?:128|256)|krbtgt)(?:[:=]"
    rf"|\s+)){_VALUE}",
    rf"""((?:{_SECRET}|\bpwd|[\s_$;&?]pass|_pwd|[?&]sig)(?:\\?["'])?\s*=\s*)(?:{_QUOTED}|[^\s"'$;&(\[][^\s"';&]*)""",
    rf"""((?:{_SECRET}(?:\\?["'])?:\s*|\bpass:))(?:{_QUOTED}|[^\s"':$][^\s"']*)""",
    r"""((?:://|\s|\s["'])[\w.\\/%$-]+:)[^\s/\\]\S*(@[\w\[])""",
    r"""(\bbearer\s+|authorization\W{1,6}(?:basic|token|negotiate|ntlm)\s+)[\w.~+/=-]{4,}""",
    rf"({_NET}user\s+(?:/\S+\s+)*(?:{_QUOTED}|[^\s/]\S*)\s+(?:/\S+\s+)*)(?:{_QUOTED}|[^\s\"/>|&*2][^\s\"]*|2[^>\s]\S*)",
    rf"""({_NET}use\s[^|;&\n]*?(?:"\\\\[^"]*"|\\\\\S+)\s+(?:/\S+\s+)*)(?:{_QUOTED}|[^\s"/>|&*2][^\s"]*|2[^>\s]\S*)""",
    rf"(\b(?:mysql\w*|mariadb[\w-]*|7z\w?|(?:win|un)?rar){_SAME_COMMAND}(?-i:-h?p)){_ANY_VALUE}",
    rf"(\b(?:sshpass|p[sa]exec\w*|sqlcmd|osql|bcp|certutil|schtasks|mongo\w*|useradd|usermod|login|winrs|xfreerdp"
    rf"|dsquery"
    rf"|evil-winrm|zip|unzip){_SAME_COMMAND}[-/]p[:\s]\s*){_ANY_VALUE}",
    rf"(\s[-/]u(?:ser(?:name)?)?[:\s]\s*\S+\s+[-/]p[:\s]\s*){_ANY_VALUE}",
    rf"(\b(?:ldap\w+{_SAME_COMMAND}(?-i:-w)|redis-cli{_SAME_COMMAND}-a)\s+){_ANY_VALUE}",
    rf"""(\b(?:curl|smbclient|rpcclient){_SAME_COMMAND}(?:-u\s*|--(?:proxy-)?user[=\s]+)["']?[^\s:%]+[:%])[^\s"']+""",
    rf"""(convertto-securestring\s+(?:-\w+\s+)*){_VALUE}""",
    rf"""((?:networkcredential\s*\([^,()]*,|setx?\s+\w*{_SECRET}\w*\s|defaultpassword\s[^|;&\n]*?/d\s)\s*){_VALUE}""",
    rf"""()(?:{_QUOTED}|[^\s"'|$]+)(\s*\|\s*(?:convertto-securestring|(?:sudo\s+)?(?:chpasswd|passwd)"""
    rf"""|(?-i:sudo\s+-S)))""",
    r"()(?-i:\b(?:eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|sk_live_)[\w-]{16,}))",
)
# Patterns of ASCII words are far quicker to compile, and one look for them all passes over most commands.
_PATTERNS = ["(?i)" + each.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[[:word:]]") for each in _SECRETS]
_ANY_SECRET = "|".join(f"(?:{each})" for each in _PATTERNS)
# PowerShell takes any start of the word, after any sort of dash.
_WIDE = r"""(?i)(?:powershell|pwsh|^\S*)(?:.*?\s)[-/\u2013-\u2015]e(?:c|n[a-z]*)?\s+["']?([a-z\d+/]{16,})"""
_NARROW = r"""(?i)frombase64string\(\W{1,3}([a-z\d+/]{16,})|([a-z\d+/]{16,})=*["']?\s*\|\s*base64\s+-+d"""


def without_secrets(texts: pl.Series) -> pl.Series:
    """Every command line in an event passes through this, before anything can print, send or save it."""
    distinct = texts.unique().drop_nulls()
    distinct = distinct.filter(distinct.str.contains(_ANY_SECRET)) if len(distinct) else distinct
    masked = distinct
    for pattern in _PATTERNS if len(distinct) else ():
        masked = masked.str.replace_all(pattern, f"${{1}}{HIDDEN}${{2}}")
    changed = masked != distinct
    return texts.replace(distinct.filter(changed), masked.filter(changed)) if changed.any() else texts


def with_decoded(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Masks that column, and adds what it had in Base64 as `decoded`. Base64 that holds a secret is masked whole."""
    text, decoded = pl.col(column), pl.col("decoded")
    hinted = text.str.contains(r"(?i)\s[-/\u2013-\u2015]e[a-z]*\s+\S{16}|base64")
    found = rows.select(text.unique()).filter(hinted)
    if found.is_empty():
        return rows.with_columns(without_secrets(rows[column]), decoded=pl.lit(None, pl.String))
    code = pl.coalesce(text.str.extract(_WIDE), text.str.extract(_NARROW, 1), text.str.extract(_NARROW, 2))
    found = found.with_columns(code=code).with_columns(decoded=_from_base64(pl.col("code"))).drop_nulls("decoded")
    found = found.with_columns(masked=without_secrets(found["decoded"]))
    hidden = text.str.replace_all(r"[A-Za-z\d+/]{16,}=*", HIDDEN)
    found = found.select(text, safe=pl.when(decoded != pl.col("masked")).then(hidden), decoded="masked")
    rows = rows.join(found, on=column, how="left", maintain_order="left")
    return rows.with_columns(without_secrets(rows["safe"].fill_null(rows[column])).alias(column)).drop("safe")


def _from_base64(code: pl.Expr) -> pl.Expr:
    """The printable ASCII in UTF-16 or UTF-8, with a space for anything else. What is mostly not text gives null."""
    code = code.str.head(LONGEST_DECODED)
    whole = (code + "AAA").str.head((code.str.len_bytes() + 3) // 4 * 4)
    digits = whole.str.decode("base64", strict=False).bin.encode("hex") + "00"
    printable = r"([2-6].|7[^f])"
    marked = (
        pl.when(digits.str.contains(r"^..00..00"))
        .then(digits.str.replace_all(rf"{printable}00|.{{2,4}}", "<${1}>"))
        .otherwise(digits.str.replace_all(rf"{printable}|..", "<${1}>"))
    )
    is_text = marked.str.count_matches("<>", literal=True) <= 3 + marked.str.len_bytes() / 20
    text = marked.str.replace_many(["<>"], ["20"]).str.replace_all("[<>]", "").str.decode("hex").cast(pl.String)
    return pl.when(is_text).then(text.str.strip_chars())
