"""What one computing rank asks of the file system, which a cluster multiplies by the number of ranks."""

import re
import shutil

from timing import BIN_DIRECTORY, TEMPORARY_DIRECTORY, build_paper_command, print_table, run_command

CALL_PATTERNS = {
    "opens": r"open(at)?\(",
    "stats": r"(l?stat|fstat|newfstatat|statx)\(",
    "directory reads": r"getdents64\(",
    "writes to the Numba cache": r"(mkdir\w*\(.*__pycache__|openat\(.*__pycache__.*O_(CREAT|TMPFILE))",
}


def benchmark_startup() -> None:
    """the file-system calls of rank 1 of 2 on the paper's study with 2 models, with warm caches, by strace"""
    strace_path = shutil.which("strace")
    if not strace_path:
        print("strace is not installed.")
        return
    program, *arguments = build_paper_command("models=2", "replicates=10", output="startup.h5")
    command = [BIN_DIRECTORY / str(program), *arguments]
    trace_path = TEMPORARY_DIRECTORY / "startup.trace"
    tracer = [strace_path, "-o", trace_path, "-e", "trace=%file,%fstat,getdents64"]
    for _ in range(2):  # The first run fills the caches, that of Python's bytecode too.
        run_command("mpirun", "-n", 1, *command, ":", "-n", 1, *tracer, *command, PYTHONDONTWRITEBYTECODE="")
    # Linux keeps these directories in memory. MPI reads them to find the hardware.
    lines = [line for line in trace_path.read_text().splitlines() if not re.search(r'"/(sys|proc|dev)\b', line)]
    counts = {name: sum(bool(re.match(pattern, line)) for line in lines) for name, pattern in CALL_PATTERNS.items()}
    print_table([{"calls": sum(line[0].isalpha() for line in lines), **counts}])
