"""The files of the command `power`: power.yaml, which holds its study, power.h5 and power.png.

Comments in power.yaml record which power.h5 the command wrote, and so may replace. A complete file is identified by its
checksum. An unfinished one changes, so it is identified by the checksum of its study, which a user's additions change.
"""

import contextlib
import zlib
from collections.abc import Iterator
from pathlib import Path

import yaml

from gms_hpc.core.file_output import check_not_an_input, write_atomically
from gms_hpc.errors import InputError, format_option
from gms_hpc.storage.header import Header
from gms_hpc.storage.reader import ResultFile
from gms_hpc.storage.resume import get_staging_path
from gms_hpc.study.schema import Study

_MARKER_COMMENT = "# Written by gms-hpc power.\n"


class PowerFiles:
    """The paths of the command's files in `output_directory`."""

    def __init__(self, output_directory: Path) -> None:
        self.study_path = output_directory / "power.yaml"
        self.figure_path = output_directory / "power.png"
        self.results_path = output_directory / "power.h5"

    def check_replaceable(self, source_path: Path, overwrite: bool) -> None:
        """Raise `InputError` if a file is the input `source_path`, or without `overwrite`, if it is a user's."""
        for path in (self.study_path, self.figure_path, self.results_path):
            check_not_an_input([source_path], path)
        if overwrite:
            return
        remedy = f"Name another output directory, or replace the file with {format_option('overwrite', True)}."
        study_text = self._read_marked_text()
        # Only a user's own `run` creates the staging file, and a new result file would delete it.
        foreign_paths = [get_staging_path(self.results_path.resolve())]
        if not study_text:
            foreign_paths += [self.study_path, self.figure_path]
        for path in foreign_paths:
            if path.exists():
                raise InputError(f"{path} exists already. {remedy}")
        if self.results_path.exists():
            comments = (self._format_file_comment(), self._read_study_comment())
            if not any(comment and comment in study_text for comment in comments):
                raise InputError(f"{self.results_path} holds another study. {remedy}")

    @contextlib.contextmanager
    def record_run(self, study: Study, header: Header) -> Iterator[None]:
        """Keep power.yaml valid while the block computes `study` into power.h5, whose header becomes `header`."""
        comment = _format_study_comment(header)
        study_text = yaml.safe_dump(study.to_config(), sort_keys=False, allow_unicode=True)
        # The block may fail, or be killed, before or after it replaces power.h5. So this text covers both files.
        self._write_marked_text(comment + (self._read_marked_text() or study_text).replace(comment, ""))
        try:
            yield
        except BaseException:
            if self._read_study_comment() == comment:
                self._write_marked_text(comment + study_text)
                self.figure_path.unlink(missing_ok=True)  # It shows an earlier study.
            raise
        self._write_marked_text(self._format_file_comment() + study_text)

    def _read_marked_text(self) -> str:
        """Return the text after the marker comment of power.yaml, or "" if there is no such file or comment."""
        text = self.study_path.read_text("utf-8", "replace") if self.study_path.is_file() else ""
        return text.removeprefix(_MARKER_COMMENT) if text.startswith(_MARKER_COMMENT) else ""

    def _write_marked_text(self, text: str) -> None:
        with write_atomically(self.study_path) as temporary_path:
            temporary_path.write_text(_MARKER_COMMENT + text, "utf-8")

    def _format_file_comment(self) -> str:
        checksum = zlib.crc32(self.results_path.read_bytes())
        return f"# It may replace power.h5 while that has the checksum {checksum:08x}.\n"

    def _read_study_comment(self) -> str:
        """Return the comment that identifies the study in power.h5, or "" if that is not a result file."""
        try:
            with ResultFile(self.results_path) as file:
                return _format_study_comment(file.header)
        except InputError:
            return ""


def _format_study_comment(header: Header) -> str:
    checksum = zlib.crc32((header.attributes["study"] + header.attributes["identity"]).encode())
    return f"# It may replace power.h5 while the study in that has the checksum {checksum:08x}.\n"
