"""Our `.npz` files: arrays, and beside them `about`, a JSON note of the format, its version and what made the file."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_core.errors import InputError
from solitaire_core.types import Json


def pack_archive(kind: str, version: int, about: Mapping[str, Any], compress: bool = False, **arrays: Any) -> bytes:
    buffer = io.BytesIO()
    note = json.dumps({"format": f"solitaire-gym-{kind}", "version": version, **about})
    (np.savez_compressed if compress else np.savez)(buffer, about=np.array(note), **arrays)
    return buffer.getvalue()


@contextmanager
def open_archive(
    path: Path, kind: str, newest: int, max_bytes: int = 2**40, content: bytes | None = None
) -> Iterator[tuple[Json, Any]]:
    """The note and the arrays. Whatever goes wrong while they are read becomes an error that names the file."""
    try:
        content = path.read_bytes() if content is None else content
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
                raise InputError(f"it unpacks to more than {max_bytes >> 20} MiB")
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            note = arrays["about"]
            about = json.loads(note.item() if note.ndim == 0 else note.tobytes())
            if about.pop("format") != f"solitaire-gym-{kind}":
                raise InputError("it is some other kind of file")
            if about["version"] not in range(1, newest + 1):
                raise InputError(
                    f"it has format version {about['version']}, and this release reads up to {newest}: upgrade"
                )
            yield about, arrays
    except InputError as error:
        raise InputError(f"Cannot use {path} as a {kind} file: {str(error).removesuffix('.')}.") from error
    except Exception as error:  # Damage shows as almost any error, depending on where it lies.
        raise InputError(f"Cannot read {path}: it is cut off, damaged or not a {kind} file ({error}).") from error
