"""The generator `matrix`, on each file layout that it accepts and on invalid files."""

import numpy as np
import pytest
from support import CASES

import gms_hpc

UPPER_TRIANGLE = np.diag([0.3, 0.25, -0.2, 0.15, 0.1], 1)
PARTIAL_CORRELATIONS = UPPER_TRIANGLE + UPPER_TRIANGLE.T
WITH_UNIT_DIAGONAL = PARTIAL_CORRELATIONS + np.eye(6)
LOWER_TRIANGLE_ROWS = [row[: index + 1] for index, row in enumerate(WITH_UNIT_DIAGONAL)]
NUMBERED_ROWS = [[index, *row] for index, row in enumerate(PARTIAL_CORRELATIONS)]


def format_rows(rows, separator=",", line_end=""):
    return "\n".join(separator.join(map(str, row)) + line_end for row in rows)


LAYOUTS = {
    "no names": format_rows(WITH_UNIT_DIAGONAL, " "),
    "a header": "a,b,c,d,e,f\n" + format_rows(PARTIAL_CORRELATIONS),
    "a separator at the end of each line": format_rows(PARTIAL_CORRELATIONS, line_end=","),
    "a title and a lower triangle": "Supposed\n" + format_rows(LOWER_TRIANGLE_ROWS, ";").replace(".", ","),
    "an upper triangle": format_rows(UPPER_TRIANGLE),
    "pandas' default index": ",0,1,2,3,4,5\n" + format_rows(NUMBERED_ROWS),
    "edges with no header": format_rows([(k + 1, k + 2, UPPER_TRIANGLE[k, k + 1]) for k in range(5)], " "),
    "a matrix": (CASES / "power_from_weights/weights.csv").read_text(),
    "edges": (CASES / "power_from_weights/edges.csv").read_text(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_model(tmp_path, layout):
    (tmp_path / "m.csv").write_text(LAYOUTS[layout])
    model = gms_hpc.generate(generator={"name": "matrix", "file": tmp_path / "m.csv"})
    np.testing.assert_allclose(model.matrix, np.eye(6) - PARTIAL_CORRELATIONS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("source,target,weight\na,b,0.8\nb,c,0.8", "Multiplied by less than 0.884"),
        ("source,target\na,b\nb,c", "have a weight"),
        ("source,target,weight\na,b,1.5", "between −1 and 1"),
        ("source,target,weight\n010,2,0.1\n10,3,0.1", "010 and 10 on line 3 are the same number"),
        ("0,0.2\n0.3,0", "should be symmetric"),
        ("2,0.2\n0.2,2", "diagonal"),
        ("Trial 7\n1 2 0.1\n2 3 0.1", "could be a title or an edge"),
    ],
)
def test_invalid_partial_correlations_are_rejected(tmp_path, text, expected):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(gms_hpc.InputError, match=expected):
        gms_hpc.generate(generator={"name": "matrix", "file": tmp_path / "m.csv"})
