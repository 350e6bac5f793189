"""Commands for a reader to paste into a shell."""

import shlex
import sys
from collections.abc import Iterable
from pathlib import Path


def program() -> list[str]:
    """The words that start this Outwood from any shell, with or without its environment on the PATH."""
    script = Path(sys.executable).with_name("outwood")
    return [str(script)] if script.exists() else [sys.executable, "-m", "outwood"]


def typed(words: Iterable[str]) -> str:
    return " ".join(map(_shell_word, words))


def _shell_word(word: str) -> str:
    """Quoted so that a shell takes it as it is. Control characters are spelled out, which quotes alone would not do."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in word.encode(errors="surrogateescape")) + "'"
