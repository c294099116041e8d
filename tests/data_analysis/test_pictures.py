"""The pictures of `select`, and the groups and positions of their nodes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection

import gms_hpc
from gms_hpc.data_analysis.figures import graph, intervals
from gms_hpc.data_analysis.figures.edges import route_edge

NAMES = ["010", "NA", "=b", "c", "d", "e"]


@pytest.fixture
def frame():
    return pd.DataFrame(gms_hpc.generate(6, 0.5, generator="cordoba").sample(400), columns=NAMES)


@pytest.fixture
def figures(monkeypatch):
    """Collect the figures that would be saved."""
    saved_figures = []
    for module in (graph, intervals):
        monkeypatch.setattr(module, "save_with_notes", lambda figure, _: saved_figures.append(figure) or [])
    return saved_figures


def list_lines(panel):
    return [collection for collection in panel.collections if isinstance(collection, LineCollection)]


def test_written_positions_are_read_back_for_another_table(frame, cli):
    frame.to_csv("first.csv", index=False)
    frame.iloc[:50, :0:-1].to_csv("second.csv", index=False)
    assert cli("select", "first.csv", "--nodes", "first_nodes.csv")[0] == 0
    assert cli("select", "second.csv", "--layout", "first_nodes.csv", "--nodes", "second_nodes.csv")[0] == 0
    expected, actual = (
        pd.read_csv(f"{name}_nodes.csv", index_col="variable", keep_default_na=False)[["x", "y"]]
        for name in ("first", "second")
    )
    pd.testing.assert_frame_equal(actual, expected[:0:-1])
    assert not expected.duplicated().any()


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("variable,group\n", "{},{}"),
        ("", "{}\t{}"),
        ("My groups\n\nGROUP;Node\n", "{1};{0}"),
        ("item,scale\n", "{}, {}"),
    ],
)
def test_node_groups_are_read_as_people_save_them(frame, tmp_path, header, template):
    expected = ["low mood", "sleep"] * 3
    names = [*NAMES[:3], "C", "d", "e", "unused"]
    (tmp_path / "groups.csv").write_text(
        header + "\n".join(map(template.format, names, [*expected, "other"], strict=True))
    )
    selection = gms_hpc.select(frame, node_groups=tmp_path / "groups.csv")
    assert selection.nodes["node_group"].tolist() == expected
    assert selection.graph.nodes["NA"]["node_group"] == "sleep"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"node_groups": {"c": "x"}}, "in the node groups, the table has no row for '010', 'NA'"),
        ({"layout": dict.fromkeys(NAMES, (0, "left"))}, "in the layout, the x or y of '010'"),
        ({"layout": pd.DataFrame({"variable": ["c", "c"], "x": [0, 1], "y": 0})}, "'c' has two rows that differ"),
        ({"layout": 3}, "expected a file"),
        ({"layout": "absent.csv"}, "No such file"),
    ],
)
def test_invalid_node_tables_name_the_cause(frame, options, message):
    with pytest.raises(gms_hpc.InputError, match=message):
        gms_hpc.select(frame, **options)


def test_a_group_keeps_its_color_where_other_groups_are_absent(frame, figures):
    groups = dict(zip(NAMES, "aabbcc", strict=True))
    for table in (frame, frame[NAMES[2:]]):
        graph.draw_selection(gms_hpc.select(table, node_groups=groups), Path())
    colors, other_colors = (
        {text.get_text(): text.get_bbox_patch().get_facecolor() for text in figure.axes[0].texts} for figure in figures
    )
    assert [other_colors[name] for name in NAMES[2:]] == [colors[name] for name in NAMES[2:]]
    assert len({colors[name] for name in NAMES}) == 3


def test_a_comparison_has_one_scale_of_widths_and_names_its_groups(figures):
    rows = gms_hpc.generate(25, 0.3, generator="cordoba").sample(3100)
    selection = gms_hpc.select(pd.DataFrame(rows).assign(wave=np.repeat([1, 2], [3000, 100])), compare="wave")
    assert selection.groups["1"].edges["selected"].sum() > 60 > selection.groups["2"].edges["selected"].sum()
    graph.draw_selection(selection, Path())
    slopes = []
    for panel, group in zip(figures[0].axes, selection.groups.values(), strict=False):
        max_width = max(max(lines.get_linewidths()) for lines in list_lines(panel))
        slopes.append((max_width - 0.4) / np.abs(group.build_weight_matrix()).max())
    assert slopes[0] == pytest.approx(slopes[1])
    titles = [panel.get_title() for panel in figures[0].axes]
    assert titles == ["wave = 1 (n = 3,000)", "wave = 2 (n = 100)", "wave = 2 minus wave = 1: no difference found"]
    assert selection.methods.count("The column 'wave' gave the groups '1' (3,000 rows) and '2' (100 rows).") == 1
    sentences = selection.methods.split(". ")
    assert len(set(sentences)) == len(sentences)


def test_an_edge_bends_around_a_node_between_its_ends(figures):
    rows = np.random.default_rng(0).standard_normal((200, 3))
    rows[:, 2] += rows[:, 0]
    graph.draw_selection(gms_hpc.select(rows, layout={0: (0, 0), 1: (1, 0), 2: (2, 0)}), Path())
    panel = figures[0].axes[0]
    (arc,) = list_lines(panel)[0].get_segments()
    box = panel.texts[1].get_bbox_patch().get_window_extent()
    assert not box.count_contains(panel.transData.transform(arc))
    np.testing.assert_allclose(arc[[0, -1]], [[-1, 0], [1, 0]], atol=0.02)
    assert route_edge(np.zeros(2), np.array([100.0, 0]), np.array([[[40.0, -90], [60, 90]]]))[1]


@pytest.mark.parametrize("selected_count", [5, 130, 500])
def test_the_intervals_figure_has_every_selected_pair(figures, selected_count):
    values = np.linspace(0.1, 0.9, 600)
    edges = pd.DataFrame({"source": "a", "target": "b", "value": values, "lower": values - 0.1, "upper": values + 0.1})
    intervals.draw_intervals(edges.assign(selected=np.arange(600) < selected_count), 95, Path())
    drawn_values = np.concatenate([panel.collections[1].get_offsets()[:, 0] for panel in figures[0].axes])
    assert np.isin(values[:selected_count], drawn_values).all()
    assert len(drawn_values) == max(selected_count, 80)


def test_the_centrality_figure_explains_its_bars(frame, figures):
    intervals.draw_nodes(gms_hpc.select(frame, bootstrap=10).nodes, 90, Path())
    assert "holds 90% of new samples" in figures[0].get_supxlabel()


def test_node_tables_are_unicode_whatever_the_encoding_of_the_data(frame, cli):
    frame.rename(columns={"c": "Größe"}).to_csv("t.csv", index=False, encoding="cp1252")
    group_table = "\n".join(f"{name},Körper" for name in [*NAMES, "Größe"])
    Path("g.csv").write_text(group_table, "utf-8")
    command = ["select", "t.csv", "--encoding", "cp1252"]
    assert cli(*command, "--node-groups", "g.csv", "--nodes", "first.csv")[0] == 0
    assert cli(*command, "--node-groups", "first.csv", "--layout", "first.csv", "--nodes", "second.csv")[0] == 0
    assert "Körper" in Path("first.csv").read_text("utf-8")
    assert Path("second.csv").read_bytes() == Path("first.csv").read_bytes()

    Path("g.csv").write_text(group_table, "cp1252")
    exit_code, _, stderr = cli(*command, "--node-groups", "g.csv")
    assert (exit_code, stderr) == (2, "gms-hpc: in the node groups, this is not UTF-8 text. Save it as 'CSV UTF-8'.\n")


def test_a_layout_in_a_workbook_is_read_by_its_header(frame, tmp_path):
    expected = np.arange(12).reshape(6, 2) / 4
    nodes = pd.DataFrame({"variable": NAMES, "degree": 1, "strength": 0.5, "x": expected[:, 0], "y": expected[:, 1]})
    nodes.replace("=b", "'=b").to_excel(tmp_path / "nodes.xlsx", index=False)
    np.testing.assert_array_equal(gms_hpc.select(frame, layout=tmp_path / "nodes.xlsx").positions, expected)


def test_node_groups_in_a_workbook_need_no_header(frame, tmp_path):
    groups = pd.DataFrame({"variable": NAMES, "group": [*"aabbcc"]}).replace("=b", "'=b")
    groups.to_excel(tmp_path / "groups.xlsx", index=False, header=False, startcol=1)
    actual = gms_hpc.select(frame, node_groups=tmp_path / "groups.xlsx").nodes["node_group"]
    assert (actual.tolist(), actual.cat.categories.tolist()) == ([*"aabbcc"], [*"abc"])
