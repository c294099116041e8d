"""The latency and the peak memory of the commands."""

import numpy as np
import pandas as pd
from timing import (
    BIN_DIRECTORY,
    PAPER_STUDY_PATH,
    ROOT,
    TEMPORARY_DIRECTORY,
    build_paper_command,
    print_table,
    run_command,
    time_call,
    time_first_run,
)

import gms_hpc


def _write_table(name: str, row_count: int, column_count: int) -> None:
    values = np.random.default_rng(0).standard_normal((row_count, column_count))
    pd.DataFrame(values).add_prefix("x").round(5).to_csv(TEMPORARY_DIRECTORY / name, index=False)


def benchmark_commands() -> None:
    """seconds for whole commands, and for the Python calls"""
    run_command(*build_paper_command("replicates=1"))  # The file has the size of the paper's.
    _write_table("small.csv", 200, 10)
    _write_table("large.csv", 100_000, 50)
    one_task = build_paper_command("models=1", "density=0.5", output="one.h5")
    commands = {
        "python -c 'import numpy'": ["python", "-c", "import numpy"],
        "--help": ["gms-hpc", "--help"],
        "run, one task": one_task,
        "plan, the paper's study": ["gms-hpc", "plan", PAPER_STUDY_PATH],
        "status": ["gms-hpc", "status", "paper.h5"],
        "summarize": ["gms-hpc", "summarize", "paper.h5"],
        "plot, 24 figures": ["gms-hpc", "plot", "paper.h5", "-o", "figures"],
        "report": ["gms-hpc", "report", "paper.h5", "-o", "report.html"],
        "select, 200 × 10": ["gms-hpc", "select", "small.csv"],
        "select, 100,000 × 50": ["gms-hpc", "select", "large.csv"],
        "generate, N = 51": ["gms-hpc", "generate", "--variables=51", "--density=0.1", "--generator=cordoba"],
    }
    small = gms_hpc.read_table(TEMPORARY_DIRECTORY / "small.csv")
    calls = {
        "gms_hpc.load": lambda: gms_hpc.load(TEMPORARY_DIRECTORY / "paper.h5"),
        "gms_hpc.summarize": lambda: gms_hpc.summarize(TEMPORARY_DIRECTORY / "paper.h5"),
        "gms_hpc.select, 200 × 10": lambda: gms_hpc.select(small),
        "gms_hpc.generate, N = 51": lambda: gms_hpc.generate(51, 0.1, generator="cordoba"),
    }
    rows = [{"what": "run, one task, first time", "s": time_first_run(ROOT)}]
    rows += [
        {"what": name, "s": time_call(lambda command=command: run_command(*command))}
        for name, command in commands.items()
    ]
    print_table(rows + [{"what": name, "s": time_call(call)} for name, call in calls.items()])


def benchmark_memory() -> None:
    """peak MB of one process"""
    _write_table("long.csv", 100_000, 20)
    _write_table("huge.csv", 2_500_000, 20)
    many_matrices = (
        "density={start: 0.1, stop: 0.9, count: 25}",
        "models=1",
        "matrices_per_graph=20000",
        "sample_size=",
    )
    large_samples = ("variables=500", "sample_size=10000", "density=0.1", "models=1", "replicates=2")
    five_networks = "network=[partial, pearson, fechner, kendall, partial_tyler]"
    commands = {
        "the paper's study": build_paper_command("models=5", output="m.h5"),
        "100,000 replicates": build_paper_command("models=1", "density=0.5", "replicates=100000", output="m.h5"),
        "N = 500, n = 10,000, five networks, student": build_paper_command(
            *large_samples, five_networks, "distribution={name: student, dof: 3}", output="m.h5"
        ),
        "writing a 1.4 GB file": build_paper_command("models=10000", "replicates=1", output="big.h5"),
        "summarize on that file": ["gms-hpc", "summarize", "big.h5"],
        "writing 25 tasks of 17 MB": build_paper_command(*many_matrices, "variables=5", output="deep.h5"),
        "status on that file": ["gms-hpc", "status", "deep.h5"],
        "summarize on it": ["gms-hpc", "summarize", "deep.h5"],
        f"select, a file of {(TEMPORARY_DIRECTORY / 'huge.csv').stat().st_size / 1e6:.0f} MB": [
            "gms-hpc",
            "select",
            "huge.csv",
        ],
        "select, kendall, 100,000 × 20": ["gms-hpc", "select", "long.csv", "--network=kendall"],
    }
    # A child's peak starts from its parent's size, so a small process starts and measures each one.
    print_table([{"what": name, "MB": _measure_peak_memory(command)} for name, command in commands.items()])
    for name in ("big.h5", "deep.h5", "huge.csv"):
        (TEMPORARY_DIRECTORY / name).unlink()


def _measure_peak_memory(command: list[object]) -> int:
    """Run `command`, and return its peak resident memory in MB."""
    script = (
        "import pathlib, resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "pathlib.Path('peak').write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))"
    )
    run_command("python", "-c", script, BIN_DIRECTORY / str(command[0]), *command[1:])
    return int((TEMPORARY_DIRECTORY / "peak").read_text()) * 1024 // 10**6
