"""What every reader shares: the limits on input, opening a file, and naming it in errors."""

import codecs
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modelcomp.core.errors import InputError

LIMITS = {
    "bytes": 2_000_000_000,
    "rows": 20_000_000,
    "columns": 20_000,
    "cells": 200_000_000,
    "outlines": 200_000,
    "points": 1_000_000,
    "pixels": 150_000_000,
}


def require_within(kind: str, count: int) -> None:
    """Refuse input that is past the limit on `kind`."""
    if count > LIMITS[kind]:
        raise InputError(f"{count:,} {kind} are more than the limit of {LIMITS[kind]:,}.")


@contextmanager
def naming(place: Path) -> Iterator[None]:
    """Put `place` before the message of any InputError raised inside, once."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{place}: ", f"{place.name}: ")):
            raise
        raise InputError(f"{place}: {error}") from error


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Report a file that a parser fails on as bad input. Libraries raise errors of every type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        cause = f"it lacks {cause}" if isinstance(error, KeyError) else cause
        raise InputError(f"This cannot be read as {kind} ({cause}).") from error


def require_file(path: Path) -> None:
    """Refuse what is missing, is no ordinary file, is empty or is too large."""
    if not path.is_file():
        raise InputError("This is not a file." if path.exists() else "There is no such file.")
    if not path.stat().st_size:
        raise InputError("The file is empty.")
    require_within("bytes", path.stat().st_size)


def require_unpacked_within(path: Path) -> None:
    """Refuse a zip archive, such as an xlsx or npz file, that unpacks to more than the limit."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            require_within("bytes", sum(part.file_size for part in archive.infolist()))


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's text: in `encoding`, or as its byte-order mark says, or UTF-8, or Windows-1252."""
    from bs4 import UnicodeDammit

    with parsing("text"):
        named = [codecs.lookup(str(encoding)).name] if encoding else []
        decoded = UnicodeDammit(path.read_bytes(), named, user_encodings=["utf-8", "cp1252"])
    return decoded.unicode_markup or ""
