"""Loading a pickle runs its author's code, so only those that this user's own runs wrote are loaded by default.

As with Jupyter's notebooks, such a file ends in an HMAC of its content, under a key in the user's data folder.
"""

import hmac
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from solitaire_core.errors import InputError, check_flag

_KEY_BYTES = 32
_MARK = b"signature:"
SIGNATURE_BYTES = len(_MARK) + 64
_trusts_all = ContextVar("trusts_all", default=False)


@contextmanager
def trusting(trust_code: bool) -> Iterator[None]:
    token = _trusts_all.set(check_flag("trust_code", trust_code) or _trusts_all.get())
    try:
        yield
    finally:
        _trusts_all.reset(token)


def _key_file() -> Path:
    return user_data_path("solitaire-gym") / "signing-key"


def _key() -> bytes | None:
    """A key that is damaged is never replaced: all that it signed would become foreign."""
    file = _key_file()
    content = file.read_bytes() if file.is_file() else b""
    key, rest = content[:_KEY_BYTES], content[_KEY_BYTES:]
    if content and (len(key) < _KEY_BYTES or rest not in (b"", b"\n", b"\r\n")):
        raise InputError(
            f"{file}, the key by which your own files are known, has {len(content)} bytes and not {_KEY_BYTES}. "
            "Copy it again as a binary file, or move it away to get a new key."
        )
    return key or None


def own_key() -> bytes:
    """It is made on first use."""
    if key := _key():
        return key
    file = _key_file()
    try:
        with FileLock(file.with_suffix(".lock")):  # The jobs of an array may all start at once.
            if not (key := _key()):
                key = secrets.token_bytes(_KEY_BYTES)
                file.touch(0o600)
                file.write_bytes(key)
    except OSError as error:
        raise InputError(f"Cannot make {file}, the key by which your own files are known: {error.strerror}.") from error
    return key


def sign(content: bytes) -> bytes:
    return content + _MARK + hmac.new(own_key(), content, "sha256").hexdigest().encode()


def unsigned(content: bytes) -> bytes:
    return content[:-SIGNATURE_BYTES] if content[-SIGNATURE_BYTES:].startswith(_MARK) else content


def is_signed(content: bytes) -> bool:
    """By anyone."""
    return len(unsigned(content)) < len(content)


def is_own(content: bytes) -> bool:
    return _key() is not None and hmac.compare_digest(sign(unsigned(content)), content)


def read_trusted(path: Path) -> bytes:
    """The bytes that were checked. Load these, and do not read the file again."""
    content = path.read_bytes()
    if not _trusts_all.get() and not is_own(content):
        raise InputError(
            f"{path} is a pickle that your own runs did not sign, and loading it would run its author's code. "
            "If you trust it, give --trust-code, or trust_code=True in Python."
        )
    return content
