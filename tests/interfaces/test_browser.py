"""The report and the MLflow UI, in Chromium."""

import contextlib
import re
import shutil
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect

from harness import api
from harness.reporting.html.log_sections import build_log_sections
from harness.store import runs
from harness.store.connection import LOCAL_UI_URL
from tests.support import simulate_order_table, start_server, truncate_log

MODELS = ["markov", "lightgbm", "baseline"]
MARKUP_ACTIVITY = "</script><img src=x onerror=alert(1)>'\""
LONG_COLUMN_NAME = "the amount that the customer was charged for the whole order with tax and carriage"
# The smallest rendered font size in pixels, including the scaled text of charts and the process map.
MIN_FONT_SIZE_SCRIPT = """() => Math.min(...[...document.querySelectorAll("p, td, small, svg text")].map(
  (node) => parseFloat(getComputedStyle(node).fontSize) * (node.getScreenCTM
    ? Math.hypot(node.getScreenCTM().a, node.getScreenCTM().b) : 1)))"""
# The text of the elements that match `selector` and overflow horizontally.
OVERFLOW_SCRIPT = """(selector) => [...document.querySelectorAll(selector)]
  .filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.innerText.slice(0, 60))"""


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("benchmark")):
        for seed, name in enumerate(("north", "<script>south")):
            table = truncate_log(simulate_order_table(220, seed), 0.9)[0]
            table = table.astype({"activity": str, "case": str}).rename(columns={"amount": LONG_COLUMN_NAME})
            table["case"] = "<b>" + table["case"]
            table.replace("Send invoice", MARKUP_ACTIVITY).to_csv(f"{name}.csv", index=False)
        yield api.benchmark(["north.csv", "<script>south.csv"], model=MODELS)


def open_page(browser):
    """Open a page 1280 px wide that blocks all requests except to local files and servers."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.route(
        lambda url: not url.startswith(("file:", "blob:", "http://127.0.0.1")), lambda route: route.abort()
    )
    return page


@pytest.fixture(scope="module")
def browser_events():
    """The console messages, errors and request URLs of `report_page`."""
    return []


@pytest.fixture(scope="module")
def report_page(summary, browser, browser_events):
    """The report, with all charts rendered."""
    page = open_page(browser)
    page.on("console", lambda message: browser_events.append(message.text))
    page.on("pageerror", lambda error: browser_events.append(error))
    page.on("request", lambda request: browser_events.append(request.url))
    page.goto((summary.output_directory / "report.html").as_uri())
    page.wait_for_selector("body[data-rendered]", timeout=120_000)
    return page


def resize_page(page, width):
    """Set the viewport to `width` pixels, and wait until the charts have been resized."""
    page.set_viewport_size({"width": width, "height": 800})
    for chart in (page.locator(".chart").first, page.locator(".chart").last):
        chart_width = chart.evaluate("node => node.clientWidth")
        expect(chart.locator("svg")).to_have_attribute("width", str(chart_width))
    return page


@pytest.fixture
def page(report_page):
    """The report at desktop width."""
    return resize_page(report_page, 1280)


@pytest.fixture(scope="module")
def snapshot(summary):
    """The report snapshot of the remaining-time model of the log `north`."""
    (section,) = (section for section in build_log_sections(summary.leaderboard) if section.title == "north")
    return section.task_cards[0].snapshot


def test_report_loads_without_requests_or_errors(summary, page, browser_events):
    assert browser_events == [(summary.output_directory / "report.html").as_uri()]


def test_report_size_is_below_3_megabytes(summary):
    assert (summary.output_directory / "report.html").stat().st_size < 3_000_000


def test_report_escapes_user_text(page):
    assert (page.locator("script").count(), page.locator("img").count()) == (3, 0)
    expect(page.get_by_role("heading", name="<script>south: next-activity (temporal)")).to_be_visible()
    assert page.locator(".map .activity", has_text=MARKUP_ACTIVITY).count() == 2
    assert page.locator("table.confusion", has_text=MARKUP_ACTIVITY).count() == 2
    expect(page.locator(".cases td.row-title").first).to_contain_text("<b>order")


def test_report_renders_all_charts(page):
    expected = {
        "Critical differences": 2,
        "Skill against fit time": 2,
        "Score by prefix length": 4,
        "Score against fit time": 4,
        "Score over time": 4,
        "Calibration": 2,
        "Cases that will close": 2,
    }
    counts = {title: page.locator("figure", has_text=title).locator("svg").count() for title in expected}
    assert counts == expected


def test_report_shows_all_verdicts_in_first_viewport(page):
    badges = page.locator(".overview .badge")
    assert badges.count() == 4
    assert badges.last.evaluate("node => node.getBoundingClientRect().bottom + scrollY") < 800


def test_report_cards_omit_statistical_terms(page):
    text = " ".join(page.locator(".overview, .card").all_inner_texts())
    assert re.search(r"Off by [\d.]+ days on average", text)
    assert not re.search("Wilcoxon|mae|accuracy|prefix|significan", text)


def test_report_does_not_overflow_at_desktop_width(page):
    assert page.evaluate(OVERFLOW_SCRIPT, "html, .scroll") == []


def test_report_tables_include_skill_win_rate_and_budget(page):
    assert {"skill", "win rate", "effort"} <= set(page.locator(".grid th").all_inner_texts())


def test_report_charts_use_one_color_per_model(page):
    points = page.locator(".chart .mark-symbol path[aria-label*='model: lightgbm']")
    assert points.count() > 10
    assert len(set(points.evaluate_all("nodes => nodes.map((node) => node.getAttribute('fill'))"))) == 1


def test_report_charts_show_tooltip_on_hover(page):
    chart = page.locator("figure", has_text="Score against fit time").first
    chart.locator("path[aria-label*='model: lightgbm']").hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("lightgbm")


def test_report_feature_importance_shows_full_name(page):
    cell = page.locator(".importance td.row-title", has_text=LONG_COLUMN_NAME).first
    expect(cell).to_have_text(LONG_COLUMN_NAME)


def test_report_feature_importance_shows_effect(snapshot, page):
    # In the simulated log, payment takes longer for the channel "partner".
    assert snapshot.feature_effects["channel"].startswith("longer with “partner”")
    expect(page.locator(".importance", has_text="longer with “partner”").first).to_be_visible()


def test_report_shows_drivers_and_errors_in_log_section(page):
    section = page.locator(".log", has_text="north")
    assert (section.locator(".importance").count(), section.locator(".confusion").count()) == (2, 1)


def test_report_shows_waiting_times_of_selected_column(page):
    article = page.locator(".column-waits").first
    for column in ("channel", LONG_COLUMN_NAME):
        article.get_by_label("Waiting time by").select_option(column)
        expect(article.locator("table:visible th:first-child")).to_have_text([column])


def test_snapshot_worklist_matches_predict(summary, snapshot):
    worklist, model_uri = snapshot.worklist, summary.champion("remaining-time", "north")
    expected = api.predict(model_uri, "north.csv", deadline=f"{worklist.deadline_days} days").set_index(
        "case"
    )
    not_overdue = expected[expected["deadline"] >= expected["as_of"]]
    assert worklist.open_case_count == len(expected)
    assert worklist.positive_count == len(expected) - len(not_overdue)
    assert worklist.expected_positive_count == pytest.approx(not_overdue["risk"].sum(), abs=0.01)
    risks = dict(zip(worklist.rows.ids, worklist.rows.models[0].columns["risk"], strict=True))
    assert risks == pytest.approx(expected["risk"].to_dict(), abs=1e-4)


def test_report_worklist_finds_any_open_case(snapshot, page):
    worklist, case_id = (
        page.locator(".log", has_text="north").locator(".worklist"),
        snapshot.worklist.rows.ids[-1],
    )
    worklist.get_by_label("Search").fill(case_id)
    worklist.get_by_role("button", name=case_id, exact=True).click()
    expect(worklist.locator("dialog .chart svg")).to_be_visible()
    page.keyboard.press("Escape")
    worklist.get_by_role("button", name="Clear filters").click()


def test_snapshot_forecast_matches_api_forecast(summary, snapshot):
    expected = api.forecast(summary.champion("remaining-time", "north"), "north.csv")["closing"].tolist()
    assert [period.closing for period in snapshot.forecast] == pytest.approx(expected, abs=1e-3)


def test_report_does_not_overflow_at_mobile_width(report_page):
    assert resize_page(report_page, 390).evaluate(OVERFLOW_SCRIPT, "html, article, .chart") == []


def test_report_font_size_at_mobile_width(report_page):
    assert resize_page(report_page, 390).evaluate(MIN_FONT_SIZE_SCRIPT) >= 10


@pytest.fixture(scope="module")
def pdf_tokens(report_page, tmp_path_factory):
    """The words of the report printed to an A4 PDF, with their bounding boxes in points."""
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on the PATH")
    path = tmp_path_factory.mktemp("print") / "report.pdf"
    resize_page(report_page, 1280).pdf(path=path, prefer_css_page_size=True)
    xml = subprocess.run(["pdftotext", "-bbox", path, "-"], capture_output=True, text=True, check=True).stdout
    assert re.search(r'<page width="59\d', xml)
    matches = re.findall(r'xMin="(.+?)" yMin="(.+?)" xMax="(.+?)" yMax="(.+?)">(.+?)</word>', xml)
    coordinates = ["left", "top", "right", "bottom"]
    return pd.DataFrame(matches, columns=[*coordinates, "text"]).astype(dict.fromkeys(coordinates, float))


def test_report_pdf_fits_a4_width(pdf_tokens):
    assert pdf_tokens["right"].max() < 565


def test_report_pdf_text_is_not_scaled_down(pdf_tokens):
    # Chromium scales down a page or a chart that is too wide.
    widths, heights = pdf_tokens["right"] - pdf_tokens["left"], pdf_tokens["bottom"] - pdf_tokens["top"]
    assert widths.combine(heights, max).min() >= 6.5


def test_report_pdf_contains_all_headings_and_numbers(pdf_tokens, page):
    page_text = " ".join(page.locator("h2, h4, .grid td:not(.text), .grid th:not(.text)").all_inner_texts())
    pdf_text = "".join(pdf_tokens["text"])
    assert [word for word in re.findall(r"[\w.]+", page_text) if word not in pdf_text] == []


def test_report_links_use_entered_ui_url(page):
    expect(page.locator("#ui")).to_contain_text("mlflow ui --backend-store-uri")
    page.locator("#ui input").fill("http://127.0.0.1:5123/")
    links = page.get_by_role("link", name="Open these runs")
    urls = links.evaluate_all("links => links.map((link) => link.href)")
    assert len(urls) == 4
    assert all(url.startswith("http://127.0.0.1:5123/#/experiments/") for url in urls)


@pytest.fixture(scope="module")
def ui_url(summary):
    """The URL of an MLflow UI server on the benchmark's store."""
    command = ("mlflow", "ui", "--backend-store-uri", summary.store.uri, "--workers", "1")
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with start_server(*command, cwd=summary.output_directory, health_path="/health", **environment) as url:
        yield url


@pytest.fixture(scope="module")
def report_frame(summary, browser, ui_url):
    """The iframe in which the MLflow UI embeds the report."""
    run = runs.search_runs(summary.store, kind="report")[0].info
    with contextlib.closing(open_page(browser)) as page:
        page.goto(f"{ui_url}/#/experiments/{run.experiment_id}/runs/{run.run_id}/artifacts/report.html")
        frame = page.frame_locator("iframe.mlflow-html-iframe")
        expect(frame.locator(".chart svg").first).to_be_attached(timeout=90_000)
        yield frame


def test_embedded_report_scrolls_to_fragment_link(report_frame):
    report_frame.get_by_role("link", name="Leaderboard").first.click()
    expect(report_frame.get_by_role("heading", name="Leaderboard")).to_be_in_viewport()


def test_embedded_report_shows_view_urls_of_its_server(summary, ui_url, report_frame):
    urls = [summary.leaderboard.view_urls[ranking.benchmark_key] for ranking in summary.leaderboard.rankings]
    expected = [url.replace(LOCAL_UI_URL, ui_url) for url in urls]
    assert report_frame.locator("code.url").all_inner_texts() == expected


def test_view_url_lists_runs_by_rank(summary, browser, report_frame):
    ranking = summary.leaderboard.rankings[-1]
    with contextlib.closing(open_page(browser)) as page:
        page.goto(report_frame.locator("code.url").last.inner_text())
        for index, entry in enumerate(ranking.model_results, start=1):
            row = page.locator(f"[role=row][row-index='{index}']")
            link = row.get_by_role("link", name=f"{entry.model} on {ranking.benchmark_key.dataset}").first
            expect(link).to_be_visible(timeout=90_000)
        expect(page.locator("[role=row][row-index='0']").get_by_text("@champion").first).to_be_visible()
        assert page.locator("[role=row][row-index='4']").count() == 0
        score_header = page.get_by_role("columnheader", name=ranking.primary_metric, exact=True).first
        expect(score_header).to_be_in_viewport()
