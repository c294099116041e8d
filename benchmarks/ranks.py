"""How a run scales over real ranks."""

from functools import partial

import numpy as np
from timing import (
    BIN_DIRECTORY,
    TEMPORARY_DIRECTORY,
    build_paper_command,
    print_table,
    run_command,
    time_call,
)

import gms_hpc


def benchmark_scaling() -> None:
    """the paper's full study under mpirun, start-up included"""
    program, *arguments = build_paper_command(output="scaling.h5")
    timings: dict[int, float] = {}
    for rank_count in (1, 2, 4) * 2:
        call = partial(run_command, "mpirun", "-n", rank_count, BIN_DIRECTORY / str(program), *arguments)
        timings[rank_count] = min(time_call(call, 1), timings.get(rank_count, np.inf))
    rows = [
        {"ranks": rank_count, "wall s": seconds, "speed-up": timings[1] / seconds}
        for rank_count, seconds in timings.items()
    ]
    print_table(rows)


def benchmark_mixed_costs() -> None:
    """four ranks on a study whose generator sleeps 2 s at one of eight sizes, against the ideal 12 s"""
    (TEMPORARY_DIRECTORY / "slow_generator.py").write_text(
        "import time, numpy\ndef f(adjacency, rng):\n    time.sleep(2 * (len(adjacency) == 9))\n"
        "    return numpy.eye(len(adjacency)) + 0.05 * adjacency\n"
    )
    (TEMPORARY_DIRECTORY / "mixed.yaml").write_text(
        "{variables: [5, 6, 7, 8, 9, 10, 11, 12], density: 0.3, models: 24, generator: 'slow_generator:f'}"
    )
    command = ["mpirun", "-n", 4, BIN_DIRECTORY / "gms-hpc", "run", "mixed.yaml", "-o", "mixed.h5", "--overwrite", "-q"]
    wall_seconds = time_call(lambda: run_command(*command), 2)
    startup_seconds = time_call(lambda: run_command(*command, "--set", "variables=5"), 2)
    row = {
        "wall s": wall_seconds,
        "of which start-up": startup_seconds,
        "efficiency": 12 / wall_seconds,
        "without start-up": 12 / (wall_seconds - startup_seconds),
    }
    print_table([row])


def benchmark_one_task() -> None:
    """a study of one model: 400 fits that sleep, and 100 million replicates of BH"""
    (TEMPORARY_DIRECTORY / "slow_fit.py").write_text(
        "import time, numpy\ndef f(sample):\n    time.sleep(0.1)\n    return abs(numpy.corrcoef(sample.T)) > 0.2\n"
    )
    (TEMPORARY_DIRECTORY / "one_task.yaml").write_text(
        "{variables: 10, density: 0.3, models: 1, sample_size: 100, network: partial}"
    )

    def time_run(rank_count: int, procedure: str, replicate_count: int, repeat_count: int = 1) -> float:
        settings = [f"--set=procedure={procedure}", f"--set=replicates={replicate_count}", "--overwrite", "-q"]
        command = [BIN_DIRECTORY / "gms-hpc", "run", "one_task.yaml", "-o", f"one_task_{rank_count}.h5", *settings]
        return time_call(lambda: run_command("mpirun", "-n", rank_count, *command), repeat_count)

    rows = []
    for procedure, replicate_count, rank_count in [("slow_fit:f", 400, 8), ("BH", 10**8, 2)]:
        startup_seconds = np.array([time_run(count, procedure, 1, repeat_count=2) for count in (1, rank_count)])
        wall_seconds = np.array([time_run(count, procedure, replicate_count) for count in (1, rank_count)])
        results = [gms_hpc.load(TEMPORARY_DIRECTORY / f"one_task_{count}.h5") for count in (1, rank_count)]
        row = {
            "procedure": procedure,
            "ranks": rank_count,
            "s on one": wall_seconds[0],
            "s on all": wall_seconds[1],
            "speed-up": np.divide(*wall_seconds),
            "without start-up": np.divide(*(wall_seconds - startup_seconds)),
            "same results": results[0].equals(results[1]),
        }
        rows.append(row)
    print_table(rows)
