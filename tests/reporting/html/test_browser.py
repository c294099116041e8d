"""The report in headless Chromium and Firefox, offline."""

import random
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlparse
from xml.etree import ElementTree

import h5py
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from support import FILES, SMALL_STUDY, run_study, write_study

import gms_hpc
from gms_hpc.core.axes import AXES

pytestmark = pytest.mark.browser
# The defaults, 5 s for an assertion and 30 s for an action, expire on a loaded machine.
TIMEOUT_MILLISECONDS = 120_000
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
# It has numeric options for the x axis, an estimator among tests, and a graph with an intrinsic density.
MANY_AXES_STUDY = SMALL_STUDY | {
    "variables": [6, 8],
    "density": [0.2, 0.5, 0.7],
    "graph": ["erdos_renyi", {"name": "band", "width": 1}],
    "distribution": ["gaussian", {"name": "student", "dof": [3, 5]}],
    "network": ["partial", "partial_tyler", "kendall"],
    "procedure": ["SI", "BH", {"name": "mb", "penalty": [0.1, 0.3]}],
    "alpha": [0.05, 0.2],
    "replicates": 3,
}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "firefox":
            patch.setenv("NODE_OPTIONS", f'--require "{Path(__file__).with_name("firefox_preload.cjs")}"')
        playwright = sync_playwright().start()
    try:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=shutil.which("chromium"))
        else:  # This channel drives a stock Firefox. It cannot handle a page restored from the cache.
            options = {"channel": "moz-firefox", "firefox_user_prefs": {"browser.sessionhistory.max_total_viewers": 0}}
            yield playwright.firefox.launch(executable_path=shutil.which("firefox-esr"), **options)
    finally:
        playwright.stop()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("plain"), SMALL_STUDY | {"density": [0.2, 0.4, 0.6], "alpha": [0.05, 0.2]})


@pytest.fixture(scope="module")
def many_axes_results(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("many_axes"), MANY_AXES_STUDY)


@pytest.fixture
def open_report(tmp_path, browser):
    """Return a function that opens the report of a result file. Fail on any script error, dialog or request."""
    violations, pages = [], []

    def check_request(request):
        if not request.url.startswith(("file:", "blob:", "data:")):
            violations.append(request.url)

    def open_page(results, fragment="", x=None, **device):
        page = browser.new_page(offline=True, **device)
        pages.append(page)
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        page.on("pageerror", lambda error: violations.append(error))
        page.on("dialog", lambda dialog: violations.append(dialog))
        page.on("request", check_request)
        page.goto(gms_hpc.report(results, tmp_path / "report.html", x=x).as_uri() + fragment)
        return wait_for_charts(page) if device.get("java_script_enabled", True) else page

    yield open_page
    for page in pages:
        page.close()
    assert not violations


def skip_unless_chromium(page, feature):
    if page.context.browser.browser_type.name != "chromium":
        pytest.skip(f"Playwright cannot emulate {feature} in a stock Firefox")


def wait_for_charts(page):
    page.wait_for_selector("#charts[aria-busy=false]", state="attached")
    return page


def select_options(page, **choices):
    for name, value in choices.items():
        page.select_option(f"select[name={name}]", value)
    return wait_for_charts(page)


def get_traces(page):
    """Return the named traces of the first panel."""
    traces = page.evaluate("document.querySelector('.chart').data.filter((t) => t.name && t.xaxis === 'x')")
    return {trace["name"]: trace for trace in traces}


def download_export(page, file_format):
    with page.expect_download() as download:
        page.click(f"#exports [value={file_format}]")
    return Path(download.value.path())


def get_expected_means(results, **where):
    return pytest.approx(gms_hpc.summarize(results, where=where)["mean"].tolist(), abs=1e-6)


def assert_csv_matches_summary(table, summary):
    keys = [column for column in table if column in (*AXES, "metric")]
    table = table.dropna(subset="mean").astype(summary[keys].dtypes)
    merged = table.round({"density": 9}).merge(summary.round({"density": 9}), on=keys, validate="one_to_one")
    assert len(merged) == len(table)
    np.testing.assert_allclose(merged["mean_x"], merged["mean_y"], rtol=1e-5)
    np.testing.assert_allclose(merged["se_x"], merged["se_y"], rtol=1e-3)
    assert merged["models_x"].equals(merged["models_y"])


def test_navigation_keeps_controls_and_charts_consistent(results, open_report, tmp_path):
    page = select_options(open_report(results), panels="", network="kendall", sample_size="20")
    expected = get_expected_means(results, network="kendall", sample_size=20, procedure="SI", metric="FDR", alpha=0.05)
    url = page.url
    (tmp_path / "other.html").write_text("elsewhere")
    for navigate in (page.go_back, page.reload, lambda: page.goto(url)):
        if navigate != page.reload:
            page.goto((tmp_path / "other.html").as_uri())
        navigate()
        assert get_traces(wait_for_charts(page))["SI"]["y"] == expected
        assert page.input_value("select[name=network]") == "kendall"
        assert "n = 20, kendall" in page.locator("#charts figcaption").first.inner_text()
    select_options(page, network="fechner").go_back()
    expect(page.locator("select[name=network]")).to_have_value("kendall")
    assert get_traces(wait_for_charts(page))["SI"]["y"] == expected


def test_invalid_fragment_gives_the_initial_view(results, open_report):
    page = open_report(results, "#show=constructor&x=nothing&lines=none&sample_size=7&metrics=,&hide=%3Cb%3E")
    assert page.inner_text("#view-title") == "FDR, FWER, TPR against density, by procedure and network"


def test_scales_are_fixed_and_the_level_is_drawn(results, open_report):
    page = open_report(results)
    layout = "document.querySelector('.chart').layout"
    before = page.evaluate(f"{layout}.yaxis.range")
    select_options(page, sample_size="20", alpha="0.2").locator(
        "#charts .chart-legend button", has_text="SI"
    ).first.click()
    assert list(get_traces(wait_for_charts(page))) == ["B", "H", "BH", "BY"]
    assert page.evaluate(f"{layout}.yaxis.range") == before
    assert page.evaluate(f"{layout}.shapes.map((shape) => shape.y0)") == [0.2] * 4
    page.check("[name=fit]")
    assert wait_for_charts(page).evaluate(f"{layout}.yaxis.range")[1] < before[1]


def test_exports_contain_the_view(results, open_report):
    page = select_options(open_report(results), sample_size="20")
    summary = gms_hpc.summarize(results, where={"sample_size": 20, "alpha": 0.05, "metric": ["FDR", "FWER", "TPR"]})
    table = pd.read_csv(download_export(page, "csv"))
    assert (list(table), len(table)) == (list(summary), len(summary))
    assert_csv_matches_summary(table, summary)
    texts = list(ElementTree.parse(download_export(page, "svg")).getroot().itertext())
    assert {"SI", "B", "H", "BH", "BY", "kendall", "True positive rate, TPR"} <= set(texts)
    assert "n = 20" in " ".join(texts)
    assert download_export(page, "png").read_bytes().startswith(b"\x89PNG")


def test_every_role_selection_matches_the_summary(many_axes_results, open_report):
    page = open_report(many_axes_results)
    summary = gms_hpc.summarize(many_axes_results)
    visited = set()
    for role in ("x", "lines", "panels"):
        for name in page.eval_on_selector_all(
            f"[name={role}] option", "(options) => options.map((option) => option.value)"
        ):
            select_options(page, **{role: name})
            assert page.input_value(f"[name={role}]") == name
            table = pd.read_csv(download_export(page, "csv"))
            assert_csv_matches_summary(table, summary)
            charted = page.eval_on_selector_all(
                ".chart", "(charts) => charts.flatMap((chart) => chart.data.filter((t) => t.name).flatMap((t) => t.y))"
            )
            assert len(charted) >= len(table) > 0
            assert np.abs(np.subtract.outer(charted, table["mean"].to_numpy())).min(axis=1).max() < 1e-6
            visited.add(name)
    assert {"dof", "penalty", "method", "alpha", "graph"} <= visited
    model_table = pd.read_csv(download_export(select_options(page, show="models"), "csv"))
    assert_csv_matches_summary(model_table, gms_hpc.summarize(many_axes_results, models=True))


def test_option_as_x_axis_and_labeled_curves(tmp_path, open_report):
    study = SMALL_STUDY | {"density": 0.4, "sample_size": 40, "network": "partial"}
    results = run_study(tmp_path, study | {"procedure": ["BH", {"name": "mb", "penalty": [0.05, 0.2, 0.6]}]})
    page = open_report(results, x="penalty")
    assert get_traces(page)["mb"]["x"] == [0.05, 0.2, 0.6]
    assert get_traces(page)["mb"]["y"] == get_expected_means(results, procedure="mb", metric="FDR")
    assert (get_traces(page)["BH"]["mode"], get_traces(page)["BH"]["x"]) == ("lines", [0.05, 0.2, 0.6])
    assert get_traces(page)["BH"]["y"][1:2] == get_expected_means(results, procedure="BH", metric="FDR")
    assert "A level line is a method" in page.inner_text("#view-notes")
    curve = get_traces(select_options(page, show="roc"))["mb"]
    assert curve["y"] == get_expected_means(results, procedure="mb", metric="TPR")
    assert [1 - rate for rate in curve["x"]] == get_expected_means(results, procedure="mb", metric="TNR")
    assert "penalty = 0.6" in page.text_content(".chart")


def test_keyboard_reaches_controls_legend_and_table(results, open_report):
    page = open_report(results)

    def press_tab_until(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reached {selector}")

    press_tab_until("[name=sample_size]")
    page.keyboard.press("ArrowUp")
    expect(page.locator("[name=sample_size]")).to_be_focused()
    press_tab_until("#charts .chart-legend button")
    page.keyboard.press("Space")
    press_tab_until("#values summary")
    page.keyboard.press("Enter")
    where = {"network": "partial", "procedure": "B", "density": 0.2, "sample_size": 20, "alpha": 0.05, "metric": "TPR"}
    (row,) = gms_hpc.summarize(results, where=where).itertuples()
    first = page.locator("#values tbody tr").first.locator("th, td").all_inner_texts()
    assert first[:3] + first[5:] == ["partial", "B", "0.2", f"{row.mean:.4g} ({row.se:.2g})", "4"]


def test_swipe_scrolls_and_nothing_overflows_on_a_phone(results, open_report):
    page = open_report(results, **PHONE)
    skip_unless_chromium(page, "touch")
    page.evaluate("document.querySelector('.chart').scrollIntoView({block: 'center'})")
    state_script = "[scrollY, document.querySelector('.chart').layout.yaxis.range]"
    start, scale = page.evaluate(state_script)
    touch = page.context.new_cdp_session(page)
    for event_type, y in [("touchStart", 340), *(("touchMove", y) for y in range(320, 100, -20))]:
        touch.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [{"x": 200, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("(start) => scrollY > start + 100", arg=start)
    assert page.evaluate(state_script)[1] == scale
    page.get_by_text("verdicts, by").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    outcome_box = page.locator("#error-control-table td").first.bounding_box()
    assert outcome_box["x"] + outcome_box["width"] <= 360


def test_printing_has_every_chart_and_no_control(results, open_report):
    page = open_report(results, "#table=1")
    page.evaluate("""() => {
        scrollTo(0, 2000);
        addEventListener("beforeprint", () => {
            window.printedWidths = [...document.querySelectorAll(".chart")].map((chart) => chart.layout.width);
            window.isErrorControlOpen = document.getElementById("error-control-table").parentNode.open;
        });
    }""")
    assert page.pdf().startswith(b"%PDF")
    widths = page.evaluate("printedWidths")
    assert len(widths) == 6
    assert max(widths) <= 680
    assert page.evaluate("isErrorControlOpen")
    expect(page.locator(".chart")).to_have_count(3)
    skip_unless_chromium(page, "print styles")
    page.emulate_media(media="print")
    expect(page.locator("#controls")).to_be_hidden()
    expect(page.locator("#values table")).to_be_visible()


def test_page_without_scripts_shows_findings_and_a_warning(results, open_report):
    page = open_report(results, java_script_enabled=False)
    skip_unless_chromium(page, "a page without scripts")
    assert "FDR ≤ 0.05" in page.inner_text("#findings")
    expect(page.locator("#no-charts")).to_be_visible()
    expect(open_report(results).locator("#no-charts")).to_be_hidden()


def test_infeasible_and_single_graph_points_are_marked(tmp_path, open_report):
    generator = {"name": "fixed_strength", "strength": 0.6}
    results = run_study(
        tmp_path, SMALL_STUDY | {"density": [0.01, 0.02, 1], "generator": generator, "network": "partial"}
    )
    with h5py.File(results, "r+") as file:
        file["checksum"][1:, :, 0] = 0
    page = open_report(results, "#table=1")
    assert "Ring: one graph only" in page.inner_text("#view-notes")
    rings = page.evaluate("document.querySelector('.chart').data.filter((t) => t.marker?.size > 10).map((t) => t.x)")
    assert {tuple(x_values) for x_values in rings} == {(0.01,)}
    assert "×" in page.text_content(".chart")
    assert "0, 4 infeasible" in page.inner_text("#values")


def test_unfinished_study_without_samples(tmp_path, open_report):
    results = run_study(tmp_path, SMALL_STUDY | {"sample_size": None, "generator": ["cordoba", "uniform"]})
    with h5py.File(results, "r+") as file:
        file["checksum"][2:] = 0
    page = open_report(results)
    assert "Unfinished: 8 of 16" in page.inner_text("#view-notes")
    expected = gms_hpc.summarize(results).query("generator == 'uniform' and metric == 'mean_abs'")["mean"]
    assert get_traces(page)["uniform"]["y"] == pytest.approx(expected.tolist(), abs=1e-6)
    assert sum(get_traces(select_options(page, show="entries"))["uniform"]["y"]) * 0.02 == pytest.approx(1, abs=1e-6)


def test_report_of_file_format_1(open_report):
    page = open_report(FILES / "format_1.h5")
    table = pd.read_csv(download_export(page, "csv"))
    assert_csv_matches_summary(table, gms_hpc.summarize(FILES / "format_1.h5"))
    assert len(table) == 48


def test_labels_are_escaped_and_failures_are_shown(tmp_path, open_report):
    (tmp_path / "marked.py").write_text("def f(x):\n    assert x[0, 0] < 1\n    return x.T @ x > 3")
    markup_label = '=</script><img src=x onerror=alert(1)><b>"x"</b>'
    study = SMALL_STUDY | {"density": [0.2, 0.4, 0.6], "network": "partial"}
    study |= {"procedure": ["BH", {"name": "marked:f", "label": markup_label}]}
    page = open_report(run_study(tmp_path, write_study(tmp_path, study)), "#table=1")
    for selector in ("#findings", ".chart-legend", "#values", "#failure-table"):
        assert markup_label in page.locator(selector).first.inner_text()
    page.locator(".chart .point").last.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(markup_label)
    expect(page.locator(".hovertext")).to_contain_text("standard error")
    assert markup_label in ElementTree.parse(download_export(page, "svg")).getroot().itertext()
    assert f"'{markup_label}" in set(pd.read_csv(download_export(page, "csv"))["procedure"])
    assert markup_label in select_options(page, x="procedure").inner_text("#values")
    assert page.locator("img, b").count() == 0


def test_a_metric_with_a_comma_in_its_label_can_be_shown(tmp_path, open_report):
    metric = {"name": lambda result, matrix: result["edges"].sum(), "label": "TPR,weighted"}
    study = SMALL_STUDY | {"models": 2, "replicates": 1, "network": "partial", "procedure": "BH", "metrics": [metric]}
    page = open_report(run_study(tmp_path, study), "#metrics=F1,MCC")
    page.click("[name='TPR,weighted']")
    assert wait_for_charts(page).inner_text("#view-title").startswith("F1, MCC, TPR,weighted against")


def test_controls_url_title_and_chart_agree_after_random_selections(many_axes_results, open_report):
    page = open_report(many_axes_results)
    rng = random.Random(0)
    state_script = (
        "Object.fromEntries([...document.querySelectorAll('#controls select')].map((s) => [s.name, s.value]))"
    )
    for _ in range(60):
        name = rng.choice([*page.evaluate(state_script), "lines", "panels"])
        option_values = page.eval_on_selector_all(
            f"select[name={name}] option", "(options) => options.map((option) => option.value)"
        )
        if not option_values:
            continue
        value = rng.choice(option_values)
        select_options(page, **{name: value})
        controls = page.evaluate(state_script)
        parameters = dict(parse_qsl(urlparse(page.url).fragment, keep_blank_values=True))
        assert controls[name] == parameters[name] == value
        assert all(parameters.get(key, selected) == selected for key, selected in controls.items())
        roles = [
            controls[role].replace("_", " ").replace("alpha", "level")
            for role in ("lines", "panels")
            if controls.get(role)
        ]
        assert page.inner_text("#view-title").endswith(" and ".join(roles))
        titles = page.evaluate("document.querySelector('.chart').layout.annotations[0].text")
        assert ("<br>" in titles) == bool(controls["panels"]) or controls["show"] in ("roc", "precision_recall")
        assert set(get_traces(page)) <= set(
            page.locator("#charts .chart-legend").first.locator("button").all_inner_texts()
        )


def threshold_or_fail(sample, cut):
    """Fail on every sample if `cut` is at least 0.5, and on most samples if it is at least 0.3."""
    assert cut < 0.5
    assert cut < 0.3 or sample[0, 0] > 0.5
    return np.abs(np.corrcoef(sample.T)) > cut


def test_every_view_marks_partly_and_wholly_failed_fits(tmp_path, open_report):
    procedure = {"name": threshold_or_fail, "sweep": {"cut": [0.2, 0.4, 0.6]}, "label": "mine"}
    results = run_study(
        tmp_path,
        SMALL_STUDY | {"variables": [6, 7], "network": "partial", "procedure": procedure, "alpha": [0.05, 0.1]},
    )
    page = open_report(results, "#table=1")
    has_squares_script = (
        "document.querySelector('.chart').data.some((t) => t.marker?.symbol === 'square-open' && t.marker.size > 10)"
    )
    for view in ("errors", "roc", "precision_recall"):
        notes = select_options(page, show=view).inner_text("#view-notes")
        assert page.evaluate(has_squares_script)
        assert "Square: over 10% of the fits failed" in notes
        assert ("× on the axis" if view == "errors" else "every fit failed at n = 20: mine, cut = 0.6") in notes
        assert "40 failed" in page.inner_text("#values")
    rows = [row.split("\t") for row in page.locator("#failure-table tbody tr").all_inner_texts()]
    assert [row[2:] for row in rows if "0.6" in row[0]] == [[N, n, "80 of 80"] for N in "67" for n in ("20", "40")]


def test_conclusion_is_in_the_viewport_and_a_fragment_scrolls_to_its_chart(results, open_report):
    page = open_report(results, viewport={"width": 1280, "height": 800})
    for name in ("#study-description", "#conclusion", ".headline-chart"):
        expect(page.locator(name)).to_be_in_viewport(ratio=1)
    select_options(page, sample_size="20").click("#contents >> text=Failures")
    assert "sample_size=20" in page.url
    expect(open_report(results, "#show=errors&sample_size=20").locator(".chart").first).to_be_in_viewport()


def test_views_have_distinct_file_names_and_the_table_header_is_sticky(results, open_report):
    page = open_report(results, "#table=1", viewport={"width": 700, "height": 500})
    assert page.evaluate("buildFileStem(pageState.view)") != select_options(page, sample_size="20").evaluate(
        "buildFileStem(pageState.view)"
    )
    page.locator("#values .scrollable").evaluate("(box) => { box.scrollIntoView(); box.scrollTo(1e5, 1e5); }")
    for cell in (page.locator("#values thead th").last, page.locator("#values tbody tr").last.locator("th").first):
        expect(cell).to_be_in_viewport(ratio=0.9)


def get_x_range(page):
    return page.evaluate("document.querySelector('.chart').layout.xaxis.range")


def test_the_address_the_table_and_an_image_keep_the_zoom(results, open_report):
    page = open_report(results)
    full_range = get_x_range(page)
    plot_area = page.locator(".chart .nsewdrag").first
    plot_area.scroll_into_view_if_needed()
    box = plot_area.bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 150, steps=5)
    page.mouse.up()
    page.wait_for_function("location.hash.includes('zoom=0_')")
    zoomed_range = pytest.approx(get_x_range(page), rel=1e-4)
    assert zoomed_range != full_range
    page.click("#values summary")
    assert get_x_range(wait_for_charts(page)) == zoomed_range
    assert page.evaluate("buildExportFigure(pageState.view, pageState.selection).layout.xaxis.range") == zoomed_range
    page = open_report(results, page.evaluate("location.hash"))
    assert get_x_range(page) == zoomed_range
    page.locator(".chart .nsewdrag").first.dblclick(force=True, delay=50)
    page.wait_for_function("!location.hash.includes('zoom')")
    assert get_x_range(wait_for_charts(page)) == full_range


def test_the_table_keeps_all_its_labels_on_a_narrow_screen(results, open_report):
    page = open_report(results, "#metrics=TPR,FDR,MCC,F1&table=1", viewport=PHONE["viewport"])
    page.evaluate("document.querySelector('#values .scrollable').scrollLeft = 2000")
    labels = page.locator("#values tbody tr").first.locator("th")
    assert "0.2" in "\n".join(labels.all_inner_texts()).split("\n")
    boxes = [label.bounding_box() for label in labels.all()]
    assert min(box["x"] for box in boxes) >= 0
    assert max(box["x"] + box["width"] for box in boxes) < 0.7 * PHONE["viewport"]["width"]


def test_a_link_in_the_contents_moves_the_focus(results, open_report):
    page = open_report(results)
    page.focus("#contents a[href='#explorer']")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "dropdown-show"


def test_the_opening_legend_changes_only_its_own_chart(results, open_report):
    page = open_report(results, "#metrics=F1")
    count_lines = "document.querySelector('.headline-chart').data.filter((trace) => trace.name).length"
    line_count = page.evaluate(count_lines)
    page.click("#headline-legend-0")
    expect(page.locator("#headline-legend-0")).to_have_attribute("aria-pressed", "false")
    assert 0 < page.evaluate(count_lines) < line_count
    assert page.evaluate("location.hash") == "#metrics=F1"


@pytest.mark.parametrize("width", [360, 1200])
def test_the_opening_chart_shows_the_figures_of_its_conclusion(tmp_path, open_report, width):
    study = {"variables": 8, "density": 0.8, "generator": "uniform", "models": 20, "replicates": 20, "target": "tree"}
    study |= {"sample_size": [30, 100, 300], "network": ["pearson", "kendall"]}
    study |= {"distribution": ["gaussian", {"name": "student", "dof": 1}]}
    page = open_report(run_study(tmp_path, study), viewport={"width": width, "height": 800})
    assert page.inner_text("#conclusion").startswith("By MCC")
    drawn_values = page.evaluate("document.querySelector('.headline-chart').data.flatMap((t) => (t.name ? t.y : []))")
    quoted_values = re.findall(r"(\d\.\d{3}) for", page.inner_text("#conclusion"))
    assert len({f"{value:.3f}" for value in drawn_values} & set(quoted_values)) >= (
        2 if width == 360 else len(set(quoted_values))
    )
    assert "α" not in page.inner_text("main")
    assert not page.evaluate("document.querySelector('.chart').layout.shapes.length")


def find_overlapping_texts(page):
    """Return the ticks, labels and titles of the explorer's charts that overlap each other or a marker."""
    return page.evaluate("""() => {
      const texts = [...document.querySelectorAll('.chart svg text')].filter((text) => /\\w/.test(text.textContent));
      const boxes = texts.map((text) => text.getBoundingClientRect());
      const overlaps = (a, b) => a.left < b.right && b.left < a.right && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
      const markers = [...document.querySelectorAll('.chart .points .point')].map((p) => p.getBoundingClientRect());
      const coveringTexts = texts.filter((_, i) => markers.some((marker) => overlaps(boxes[i], marker)));
      if (coveringTexts.length) return coveringTexts.map((text) => text.textContent);
      const listOverlaps = (i) => texts.filter((_, j) => j < i && overlaps(boxes[i], boxes[j]));
      return texts.flatMap((text, i) => listOverlaps(i).map((other) => [text.textContent, other.textContent]));
    }""")


def select_or_fail(sample, cut):
    assert len(sample) > 20 or cut > 0.02
    return np.abs(np.corrcoef(sample.T)) > cut


@pytest.mark.parametrize("width", [360, 1200])
def test_a_sweep_has_no_colliding_texts_and_its_failures_name_the_panel(tmp_path, open_report, width):
    cuts = {"start": 0.0123, "stop": 0.789, "count": 7, "scale": "log"}
    procedures = [{"name": select_or_fail, "label": "Mine", "sweep": {"cut": cuts}}, "BH"]
    procedures.append({"name": "mb", "sweep": {"penalty": {"start": 0.1, "stop": 0.2, "count": 7}}})
    results = run_study(tmp_path, SMALL_STUDY | {"network": "partial", "procedure": procedures})
    for fragment in ("#x=cut", "#x=penalty", "#x=procedure", "#show=precision_recall", "#show=roc&panels=sample_size"):
        page = open_report(results, fragment, viewport={"width": width, "height": 800})
        assert not find_overlapping_texts(page), fragment
    assert "because every fit failed at n = 20: Mine, " in page.inner_text("#view-notes")
    assert "at n = 40" not in page.inner_text("#view-notes")
