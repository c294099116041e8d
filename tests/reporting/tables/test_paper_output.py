"""Tables and figures for a paper."""

import re
import shutil
import subprocess
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from support import run_study

import gms_hpc
from gms_hpc.reporting.figures.style import build_palette
from gms_hpc.reporting.summary import Summary
from gms_hpc.reporting.tables.latex_text import escape_latex, list_engine_requirements

SPECIAL_LABEL = r"=a_b & 50% #1 $x$ {\bad} [y] ~^ <z> | *"
STUDY = {
    "variables": [6, 9],
    "degree": 2,
    "generator": "uniform",
    "models": 30,
    "replicates": 4,
    "sample_size": [30, 90],
    "network": ["partial", "partial_gfc"],
    "procedure": [
        "BH",
        "oracle_BH",
        {"name": "mb", "penalty": 0.2, "label": SPECIAL_LABEL},
        {"name": "glasso", "sweep": {"penalty": [0.1, 0.3]}},
    ],
    "metrics": ["AP"],
}


@pytest.fixture(scope="module")
def result_path(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("paper"), STUDY)


def test_table_matches_the_summary_and_marks_the_best_mean(result_path, cli):
    command = [
        "summarize",
        result_path,
        "--rows",
        "method",
        "--columns",
        "sample_size,metric",
        "--where",
        "variables=9",
    ]
    assert cli(*command, "--where", "metric=TPR", "--where", "metric=FDR", "-o", "t.csv")[0] == 0
    cells = pd.read_csv("t.csv", index_col="method")
    assert list(cells) == ["n = 30, TPR", "n = 30, FDR", "n = 90, TPR", "n = 90, FDR"]
    tests = [f"{network} + {name}" for network in STUDY["network"] for name in ("BH", "oracle_BH")]
    assert list(cells.index) == [*tests, f"'{SPECIAL_LABEL}", "glasso(penalty=0.1)", "glasso(penalty=0.3)"]
    for column, (sample_size, metric) in zip(cells, [(30, "TPR"), (30, "FDR"), (90, "TPR"), (90, "FDR")], strict=True):
        summary = gms_hpc.summarize(result_path, where={"variables": 9, "sample_size": sample_size, "metric": metric})
        expected = summary.iloc[[0, 1, 5, 6, 2, 3, 4]]  # The table lists the tests before the estimators.
        fields = cells[column].str.extract(r"(?P<mean>[\d.]+)(?P<mark>\*?) \((?P<se>[\d.]+)\)")
        assert fields["mean"].astype(float).tolist() == pytest.approx(expected["mean"].tolist(), abs=0.0051)
        assert fields["se"].astype(float).tolist() == pytest.approx(expected["se"].tolist(), abs=0.0051)
        ranked_means = fields["mean"].astype(float)[~fields.index.str.contains("oracle")]
        best_mean = ranked_means.max() if metric == "TPR" else ranked_means.min()
        assert set(fields.index[fields["mark"] == "*"]) == set(ranked_means.index[ranked_means == best_mean])


def test_table_marks_means_that_exclude_undefined_values(tmp_path, cli):
    """AUC is undefined on an empty graph."""
    study = {"variables": 6, "density": [0, 0.5], "models": 2, "replicates": 2, "sample_size": 30}
    results = run_study(tmp_path, study | {"network": "partial", "procedure": "BH", "metrics": "AUC"})
    command = ["summarize", results, "--rows", "density", "--metrics"]
    for name in ("t.csv", "t.tex"):
        assert cli(*command, "AUC,TPR", "-o", name)[0] == 0
    cells = pd.read_csv("t.csv", index_col="density")
    assert cells.map(lambda cell: cell.endswith("‡")).to_numpy().tolist() == [[True, False], [False, False]]
    assert Path("t.tex").read_text().count(r"$^\ddagger$") == 1
    assert "‡ The metric has no value on some samples" in cli(*command, "AUC")[1]
    assert "‡" not in cli(*command, "TPR")[1]


@pytest.mark.parametrize(("procedure", "has_level"), [("BH", True), ("glasso", False)])
def test_caption_has_a_level_only_if_a_selected_method_uses_it(result_path, cli, procedure, has_level):
    _, stdout, _ = cli(
        "summarize", result_path, "--rows", "method", "--metrics", "TPR", "--where", f"procedure={procedure}"
    )
    assert ("α = 0.05" in stdout) == has_level


def test_labels_are_escaped_in_latex_and_markdown(result_path, cli):
    for name in ("t.tex", "t.md"):
        assert cli("summarize", result_path, "--rows", "variables,method", "--metrics", "TPR,MCC", "-o", name)[0] == 0
    assert r"=a\_b \& 50\% \#1 \$x\$ \{\textbackslash{}bad\} {[}y{]}" in Path("t.tex").read_text()
    lines = [line for line in Path("t.md").read_text().splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {7}
    assert r"\<z\> \| \*" in lines[6]


@pytest.mark.latex
def test_latex_table_compiles_and_prints_the_labels(result_path, cli):
    assert shutil.which("pdflatex")
    assert cli("summarize", result_path, "--rows", "method,variables", "--metrics", "TPR,AP", "-o", "t.tex")[0] == 0
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\tiny\input{t}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, stdin=subprocess.DEVNULL, timeout=300)
    assert "50% #1 $x$" in subprocess.run(["pdftotext", "paper.pdf", "-"], capture_output=True, text=True).stdout


@pytest.mark.latex
def test_math_symbols_compile_and_other_scripts_require_lualatex(tmp_path):
    symbols = "".join(character for character in map(chr, range(128, 9000)) if escape_latex(character) != character)
    assert {*"βλ≤Ω²−"} < set(symbols)
    text = escape_latex(f"{symbols} Šidák é")
    assert not list_engine_requirements(text)
    (tmp_path / "p.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{text}\end{{document}}")
    subprocess.run(
        ["pdflatex", "-halt-on-error", "p.tex"], check=True, stdin=subprocess.DEVNULL, timeout=300, cwd=tmp_path
    )
    assert "(Cyrillic). Compile with LuaLaTeX" in list_engine_requirements(escape_latex("метод"))[0]


@pytest.mark.parametrize("setting", ["axes.formatter.use_mathtext", "text.usetex"])
def test_matplotlib_math_settings_do_not_change_tick_labels(result_path, tmp_path, setting):
    with matplotlib.rc_context({setting: True}):
        (figure, *_) = gms_hpc.plot(result_path, tmp_path, metrics="TPR", formats="svg", where={"sample_size": 90})
    assert "mathdefault" not in figure.read_text()
    assert ">0.4<" in figure.read_text()


def test_methods_without_the_x_option_are_constant_lines(result_path, tmp_path):
    (figure, *_) = gms_hpc.plot(result_path, tmp_path, x="penalty", lines="method", metrics="TPR", formats="svg")
    assert ">partial + BH<" in figure.read_text()
    assert "A level line" in figure.read_text()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--rows", "method", "--columns", "variables"], "sample_size has several values"),
        (["--rows", "method,network"], "name each axis once"),
        (["--rows", "methods"], "Did you mean 'method'"),
    ],
)
def test_invalid_table_axes_are_rejected(result_path, cli, arguments, expected):
    exit_code, _, stderr = cli("summarize", result_path, *arguments)
    assert exit_code == 2
    assert expected in stderr


def test_method_style_is_independent_of_the_selection(result_path):
    full_summary = Summary.from_results(result_path)
    glasso_summary = Summary.from_results(result_path, where={"procedure": "glasso"})
    by_procedure = build_palette("procedure", full_summary.components, full_summary.coordinates["procedure"].tolist())
    assert (
        build_palette("procedure", glasso_summary.components, ["glasso"])["glasso"]
        == by_procedure["glasso(penalty=0.1)"]
    )
    by_method = build_palette("method", full_summary.components, [])
    assert by_method[SPECIAL_LABEL] == by_procedure[SPECIAL_LABEL]
    assert by_method["partial + BH"] == by_procedure["BH"]
    assert len({by_method[name].color for name in ("partial + BH", "partial_gfc + BH", SPECIAL_LABEL, "glasso")}) == 4
    assert len({style.width for style in by_method.values()}) == 1


def test_sweep_is_one_labeled_curve(result_path, tmp_path):
    files = gms_hpc.plot(result_path, tmp_path, lines="method", where={"sample_size": 90}, formats=["svg"])
    assert {file.stem for file in files} == {
        f"{kind}_n90" for kind in ("errors", "quality", "measures", "roc", "precision_recall")
    }
    text = (tmp_path / "precision_recall_n90.svg").read_text()
    assert text.count(">glasso<") == 1
    assert "penalty = 0.3" in text


@pytest.mark.latex
def test_a_wide_latex_table_fits_its_page_and_keeps_every_cell(result_path, cli):
    arguments = "summarize", result_path, "--rows", "method", "--metrics", "TPR,FDR,MCC,F1,AP"
    assert cli(*arguments, "-o", "t.tex")[0] == cli(*arguments, "-o", "t.csv")[0] == 0
    Path("paper.tex").write_text(r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{t}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, stdin=subprocess.DEVNULL, timeout=300)
    assert "Overfull \\hbox" not in Path("paper.log").read_text("latin-1")
    text = subprocess.run(["pdftotext", "paper.pdf", "-"], capture_output=True, text=True).stdout
    standard_errors, expected = (
        sorted(re.findall(r"\(\d\.\d+\)", source)) for source in (text, Path("t.csv").read_text())
    )
    assert standard_errors == expected
    assert len(expected) > 40
