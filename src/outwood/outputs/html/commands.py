"""Commands for a reader to paste into a shell."""

import glob
import shlex
import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from os.path import commonprefix
from pathlib import Path

MOST_SPELLED_OUT = 4


def program() -> list[str]:
    """The words that start this Outwood from any shell, with or without its environment on the PATH."""
    script = Path(sys.executable).with_name("outwood")
    return [str(script)] if script.exists() else [sys.executable, "-m", "outwood"]


class Wildcard(str):
    """A word whose stars are for the shell to fill in."""


def shortened(paths: Sequence[str]) -> list[str]:
    """Words that a shell makes into exactly these absolute paths. Its wildcard may have given thousands."""
    paths = sorted(set(paths))
    if len(paths) <= MOST_SPELLED_OUT:
        return paths
    if len({path.count("/") for path in paths}) == 1 and not any("*" in path for path in paths):
        pattern = "/".join(map(_starred, zip(*(path.split("/") for path in paths), strict=True)))
        if sorted(glob.glob("*".join(map(glob.escape, pattern.split("*"))))) == paths:  # noqa: PTH207
            return [Wildcard(pattern)]
    place = len(_common_start(paths))
    return [word for _, alike in groupby(paths, lambda path: path[place : place + 1]) for word in shortened([*alike])]


def _starred(names: Sequence[str]) -> str:
    if len(set(names)) == 1:
        return names[0]
    start = _common_start(names)
    return start + "*" + _common_start([name.removeprefix(start)[::-1] for name in names])[::-1]


def _common_start(texts: Sequence[str]) -> str:
    return commonprefix(texts)  # noqa: RUF071 (letters are meant, and not whole folders)


def typed(words: Iterable[str]) -> str:
    return " ".join(map(_shell_word, words))


def _shell_word(word: str) -> str:
    """Quoted so that a shell takes it as it is. Control characters are spelled out, which quotes alone would not do."""
    if isinstance(word, Wildcard):
        return "*".join(part and _shell_word(part) for part in word.split("*"))
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in word.encode(errors="surrogateescape")) + "'"
