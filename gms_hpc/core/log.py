"""The package's log. Progress and warnings go to standard error, unless a program configures the logger `gms_hpc`."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from typing import TextIO

from gms_hpc.core.formatting import replace_control_characters

PACKAGE_LOGGER = logging.getLogger("gms_hpc")


class _StandardErrorHandler(logging.StreamHandler[TextIO]):
    """Writes to the current `sys.stderr`, which a notebook or a test may have replaced since the import."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


class _PrintableFormatter(logging.Formatter):
    """Messages hold users' labels, whose control characters a terminal would obey."""

    def format(self, record: logging.LogRecord) -> str:
        return replace_control_characters(super().format(record))


def get_logger(name: str) -> logging.Logger:
    """Return the logger of the module `name`, and give the package's logger its default handler if it has none."""
    if not PACKAGE_LOGGER.handlers:
        handler = _StandardErrorHandler()
        handler.setFormatter(_PrintableFormatter())
        PACKAGE_LOGGER.addHandler(handler)
        PACKAGE_LOGGER.setLevel(PACKAGE_LOGGER.level or logging.INFO)
        PACKAGE_LOGGER.propagate = False  # A handler of the root logger would print each message again.
    return logging.getLogger(name)


@contextlib.contextmanager
def suppress_progress() -> Iterator[None]:
    """Log only warnings within the block."""
    previous_level = PACKAGE_LOGGER.level
    PACKAGE_LOGGER.setLevel(max(previous_level, logging.WARNING))
    try:
        yield
    finally:
        PACKAGE_LOGGER.setLevel(previous_level)
