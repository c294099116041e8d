"""Opening a text file, and splitting its lines into cells."""

import contextlib
import csv
import gzip
import itertools
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from gms_hpc.errors import InputError, format_option

SEPARATORS = ("\t", ";", ",", "|", " ")
_ARCHIVE_SUFFIXES = (".zip", ".bz2", ".xz", ".7z", ".zst")
_QUOTED_CELL = re.compile(r'(?<![^,;\t|\n])"(?:[^"]|""){0,2000}+"(?![^,;\t|\n])')
_CODE_FENCE = re.compile(r"\s*```[\w\s,;]*")
_FORMULA_ESCAPE = re.compile(r"^'(?=\s*[=+\-@])")
_EMPTY_LINE = re.compile(r'[\s,;|"\x1a]*')


@contextlib.contextmanager
def open_text(path: Path, encoding: str | None = None, has_encoding_option: bool = False) -> Iterator[TextIO]:
    """Open the text file `path`, which may be gzipped, and convert errors in reading it to InputError.

    Without `encoding`, the file is UTF-8, or the form of Unicode that its byte-order mark declares.
    `has_encoding_option` says whether the user can give an `encoding` for this file, so that an error can suggest it.
    """
    if path.suffix.lower() in _ARCHIVE_SUFFIXES:
        raise InputError("this is an archive. Unpack it first.")
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rb") as binary_stream:
            detected_encoding = json.detect_encoding(binary_stream.read(4))  # By its byte-order mark.
        with open_file(path, "rt", encoding=encoding or detected_encoding) as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    except UnicodeError:
        remedy = "Save it as 'CSV UTF-8'"
        if has_encoding_option:
            remedy += f", or give its encoding (such as {format_option('encoding', 'cp1252')} or cp1251)"
        raise InputError(f"this is not {encoding or 'UTF-8'} text. {remedy}.") from None
    except LookupError as error:
        if type(error) is not LookupError:  # A KeyError or an IndexError comes from the caller's block.
            raise
        raise InputError(f"unknown encoding '{encoding}'. Try cp1252 or cp1251.") from None


def read_lines(path: Path) -> dict[int, str]:
    """Return the non-empty lines of the Unicode text file `path`, by line number."""
    with open_text(path) as stream:
        return read_nonempty_lines(stream)


def read_nonempty_lines(stream: TextIO, max_line_count: int | None = None) -> dict[int, str]:
    """Return the non-empty lines among the first `max_line_count` of `stream`, by line number from 1.

    A line break in a quoted cell becomes a space, and does not start a line.
    """
    text = "".join(itertools.islice(stream, max_line_count))
    text = _QUOTED_CELL.sub(lambda match: match[0].replace("\n", " "), text)
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if not _EMPTY_LINE.fullmatch(line)}
    if not lines:
        raise InputError("the file is empty.")
    for number, line in lines.items():
        if _CODE_FENCE.fullmatch(line):
            raise InputError(f"line {number} is a Markdown code fence (```). Remove the opening and closing fences.")
    return lines


def unescape_name(name: str) -> str:
    """Remove the apostrophe that `write_csv` puts before a `name` that looks like a formula."""
    return _FORMULA_ESCAPE.sub("", name)


def split_line(line: str, separator: str) -> list[str]:
    """Split `line` at `separator` by the quoting rules of CSV, and strip each cell."""
    if separator == " ":
        line = line.strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"this is not delimited text: {error}.") from None
    return [cell.strip() for cell in cells]


def split_lines(lines: dict[int, str]) -> dict[int, list[str]]:
    """Split `lines`, by line number, at the first of `SEPARATORS` that splits the last of them, or else at commas."""
    last_line = lines[max(lines)]
    separator = next((candidate for candidate in SEPARATORS if len(split_line(last_line, candidate)) > 1), ",")
    return {line_number: split_line(line, separator) for line_number, line in lines.items()}
