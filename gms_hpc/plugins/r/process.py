"""The R subprocess of this rank. As a separate process, its crash can be reported, and a stop can kill it at once."""

import atexit
import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gms_hpc.errors import PluginCrashError, PluginError
from gms_hpc.plugins.r.serialization import decode_value, encode_value

_SERVER_SCRIPT = Path(__file__).with_name("server.R")
_EXEC_WRAPPER = Path(__file__).with_name("exec_wrapper.py")
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "MC_CORES"), "1"
)
_EXIT_TIMEOUT_SECONDS = 1
# At most one entry: the process of the study directory that was used last.
_processes: dict[Path, RProcess] = {}


class RProcess:
    """An R process that runs `server.R`, with one pipe for requests and one for responses."""

    def __init__(self, study_directory: Path) -> None:
        """Start R in `study_directory`, from which it reads .Renviron and .Rprofile, and so activates renv."""
        self.study_directory = study_directory
        if not study_directory.is_dir():
            raise PluginError(f"cannot start R: the study directory {study_directory} does not exist.")
        rscript = _find_rscript()
        request_reader, request_writer = os.pipe()
        response_reader, response_writer = os.pipe()
        self._requests = os.fdopen(request_writer, "wb")
        self._responses = os.fdopen(response_reader, "rb")
        command = [str(rscript), str(_SERVER_SCRIPT), str(request_reader), str(response_writer)]
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", str(_EXEC_WRAPPER), *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=(request_reader, response_writer),
            cwd=study_directory,
            env=os.environ | _SINGLE_THREAD_ENVIRONMENT,
            start_new_session=True,
        )
        os.close(request_reader)
        os.close(response_writer)
        # The keys of the functions that it has loaded.
        self.loaded_keys: set[str] = set()
        atexit.register(self.close)
        profile = self._describe_profile()
        # The packages that the profile refers to.
        self.profile_packages: list[str] = profile["packages"]
        environment_file = os.environ.get("R_ENVIRON_USER") or ".Renviron"
        # The contents of each startup file when R started, or None if it did not exist.
        self.startup_files = self._read_files([environment_file, *profile["files"]])

    def _describe_profile(self) -> dict[str, Any]:
        """Return the "files" and the "packages" that the user's R profile refers to."""
        profile_path = os.environ.get("R_PROFILE_USER") or ".Rprofile"
        request = {"directory": str(self.study_directory), "profile": profile_path}
        try:
            return self.send_request(request, profile_path)["value"]
        except PluginCrashError:
            raise PluginError(f"R exits on startup in {self.study_directory}. Run R there to see the error.") from None

    def _read_files(self, names: Iterable[str]) -> dict[str, bytes | None]:
        paths = {name: self.study_directory / Path(name).expanduser() for name in names}
        return {name: path.read_bytes() if path.is_file() else None for name, path in paths.items()}

    def has_stale_startup_files(self) -> bool:
        """Return whether a startup file has been created, edited or deleted since R started."""
        return self._read_files(self.startup_files) != self.startup_files

    def has_exited(self) -> bool:
        """Return whether R has exited, as it does when the thread that started it ends."""
        return self._process.poll() is not None

    def send_request(self, request: dict[str, Any], code_name: str) -> dict[str, Any]:
        """Return R's response to `request`. If R exits, raise `PluginCrashError`, which names `code_name`."""
        try:
            self._requests.write(encode_value(request))
            self._requests.flush()
            return decode_value(self._responses)
        except EOFError, BrokenPipeError:
            exit_code = self._process.wait()
            self.close()
            cause = f"by signal {signal.Signals(-exit_code).name}" if exit_code < 0 else f"with status {exit_code}"
            raise PluginCrashError(f"R ended {cause} in {code_name}.") from None
        except BaseException:  # The pending response would be read as that of the next request.
            self.kill()
            raise

    def close(self) -> None:
        """Close the request pipe, so that R exits and removes its temporary directory. Kill it after a timeout."""
        atexit.unregister(self.close)
        _processes.pop(self.study_directory, None)
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._requests.close()
            self._process.wait(_EXIT_TIMEOUT_SECONDS)
        self._responses.close()
        self._process.kill()
        self._process.wait()

    def kill(self) -> None:
        """Kill R and its child processes immediately."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self.close()


def _find_rscript() -> Path:
    rscript = shutil.which("Rscript")
    if not rscript:
        raise PluginError(
            "a function in R needs R, and Rscript is not on the PATH. Install R, as with 'apt install r-base' or "
            "'conda install r-base', or load your cluster's module for it."
        )
    return Path(rscript).absolute()


def get_r_process(study_directory: Path, *, refresh: bool = False) -> RProcess:
    """Return an R that has started in `study_directory`. With `refresh`, restart it if a startup file has changed."""
    for process in list(_processes.values()):
        is_reusable = not process.has_exited() and process.study_directory == study_directory
        if not is_reusable or (refresh and process.has_stale_startup_files()):
            process.close()
    if study_directory not in _processes:
        _processes[study_directory] = RProcess(study_directory)
    return _processes[study_directory]
