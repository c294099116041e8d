"""The errors that reach users as one message, each with its exit code, and how a message spells an option."""

import contextlib
import difflib
import json
import shlex
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, Literal


class GmsError(Exception):
    """A failure whose message names the cause."""

    exit_code = 1


class InputError(GmsError, ValueError):
    """A study, a file or an argument has to be changed."""

    exit_code = 2


class Infeasible(InputError):
    """No matrix of the requested kind exists on this graph."""


class PluginError(InputError):
    """A plug-in has a fault that does not depend on the sample."""


class PluginCrashError(GmsError):
    """The program that ran a plug-in has ended. That is no failure of one fit, and stops the run."""


class Stopped(GmsError):
    """A signal stopped the run. The same call resumes it."""

    exit_code = 75


class Failure(str):
    """Why a draw or a fit has no result, in one line. It is counted, and stops nothing."""

    traceback = ""

    @classmethod
    def from_traceback(cls, reason: str, traceback: str) -> Failure:
        """Return the failure `reason`, with a plug-in's `traceback` for `replay` to show."""
        failure = cls(reason)
        failure.traceback = traceback
        return failure


def build_unknown_name_error(
    kind: str, name: object, choices: Iterable[str], synonyms: Mapping[str, str] = {}
) -> InputError:
    """Return the error for a `name` of this `kind` that is not in `choices`. It suggests the nearest choice.

    `synonyms` maps other spellings to the choices that they suggest.
    """
    spellings = {choice.lower(): choice for choice in choices}
    meanings = {synonym.lower(): choice for synonym, choice in synonyms.items()} | spellings
    nearest = difflib.get_close_matches(str(name).lower(), meanings, n=1)
    hint = f" Did you mean '{meanings[nearest[0]]}'?" if nearest else ""
    offer = f"Choose from: {', '.join(spellings.values())}." if spellings else "There are none."
    return InputError(f"unknown {kind} '{name}'.{hint} {offer}")


@contextlib.contextmanager
def prefix_input_errors(prefix: str) -> Iterator[None]:
    """Put `prefix` before the message of any `InputError` that the block raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None


def convert_to_gms_error(error: BaseException, rank: int) -> GmsError:
    """Return an `error` that was raised on `rank` as a one-line error that can be sent to other ranks."""
    if isinstance(error, GmsError):
        return error
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return GmsError(f"rank {rank} failed at {frame.filename}:{frame.lineno} with {type(error).__name__}: {error}")


def _format_keyword(name: str, value: Any) -> str:
    if value is None:
        return f"{name}="
    return f'{name}="{value}"' if isinstance(value, str) and '"' not in value else f"{name}={value!r}"


def _format_flag(name: str, value: Any) -> str:
    flag = f"--{name.replace('_', '-')}"
    if value is False:
        return f"--no-{flag.removeprefix('--')}"
    if isinstance(value, list):
        return " ".join(_format_flag(name, item) for item in value)
    if isinstance(value, Mapping):
        return " ".join(f"{flag} {shlex.quote(f'{key}={item}')}" for key, item in value.items())
    return flag if value is None or value is True else f"{flag} {shlex.quote(str(value))}"


def _format_study_key(name: str, value: Any) -> str:
    if value is None:
        return f"'{name}'"
    is_bare_word = isinstance(value, str) and value[:1].isalpha()
    return f"'{name}: {value if is_bare_word else json.dumps(value, ensure_ascii=False, default=str)}'"


_OPTION_FORMATTERS = {"python": _format_keyword, "command": _format_flag, "study": _format_study_key}
_option_style = ContextVar("option_style", default="python")


def format_option(name: str, value: Any = None) -> str:
    """Spell the option `name`, with any `value`, as the current interface takes it.

    `format_option("missing", "impute")` is `--missing impute` in a command, `missing="impute"` in Python, and
    `'missing: impute'` in a study file. `value` is a Boolean for a switch, a list for a repeated option, and a
    mapping for `where`.
    """
    return _OPTION_FORMATTERS[_option_style.get()](name, value)


@contextlib.contextmanager
def use_option_style(style: Literal["python", "command", "study"]) -> Iterator[None]:
    """Make `format_option` spell options for the interface `style` within the block."""
    with _option_style.set(style):
        yield
