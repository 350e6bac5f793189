"""Keyed, stable stand-ins for people, machines and addresses."""

import hmac
import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from outwood.errors import InputError
from outwood.settings import is_network, own_folder

KEY_VARIABLE = "OUTWOOD_PSEUDONYM_KEY"
DIGITS = 10
# What a message quotes from a log, and the addresses and paths that it may hold.
QUOTED = r"""(?<![\w])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*'(?:[^"\\]|\\.)*")"""
NETWORK = r"\S+/\d+(?= is inside)"


@dataclass(frozen=True)
class Mask:
    """Without a key, every name stays as it is."""

    key: bytes | None = None

    def __call__(self, kind: str, name: str) -> str:
        if self.key is None:
            return name
        digest = hmac.digest(self.key, f"{kind} {name.lower()}".encode(errors="replace"), "sha256")
        return f"{kind}-{digest.hex()[:DIGITS]}"

    def peer(self, host: str) -> str:
        """An address, or a name."""
        return self("host" if self.key is None or is_network(host) else "site", host)

    def column(self, kind: str, names: pl.Series) -> pl.Expr:
        """The column that `names` came from, as text, with each name replaced."""
        text = pl.col(names.name).cast(pl.String)
        return text.replace({name: self(kind, name) for name in names.unique().drop_nulls()}) if self.key else text

    def uids(self, uids: pl.Series) -> pl.Series:
        """They stay, so that a finding can be traced. But a Windows event's begins with its machine's name."""
        if self.key is None:
            return uids
        machines = uids.str.extract(r"^([^:]*):")
        stand_ins = machines.replace({name: self.peer(name) for name in machines.unique().drop_nulls()})
        return (stand_ins + uids.str.extract(r"(:.*)")).fill_null(uids).alias(uids.name)

    def message(self, text: str, files: Sequence[str]) -> str:
        """A warning or an error, without what it quotes from the logs. Files may be named for people."""
        if self.key is None:
            return text
        for name in sorted(files, key=len, reverse=True):
            plain = re.fullmatch(
                r"(conn|logon|device|file|email|http)[\d:._-]*\.(csv|log|json)(\.gz)?", Path(name).name
            )
            text = text.replace(name, plain[0] if plain else self("file", name))
        return re.sub(NETWORK, "a network", re.sub(QUOTED, "a withheld value", text))

    @contextmanager
    def withholding(self, files: Sequence[str] = ()) -> Iterator[None]:
        """Errors lose what they quote, and the names of these files."""
        try:
            yield
        except InputError as error:
            raise InputError(self.message(str(error), files)) from None


def make_mask(pseudonymize: bool | str) -> Mask:
    """The key is the one given, or the environment's, or this account's own, made on first use."""
    if pseudonymize is False:
        return Mask()
    if given := os.environ.get(KEY_VARIABLE) if pseudonymize is True else pseudonymize:
        return Mask(given.encode())
    try:
        path = own_folder("config") / "pseudonym.key"
    except RuntimeError:
        raise InputError(f"This account has no home to keep a key in; set {KEY_VARIABLE} instead.") from None
    try:
        if not path.exists():
            _create_key(path)
        if key := path.read_bytes().strip():
            return Mask(key)
    except OSError as error:
        raise InputError(f"Cannot keep a key in {path}: {error.strerror}; set {KEY_VARIABLE} instead.") from None
    raise InputError(f"The key file {path} is empty; restore it, or delete it to start with new stand-ins.")


def _create_key(path: Path) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    draft = path.with_name(secrets.token_hex(8))
    draft.touch(0o600)
    try:
        draft.write_text(secrets.token_hex(32))
        # Unlike a rename, a link fails if another run has just made the key.
        path.hardlink_to(draft)
    except FileExistsError:
        pass
    finally:
        draft.unlink()
