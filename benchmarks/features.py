"""Each feature at a typical size and at ten times that, to show where cost grows faster than the job."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from timing import TEMPORARY_DIRECTORY, print_table, time_call, time_model

import gms_hpc
from gms_hpc.data_analysis.figures.graph import draw_selection

SIZES = ((17, 230), (17, 2300), (170, 2300))
GAUSSIAN = {"name": "gaussian"}
POSITIVE = {"name": "diagonal_shift", "plus": 1}
SWEEP = {"sweep": {"penalty": {"start": 0.05, "stop": 0.6, "count": 10}}}
STUDIES = {
    "partial_auto": {"network": "partial_auto"},
    "lognormal margins": {"network": "partial_auto", "distribution": GAUSSIAN | {"margins": "lognormal"}},
    "Likert margins of Student rows": {"distribution": {"name": "student", "dof": 4, "margins": "likert"}},
    "Kendall on Likert margins": {"network": "kendall", "distribution": GAUSSIAN | {"margins": "likert"}},
    "serial rows": {"network": "partial_auto", "distribution": GAUSSIAN | {"serial": 0.5}},
    "prewhiten": {"network": {"name": "partial_auto", "prewhiten": True}, "distribution": GAUSSIAN | {"serial": 0.5}},
    "clusters": {"network": {"name": "partial_auto", "cluster": True}, "distribution": GAUSSIAN | {"cluster": 10}},
    "default on Likert margins": {"network": "partial_auto", "distribution": GAUSSIAN | {"margins": "likert"}},
    "partial_latent": {"network": "partial_latent", "distribution": GAUSSIAN | {"margins": "binary"}},
    "adjust": {"network": {"name": "partial_auto", "adjust": True}, "distribution": GAUSSIAN | {"confounder": 1}},
    "impute": {"network": {"name": "partial", "missing": "impute"}, "distribution": GAUSSIAN | {"missing": 0.03}},
    "max_t": {"procedure": "max_t"},
    "tree": {"target": "tree", "procedure": "tree", "network": "kendall", "generator": POSITIVE, "density": [0.5]},
    "threshold": {"target": {"name": "threshold", "above": 0.2}},
    "difference": {"target": {"name": "difference", "removed": 0.25}},
    "weights' metrics and coverage": {"metrics": ["weight_correlation", "strength_correlation", "coverage"]},
    "AUC and AP": {"metrics": ["AUC", "AP"]},
    "partial_gfc": {"network": "partial_gfc"},
    "glasso by EBIC": {"procedure": "glasso"},
    "glasso by CV": {"procedure": {"name": "glasso", "penalty": "cv"}},
    "glasso by StARS": {"procedure": {"name": "glasso", "penalty": "stars"}},
    "glasso with every metric": {"procedure": {"name": "glasso", "penalty": 0.1}, "metrics": ["AP", "KL", "frobenius"]},
    **{
        f"ten penalties, tuned by {rule}": {"procedure": {"name": "glasso", "tuning": rule} | SWEEP}
        for rule in ("oracle", "validation", "cv", "ebic", "stars")
    },
    "glasso with norms and signs": {
        "procedure": {"name": "glasso", "penalty_multiplier": 2},
        "metrics": ["spectral_norm", "l1_norm", "sign_recovery", "PPV"],
    },
    "paired difference": {
        "target": {"name": "difference", "pair_count": 3, "effect_size": 0.02, "paired": 0.5},
        "network": {"name": "partial", "cluster": True},
    },
    "row factor removed": {"network": {"name": "partial", "row_factor": "remove"}},
    "constant rows dropped": {
        "network": {"name": "partial", "constant_rows": "drop"},
        "distribution": GAUSSIAN | {"margins": "likert"},
    },
    "clr": {
        "procedure": {"name": "glasso", "penalty": 0.1, "transform": "clr"},
        "distribution": GAUSSIAN | {"margins": "lognormal"},
    },
    "default on Likert margins of Student rows": {
        "network": "partial_auto",
        "distribution": {"name": "student", "dof": 4, "margins": "likert"},
    },
}


def benchmark_studies() -> None:
    """ms per replicate through gms_hpc.run, with three edges a node"""
    rows = []
    for name, config in STUDIES.items():
        rows.append({"study": name})
        for variable_count, n in SIZES:
            replicate_count = 20 if variable_count < 100 else 2
            study = {
                "variables": variable_count,
                "density": [3 / variable_count],
                "sample_size": n,
                "replicates": replicate_count,
            }
            defaults = {"generator": "diagonal_shift", "network": "partial", "procedure": "BH"}
            rows[-1][f"N={variable_count} n={n}"] = time_model(study | defaults | config, 0.4) / replicate_count * 1e3
    print_table(rows)


def benchmark_tyler() -> None:
    """ms per replicate of partial_tyler on Student(3) rows, through gms_hpc.run"""
    config = {
        "density": [0.1],
        "network": "partial_tyler",
        "procedure": "BH",
        "distribution": {"name": "student", "dof": 3},
    }
    rows = []
    for variable_count, n, replicate_count in ((200, 205, 2), (100, 300, 20)):
        study = config | {"variables": variable_count, "sample_size": n, "replicates": replicate_count}
        rows.append({"N": variable_count, "n": n, "ms": time_model(study) / replicate_count * 1e3})
    print_table(rows)


def _iterate_table_calls(variable_count: int, n: int) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield the name and the call of each benchmark on a table of `n` rows and `variable_count` columns."""
    table = pd.DataFrame(
        gms_hpc.generate(variable_count, 3 / variable_count, generator="diagonal_shift").sample(n)
    ).add_prefix("x")
    incomplete_table = table.mask(np.random.default_rng(0).random(table.shape) < 0.03)
    ages = np.random.default_rng(1).uniform(20, 80, n)
    waves = table.assign(wave=np.arange(n) % 2, person=np.arange(n) // 2)
    table.round(4).to_csv(TEMPORARY_DIRECTORY / "table.csv", index=False)
    yield "select", partial(gms_hpc.select, table)
    yield "select, from CSV", partial(gms_hpc.select, TEMPORARY_DIRECTORY / "table.csv")
    yield "select, skewed", partial(gms_hpc.select, np.exp(table))
    yield "select, prewhitened", partial(gms_hpc.select, table, transform="prewhiten")
    yield "select, in clusters", partial(gms_hpc.select, table.assign(person=np.arange(n) // 10), cluster="person")
    yield "select, 3% imputed", partial(gms_hpc.select, incomplete_table, missing="impute")
    yield "select, 100 resamples", partial(gms_hpc.select, table, bootstrap=100)
    yield "select, glasso", partial(gms_hpc.select, table, procedure="glasso")
    yield "select, Likert", partial(gms_hpc.select, (table / table.std()).clip(-1, 2).round())
    yield "select, adjusted", partial(gms_hpc.select, table.assign(site=np.arange(n) % 7), adjust="site")
    yield "select, two groups", partial(gms_hpc.select, table.assign(arm=np.arange(n) % 2), compare="arm")
    yield "select, max_t", partial(gms_hpc.select, table, procedure="max_t")
    yield "select, tree", partial(gms_hpc.select, table, procedure="tree")
    yield "select, fewer rows than columns", partial(gms_hpc.select, table[: variable_count - 3])
    yield "select, a numeric covariate", partial(gms_hpc.select, table.assign(age=ages), adjust="age")
    yield "select, paired groups", partial(gms_hpc.select, waves, compare="wave", cluster="person")
    yield "select, row factor removed", partial(gms_hpc.select, np.exp(table), row_factor="remove")
    yield "select, and a figure", lambda: draw_selection(gms_hpc.select(table), TEMPORARY_DIRECTORY / "graph.png")
    yield "power", partial(gms_hpc.power, table)
    if variable_count < 100:  # Each of its thousand fits would take a second.
        items = GAUSSIAN | {"margins": "likert"}
        chain = 0.3 * (np.eye(variable_count, k=1) + np.eye(variable_count, k=-1))
        yield "power, for Likert items", partial(gms_hpc.power, model=chain, distribution=items, sample_size=[n])


def _iterate_result_calls(model_count: int) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield the name and the call of each benchmark on result files of `model_count` models."""
    study = {
        "variables": 11,
        "density": [0.1, 0.2, 0.4],
        "models": model_count,
        "sample_size": [50, 90],
        "replicates": 2,
    }
    paths = (TEMPORARY_DIRECTORY / f"{number}.h5" for number in itertools.count())
    run = partial(gms_hpc.run, overwrite=True, quiet=True)
    first = run(study | {"procedure": "BH"}, next(paths))
    second = run(study | {"procedure": ["H", "B"]}, next(paths))

    def add_model() -> None:
        copy = next(paths)
        copy.write_bytes(first.read_bytes())
        gms_hpc.run(study | {"procedure": "BH", "models": model_count + 1}, copy, quiet=True)

    yield "add a model", add_model
    yield "merge", partial(gms_hpc.merge, [first, second], next(paths), overwrite=True)
    yield "replay", partial(gms_hpc.replay, second, density=0.2, sample_size=50, network="partial")
    yield "summarize", partial(gms_hpc.summarize, second)
    yield "report", partial(gms_hpc.report, second, TEMPORARY_DIRECTORY / "report.html")


def benchmark_calls() -> None:
    """ms for a Python call"""
    tables = {f"N={variable_count} n={n}": _iterate_table_calls(variable_count, n) for variable_count, n in SIZES}
    for columns in (
        tables,
        {f"{model_count} models": _iterate_result_calls(model_count) for model_count in (700, 7000)},
    ):
        rows: dict[str, dict[str, object]] = {}
        for column, calls in columns.items():
            for name, call in calls:
                elapsed = time_call(call, 1)
                if elapsed <= 5:
                    elapsed = time_call(call, 2)
                rows.setdefault(name, {"call": name})[column] = elapsed * 1e3
        print_table(list(rows.values()))
