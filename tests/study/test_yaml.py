"""Names that YAML would convert, and text as users paste it."""

import pytest
import yaml
from support import CASES

import gms_hpc
from gms_hpc.study.loader import read_study
from gms_hpc.study.yaml_dialect import parse_yaml

VALID = "variables: 5\ndensity: 0.2\nmodels: 2\n"
NAMES = ["NO", "off", "True", "null", "010", "1e3", "1.0", "0.10", "1_000", "+1", "2026-01-31", "2026-13-45", "="]


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text, *settings):
        (tmp_path / "study.yaml").write_text(text, "utf-8")
        return read_study(tmp_path / "study.yaml", settings)

    return write_and_read


def test_country_codes_are_six_nodes():
    assert list(gms_hpc.replay(CASES / "node_names.yaml").nodes) == ["NO", "SE", "ON", "QC", "OFF", "DK"]


def test_node_names_are_preserved(read_text):
    graph = f"{{name: custom, edges: [{', '.join(f'[10, {name}]' for name in NAMES)}]}}"
    study = read_text(f"graph: {graph}\nmodels: 1")
    assert study.graph[0].get_fixed_graph().names == [10, *NAMES]
    assert read_study({"models": 1}, [f"graph={graph}"]).to_config() == study.to_config()
    assert read_text(yaml.safe_dump(study.to_config())).to_config() == study.to_config()


@pytest.mark.parametrize("name", NAMES)
def test_titles_and_labels_are_preserved(read_text, name):
    study = read_text(f"{VALID}title: {name}\nscenario: [{{label: {name}}}]\nprocedure: {{name: BH, label: {name}}}")
    assert [study.title, study.scenario[0].label, study.procedure[0].label] == [name] * 3
    assert read_text(VALID, f"title={name}").title == name


def test_column_names_are_preserved():
    options = parse_yaml("{name: fitted, drop: [NO, 010, 7], adjust: ON, sheet: 1.10, header: no, encoding: null}")
    assert list(options.values()) == ["fitted", ["NO", "010", 7], "ON", "1.10", False, None]


def test_boolean_options_and_plugin_options_keep_their_types(read_text, tmp_path):
    (tmp_path / "typed_options.py").write_text("def select(sample, **options): ...")
    options = "edges: yes, title: 1e3, nodes: [off, 010, null], style: {label: no}, on: 2026-01-31"
    study = read_text(
        f"{VALID}generator: {{name: dominant_diagonal, label: &flag yes, symmetric: *flag}}\n"
        f"procedure: {{name: 'typed_options:select', label: NO, {options}}}"
    )
    assert (study.generator[0].label, study.generator[0].symmetric, study.procedure[0].label) == ("yes", True, "NO")
    expected = {"edges": True, "title": 1000, "nodes": [False, 10, None], "style": {"label": False}, "on": "2026-01-31"}
    assert study.procedure[0].options == expected


@pytest.mark.parametrize(
    ("edges", "expected"), [([[False, 1], [0, 2]], "not the Boolean False"), ([[1, 2], ["1", 3]], "have the name '1'")]
)
def test_ambiguous_nodes_are_refused(edges, expected):
    with pytest.raises(gms_hpc.InputError, match=expected):
        read_study({"models": 1, "graph": {"name": "custom", "edges": edges}})


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u3000", "\u200b ", " \ufeff"])
def test_unicode_spaces_give_the_clean_study(read_text, space):
    text = f"{VALID}scenario: \n  - label: A # note\n    degree : 2\n \n  - graph: {{name: custom, edges: [[a, b]]}}"
    assert read_text(text.replace(" ", space)).to_config() == read_text(text).to_config()


def test_a_no_break_space_within_a_name_is_preserved():
    assert parse_yaml("drop:\u00a0[New\u00a0York, '\u00a0a']") == {"drop": ["New\u00a0York", "\u00a0a"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seed\uff1a1\n" + VALID, "Line 1 has U+FF1A (FULLWIDTH COLON)"),
        (VALID + "network:\n\u2013 partial\n\u2013 pearson", "Line 5 has U+2013 (EN DASH)"),
    ],
)
def test_non_ascii_syntax_is_named(read_text, text, expected):
    with pytest.raises(gms_hpc.InputError) as error:
        read_text(text)
    assert expected in str(error.value)
