"""The `gms-hpc` command: arguments, printing and exit codes. Each handler imports what it needs when it runs."""

import gc
import io
import os
import pkgutil
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import NoReturn

from gms_hpc.cli.parser import build_parser
from gms_hpc.core.formatting import replace_control_characters
from gms_hpc.errors import GmsError, InputError, use_option_style
from gms_hpc.parallel.executor import open_command_communicator
from gms_hpc.parallel.launcher import get_launcher_size_and_rank


def run_program() -> NoReturn:
    """Run the process's command, and exit with its code."""
    exit_code = main()
    gc.freeze()  # The collection at the exit would traverse every imported library, for a tenth of a second.
    sys.exit(exit_code)


@use_option_style("command")
def main(argv: Sequence[str] | None = None) -> int:
    """Run the command given by `argv`, by default the process's arguments, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # UTF-8 like every output file, whatever the locale's encoding.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        arguments = _parse_arguments(sys.argv[1:] if argv is None else argv)
        if arguments is None:
            return 0
        handler = pkgutil.resolve_name(arguments.handler)
        exit_code = handler(arguments)
        sys.stdout.flush()
        return exit_code or 0
    except GmsError as error:
        return _report_error(str(error), error.exit_code)
    except BrokenPipeError:  # The reader, such as head, has closed the pipe. The final flush must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _report_error(str(error), 1)
    except MemoryError:
        return _report_error("out of memory.", 1)
    except KeyboardInterrupt:
        return _report_error("interrupted.", 1)


def _parse_arguments(argv: Sequence[str]) -> Namespace | None:
    """Parse `argv`. In a parallel `run`, only rank 0 raises a usage error, and the other ranks return None."""
    try:
        arguments, unknown_arguments = build_parser(argv).parse_known_args(argv)
        if unknown_arguments:  # argparse would point to the help of the whole program.
            raise InputError(
                f"unrecognized arguments: {' '.join(unknown_arguments)}. See 'gms-hpc {arguments.command} --help'."
            )
    except InputError:
        rank_count, _ = get_launcher_size_and_rank()
        if rank_count <= 1 or argv[:1] != ["run"]:
            raise
        with open_command_communicator():  # It suppresses the error on all ranks but 0.
            raise
        return None
    return arguments


def _report_error(message: str, exit_code: int) -> int:
    """Print `message` to standard error, and return `exit_code`."""
    lines = map(replace_control_characters, message.split("\n"))
    print("gms-hpc:", "\n".join(lines), file=sys.stderr)
    return exit_code
