"""The worklist page, in Chromium."""

import contextlib
import re
import shutil
import subprocess
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from harness import api
from harness.logs.simulators import simulate_orders
from tests.support import truncate_log

MARKUP = "</script><img src=x onerror=alert(1)>&amp;'\""
TEAM_COLUMN = "<i>team</i>"
TEAMS = {"web": "North", "partner": MARKUP}
ID_SELECTOR = ".cases td button"


@pytest.fixture(scope="module")
def events():
    """An export with markup in its ids, activities, values and column names. Some cases have no team."""
    table = truncate_log(simulate_orders(600, days=150).table, 0.95)[0].astype({"activity": str, "case": str})
    table[TEAM_COLUMN] = table["channel"].astype(str).map(TEAMS)
    # This case is abandoned after its first event.
    table = table[(table["case"] != "order-1") | ~table["case"].duplicated()]
    return table.assign(case="<b>" + table["case"]).replace("Send invoice", MARKUP)


@pytest.fixture(scope="module")
def model(events):
    return api.fit(events, "remaining-time", "markov")


@pytest.fixture(scope="module")
def page_path(tmp_path_factory):
    return tmp_path_factory.mktemp("page") / "worklist.html"


@pytest.fixture(scope="module")
def table(model, events, page_path):
    """The worklist that `page_path` shows, indexed by case id."""
    return model.predict(events, deadline="10 days", show=TEAM_COLUMN, out=page_path).set_index("case")


@contextlib.contextmanager
def open_page(browser, path, fragment=""):
    """Open `path` in a distant time zone, and assert on exit that it made no request and logged nothing."""
    messages = []
    page = browser.new_page(viewport={"width": 1280, "height": 800}, timezone_id="Pacific/Auckland")
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(error))
    page.on("request", lambda request: messages.append(request.url))
    with contextlib.closing(page):
        page.goto(f"{path.as_uri()}#{fragment}")
        page.wait_for_selector("body[data-rendered]")
        yield page
    assert set(messages) == {path.as_uri()}


@pytest.fixture(scope="module")
def shared_page(browser, page_path, table):
    with open_page(browser, page_path) as page:
        yield page


@pytest.fixture
def page(shared_page):
    """The page at desktop width, without filters."""
    shared_page.set_viewport_size({"width": 1280, "height": 800})
    set_fragment(shared_page, {})
    return shared_page


def set_fragment(page, parameters):
    script = """(hash) => {
      history.replaceState(null, "", `#${hash}`);
      dispatchEvent(new HashChangeEvent("hashchange"));
    }"""
    page.evaluate(script, urlencode(parameters))


def read_all_ids(page):
    """Return the case ids of all pages of the list, in order."""
    ids, next_button = (
        page.locator(ID_SELECTOR).all_inner_texts(),
        page.locator(".dt-paging .next:not(.disabled)"),
    )
    while next_button.count():
        next_button.dispatch_event("click")
        ids += page.locator(ID_SELECTOR).all_inner_texts()
    return ids


def split_sections(table):
    """Return the rows that are not yet due, overdue and long idle."""
    is_idle = table["note"].str.contains("stuck|long idle|may have ended")
    is_late = table["deadline"] < table["as_of"]
    return table[~is_idle & ~is_late], table[~is_idle & is_late], table[is_idle]


def test_page_lists_pending_then_late_then_idle_cases(page, table):
    sections = split_sections(table)
    assert len(table) > 25
    assert all(len(section) for section in sections)
    assert read_all_ids(page) == pd.concat(sections).index.tolist()


def test_page_section_tab_selects_late_cases(page, table):
    page.get_by_role("button", name="Already late").click()
    assert read_all_ids(page) == split_sections(table)[1].index.tolist()


def test_page_filter_is_restored_from_url(browser, page, page_path, table):
    page.get_by_label(TEAM_COLUMN, exact=True).select_option(MARKUP)
    with open_page(browser, page_path, page.url.partition("#")[2]) as other_page:
        assert set(read_all_ids(other_page)) == set(table.index[table[TEAM_COLUMN] == MARKUP]) != set()


def test_page_filter_selects_missing_values(page, table):
    page.get_by_label(TEAM_COLUMN, exact=True).select_option("(none)")
    assert set(read_all_ids(page)) == set(table.index[table[TEAM_COLUMN].isna()]) != set()


def test_page_tiles_count_filtered_cases(page, table):
    set_fragment(page, {f"column.{TEAM_COLUMN}": "North"})
    rows = table[table[TEAM_COLUMN] == "North"]
    expected_count, late_count = (
        split_sections(rows)[0]["risk"].sum(),
        (rows["deadline"] < rows["as_of"]).sum(),
    )
    expected = [str(len(rows)), f"about {expected_count:.0f}", str(late_count)]
    assert page.locator(".tiles b").all_inner_texts()[:3] == expected


def test_page_link_of_team_without_cases_lists_none(page):
    set_fragment(page, {f"column.{TEAM_COLUMN}": "South"})
    expect(page.locator(".cases tbody")).to_have_text("No open case matches the filters.")


def test_page_link_with_unknown_column_warns(page):
    set_fragment(page, {"column.Region": "EU"})
    expect(page.get_by_role("alert")).to_contain_text("“Region”, which is not a column")


def test_page_due_filter_selects_lead_time(page, table):
    page.get_by_label("Due", exact=True).select_option("In more than 2 days")
    expected = table.index[table["deadline"] - table["as_of"] >= pd.Timedelta(days=2)]
    assert set(read_all_ids(page)) == set(expected) != set()


def test_page_search_matches_all_words_literally(page, table):
    page.get_by_label("Search").fill("NORTH <b>order-55")
    expected = table.index[(table[TEAM_COLUMN] == "North") & table.index.str.startswith("<b>order-55")]
    assert set(read_all_ids(page)) == set(expected) != set()


def test_page_sorts_within_sections_by_keyboard(page, table):
    page.get_by_role("button", name="Idle for").press("Enter")
    page.wait_for_url("**/*#sort=-idle")
    sections = [rows.sort_values("silence_days", ascending=False) for rows in split_sections(table)]
    assert read_all_ids(page) == pd.concat(sections).index.tolist()


def test_page_dialog_returns_focus_to_its_row(page):
    button = page.locator(ID_SELECTOR).nth(1)
    button.press("Enter")
    expect(page.get_by_role("button", name="Close")).to_be_focused()
    page.keyboard.press("Escape")
    expect(button).to_be_focused()


def test_page_dialog_shows_curve_reasons_and_history(page, table, events):
    case_id, row = next(split_sections(table)[0].query("0.05 < risk < 0.95 and reasons != ''").iterrows())
    set_fragment(page, {"case": case_id})
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".chart svg")).to_contain_text(f"{row['risk']:.0%} at the deadline")
    expect(dialog.locator(".facts")).to_contain_text(f"{row['deadline']:%-d %b, %H:%M}")
    assert dialog.locator(".reason-list .badge").all_inner_texts() == re.findall(
        "later|sooner", row["reasons"]
    )
    activities = [
        text.split("\n")[0] for text in dialog.locator(".history td:nth-child(2)").all_inner_texts()
    ]
    assert activities == events.loc[events["case"] == case_id, "activity"].tolist()[::-1]


def test_page_dialog_labels_deadline_with_risk_between_grid_times(page, table):
    for case_id, risk in split_sections(table)[0].query("0.05 < risk < 0.95")["risk"].head(5).items():
        set_fragment(page, {"case": case_id})
        expect(page.locator("dialog .chart svg")).to_contain_text(f"{risk:.0%} at the deadline")


def test_page_shows_markup_as_text(page, table):
    case_id = table.index[table[TEAM_COLUMN] == MARKUP][0]
    set_fragment(page, {f"column.{TEAM_COLUMN}": MARKUP, "case": case_id, "sort": f"column.{TEAM_COLUMN}"})
    expect(page.get_by_role("heading", name=f"Case {case_id}")).to_be_visible()
    expect(page.locator(".history")).to_contain_text(f"{TEAM_COLUMN}: {MARKUP}")
    expect(page.locator("#forecast h2")).to_have_text(f"Forecast for {TEAM_COLUMN}: {MARKUP}")
    expect(page.locator(".cases thead")).to_contain_text(TEAM_COLUMN)
    assert (page.locator("script").count(), page.locator("img, .cases b, th i").count()) == (3, 0)


@pytest.mark.parametrize("team", ["", "North"])
def test_page_forecast_matches_api_forecast(page, model, events, team):
    set_fragment(page, {f"column.{TEAM_COLUMN}": team})
    forecast = model.forecast(events, by=TEAM_COLUMN if team else None)
    forecast = forecast[forecast[TEAM_COLUMN] == team] if team else forecast
    expected = [f"{row.backlog_low} to {row.backlog_high}" for row in forecast.itertuples()]
    assert page.locator(".numbers td:last-child small").all_inner_texts() == expected
    expect(page.locator(".forecast .chart svg")).to_have_count(2)
    errors = re.findall(r"(?:by|against) (\d+\.?\d*)", page.locator(".accuracy").inner_text())
    names = ["backlog_error", "backlog_naive_error", "closing_error", "closing_naive_error"]
    expected_errors = forecast.loc[~forecast["is_partial"], names].mean().tolist()
    assert list(map(float, errors)) == pytest.approx(expected_errors, abs=0.06, rel=0.025)


def test_page_fits_phone_width(page, table):
    page.set_viewport_size({"width": 390, "height": 800})
    set_fragment(page, {"case": table.index[table[TEAM_COLUMN] == MARKUP][0]})
    expect(page.locator("dialog .chart svg")).to_be_visible()
    page.wait_for_function(
        """() => [...document.querySelectorAll("html, dialog, .cases td, .scroll")]
      .every((node) => node.scrollWidth <= node.clientWidth + 1)""",
        timeout=5000,
    )


def test_page_sorts_on_phone(page, table):
    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_role("button", name="Filter and sort").click()
    page.get_by_label("Sort by").select_option("Open for, ascending")
    expect(page.locator(ID_SELECTOR).first).to_have_text(split_sections(table)[0]["age_days"].idxmin())


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on the PATH")
def test_page_prints_all_filtered_rows(page, table, tmp_path):
    set_fragment(page, {"section": "pending"})
    page.pdf(path=tmp_path / "list.pdf", prefer_css_page_size=True)
    text = subprocess.run(["pdftotext", tmp_path / "list.pdf", "-"], capture_output=True, text=True).stdout
    expected = split_sections(table)[0].index
    assert len(expected) > page.locator(ID_SELECTOR).count()
    assert set(re.findall(r"<b>order-\d+", text)) == set(expected)


def test_page_without_deadline_joins_several_models(browser, model, events, tmp_path):
    predictors = [api.fit(events, "next-activity", "markov")._predictor, model._predictor]
    table = api.predict(predictors, events, out=tmp_path / "page.html")
    with open_page(browser, tmp_path / "page.html") as page:
        headers = page.locator(".dt-column-title").all_inner_texts()
        assert headers[1:3] == ["Expected end\n90% range", "What happens next in a case?"]
        assert set(read_all_ids(page)) == set(table["case"])


def test_page_without_open_cases_states_it(browser, model, tmp_path):
    events = simulate_orders(40).table.astype({"activity": str}).replace("Send invoice", MARKUP)
    assert model.predict(events, deadline="10 days", out=tmp_path / "page.html").empty
    with open_page(browser, tmp_path / "page.html") as page:
        expect(page.get_by_role("heading", name="No case is open")).to_be_visible()


def test_page_states_why_forecast_is_refused(model, events, tmp_path):
    model.predict(events, as_of="latest", out=tmp_path / "page.html")
    assert "--as-of must be one timestamp" in (tmp_path / "page.html").read_text()
