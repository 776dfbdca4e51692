"""Reading files as people save them, and writing ours so that a kill loses nothing."""

import codecs
import json
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from solitaire_core.errors import InputError, quote

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_text(path: Path, max_bytes: int) -> str:
    """A text file in UTF-8, UTF-16, UTF-32 or Windows' Western code page, with its line ends as newlines."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive, not text. Save it as CSV or plain text.")
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in data[:64]:
        encoding = "utf-16-le" if data.index(b"\0") % 2 else "utf-16-be"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8-sig":
            raise InputError(f"{path} is cut off or is not text (at byte {error.start}).") from error
        text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, kind: str, version: int, max_bytes: int = 2**24) -> dict[str, Any]:
    """One of our JSON files, whose `format` is `solitaire-gym-KIND`."""
    text = read_text(path, max_bytes)
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is damaged at line {error.lineno}, column {error.colno}: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it holds a value that is far too long or too deep.") from error
    if not isinstance(content, dict) or content.get("format") != f"solitaire-gym-{kind}":
        raise InputError(f'{path} is not a {kind} file: its "format" must be "solitaire-gym-{kind}".')
    found = content.get("version")
    if type(found) is not int or found < 1:
        raise InputError(f'{path} is damaged: its "version" must be a whole number from 1, not {quote(found)}.')
    if found > version:
        raise InputError(f"{path} has format version {found}, newer than this release's {version}. Upgrade to read it.")
    return content


def write_json(
    path: Path, kind: str, version: int, content: dict[str, Any], indent: int | None = 2, durable: bool = True
) -> None:
    whole = {"format": f"solitaire-gym-{kind}", "version": version, **content}
    write_atomically(path, json.dumps(whole, indent=indent) + "\n", durable)


def write_atomically(path: Path, content: bytes | str, durable: bool = True) -> None:
    """Whatever happens, `path` holds either all of its old content or all of the new.

    Without `durable` that holds for a kill but not for a power cut, and it is far quicker.
    """
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def is_unused(folder: Path) -> bool:
    """Whether nothing is at this path but, at most, a folder with no visible files."""
    return not folder.exists() or (folder.is_dir() and all(each.name.startswith(".") for each in folder.iterdir()))


@contextmanager
def sole_use_of(folder: Path) -> Iterator[None]:
    """Refuse a second process that wants to write into `folder`. The lock ends with the process, even at a kill."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / ".lock").open("w")
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from error
    with lock:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError) as error:
                raise InputError(f"Another process is writing into {folder}.") from error
            except OSError:  # Some network disks have no locks.
                pass
        yield
