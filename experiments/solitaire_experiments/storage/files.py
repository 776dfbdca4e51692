"""Reading files as people save them, and writing ours so that a kill loses nothing."""

import hashlib
import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import charset_normalizer
import msgspec

from solitaire_core.errors import InputError, check_choice, quote
from solitaire_core.types import Json

Schema = TypeVar("Schema")

PICTURES = (".png", ".svg", ".pdf")
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]


class WriteError(InputError):
    """A file could not be written, as on a full disk."""


def read_text(path: Path, max_bytes: int) -> str:
    """A text file in UTF-8, UTF-16, UTF-32 or Windows' Western code page, with its line ends as newlines."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes.")
    return decode(data, path)


def decode(data: bytes, path: Path) -> str:
    encodings = _WIDE if b"\0" in data else ["utf_8", "cp1252"]  # Or "1.5" could pass for Chinese in UTF-16.
    text = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=1).best()  # Tables are "messy" text.
    if text is None:
        raise InputError(f"{path} is not text, or is cut off. Save a workbook as CSV, and any text as UTF-8.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, kind: str, version: int, schema: Any, max_bytes: int = 2**24) -> Json:
    """One of our JSON files, whose `format` is `solitaire-gym-KIND`. It must fit `schema`, and may have more keys."""
    content = parse_json(read_text(path, max_bytes), path, kind, version)
    converted(content, schema, path)
    return content


def converted(content: Json, schema: type[Schema], path: Path) -> Schema:
    try:
        return msgspec.convert(content, schema)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is damaged: {error}.") from error


def parse_json(text: str, path: Path, kind: str, version: int) -> Json:
    try:
        content = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is damaged at line {error.lineno}, column {error.colno}: {error.msg}.") from error
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}") from None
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


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise InputError(f"it has the key {quote(key)} twice.")
    return dict(pairs)


def write_json(path: Path, kind: str, version: int, content: Json, indent: int | None = 2) -> None:
    whole = {"format": f"solitaire-gym-{kind}", "version": version, **content}
    write_atomically(path, json.dumps(whole, indent=indent) + "\n")


def write_atomically(path: Path, content: bytes | str | Iterator[str], durable: bool = True) -> None:
    """Whatever happens, `path` holds either all of its old content or all of the new.

    Without `durable` that holds for a kill but not for a power cut, and it is far quicker.
    """
    # Named for its file, so that the next write takes over a draft that a kill has left.
    draft = path.parent / f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                for part in [content] if isinstance(content, bytes | str) else content:
                    file.write(part.encode(errors="backslashreplace") if isinstance(part, str) else part)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            _retry(lambda: draft.replace(path))
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, ValueError) as error:
        raise WriteError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from error


def remove(path: Path) -> None:
    _retry(lambda: path.unlink(missing_ok=True))


def move(path: Path, target: Path) -> None:
    try:
        target.parent.mkdir(exist_ok=True)
        _retry(lambda: path.replace(target))
    except OSError as error:
        raise WriteError(f"Cannot move {path} to {target}: {error.strerror}.") from error


def _retry(change: Callable[[], object]) -> object:
    """Windows lets no file be replaced or removed while a reader has it open, so a reader gets two seconds."""
    for _ in range(40):
        with suppress(PermissionError):
            return change()
        time.sleep(0.05)
    return change()


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, it does not raise for a name that is too long."""
    return os.path.lexists(path)


def safe_name(text: str) -> str:
    """A user's text as part of a file's name."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[-80:]


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[object] = ()) -> None:
    """Before any work, refuse to write over an input, another output, or a file of another kind. Keys are suffixes."""
    taken = {os.path.realpath(str(each)) for each in inputs}
    for suffix, path in outputs.items():
        if path is None:
            continue
        if os.path.realpath(path) in taken:
            raise InputError(f"{path} is also read or written by this command. Choose another name.")
        if exists(path) and (path.suffix.lower() != suffix or path.is_dir()):
            raise InputError(f"{path} exists, and is no {suffix} file, so it is left alone. Choose another name.")
        if not next(each for each in path.absolute().parents if exists(each)).is_dir():
            raise InputError(f"Cannot write {path}: a file stands where a folder should be.")
        taken.add(os.path.realpath(path))


def picture_suffix(path: Path | None) -> str:
    return check_choice("kind of picture", path.suffix.lower(), PICTURES) if path else ".png"


def is_unused(folder: Path) -> bool:
    """Whether nothing is at this path but, at most, a folder with no visible files."""
    return not exists(folder) or (folder.is_dir() and all(each.name.startswith(".") for each in folder.iterdir()))


def check_folder(folder: Path, kind: str) -> bool:
    """Whether it holds a run, a sweep or an entry, as `KIND.json` shows. One that holds other things is refused."""
    if is_unused(folder):
        return False
    if not exists(folder / f"{kind}.json"):
        raise InputError(f"{folder} is in use, and holds no {kind}. Choose a new or empty folder.")
    return True
