"""Navigation in the MLflow UI from its front page, in Chromium at a width of 1280 px."""

import contextlib
import json
import re
import shlex

import mlflow
import pytest
from mlflow.pyfunc import scoring_server
from playwright.sync_api import expect

from harness import api
from tests.support import simulate_order_table, start_server

TASK, LOOKAHEAD_MODEL = "resource-next-activity", "lightgbm:encoding=scap-whole-log"
MODEL_NAME = f"shop-{TASK}"
TIMEOUT_MS = 90_000


@pytest.fixture(scope="module")
def summary(tmp_path_factory, empty_store):
    """A benchmark in which `markov` replaces the champion `baseline`, which has two seeds."""
    directory = tmp_path_factory.mktemp("ui")
    (directory / "mlflow.db").write_bytes(empty_store)
    with contextlib.chdir(directory):
        table = simulate_order_table(80)
        api.benchmark(table, name="shop", task=TASK, model="baseline", seed=[0, 1])
        return api.benchmark(table, name="shop", task=TASK, model=["markov", LOOKAHEAD_MODEL])


@pytest.fixture(scope="module")
def front_page(browser, summary):
    command = ("mlflow", "ui", "--backend-store-uri", summary.store.uri, "--workers", "1")
    with (
        start_server(
            *command,
            cwd=summary.output_directory,
            health_path="/health",
            MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        ) as ui_url,
        browser.new_context(viewport={"width": 1280, "height": 800}) as context,
    ):
        context.set_default_timeout(TIMEOUT_MS)
        context.route(lambda url: not url.startswith(ui_url), lambda route: route.abort())
        page = context.new_page()
        page.goto(ui_url)
        yield page


@pytest.fixture(scope="module")
def view_page(front_page):
    """The benchmark's saved view, opened through the links of the front page and the experiment."""
    front_page.get_by_role("link", name="ppm-zoo").first.click()
    with front_page.context.expect_page() as page_event:
        front_page.get_by_role("link", name=f"shop {TASK}").first.click()
    return page_event.value


@pytest.fixture(scope="module")
def reloaded_page(view_page):
    """The saved view at the URL that the UI rewrote. As after Back or a reload, it has default columns."""
    view_page.wait_for_url(re.compile("searchFilter="))
    page = view_page.context.new_page()
    page.goto(view_page.url)
    page.get_by_role("columnheader", name="Dataset").first.wait_for()
    return page


def get_row(page, index):
    return page.locator(f"[role=row][row-index='{index}']")


def assert_row_links_version(page, index, name_prefix, version):
    """Assert that row `index` of the runs has a name with `name_prefix`, and links to `version`."""
    get_row(page, index).get_by_role("link", name=f"{name_prefix} on shop {TASK}").wait_for()
    link = get_row(page, index).locator("a[href*='/versions/']")
    expect(link).to_have_attribute("href", f"#/models/{MODEL_NAME}/versions/{version}", timeout=TIMEOUT_MS)


def test_saved_view_lists_runs_by_rank(summary, view_page):
    (ranking,) = summary.leaderboard.rankings
    view_page.get_by_role("button", name=f"shop {TASK}: best markov, accuracy").wait_for()
    for index, model in [(1, "markov"), (2, "baseline"), (3, "baseline"), (5, LOOKAHEAD_MODEL)]:
        row, score = get_row(view_page, index), ranking.find_model_results(model).primary_score
        row.get_by_role("link", name=f"{model} seed").wait_for()
        score_cell = row.get_by_role("gridcell", name=re.compile(f"^{str(score)[:5]}"))
        expect(score_cell).to_be_in_viewport(ratio=0.9, timeout=TIMEOUT_MS)


def test_saved_view_links_champion_row_to_its_version(summary, view_page):
    (ranking,) = summary.leaderboard.rankings
    assert_row_links_version(view_page, 0, "@champion markov", ranking.aliases["champion"].version)


def test_default_columns_show_rank_and_score(summary, reloaded_page):
    (ranking,) = summary.leaderboard.rankings
    rows = [(1, "#1", "markov"), (2, "#2", "baseline"), (5, "(look-ahead)", LOOKAHEAD_MODEL)]
    for index, rank, model in rows:
        name = f"{rank} {ranking.find_model_results(model).primary_score:.4f} {model}"
        expect(get_row(reloaded_page, index).get_by_role("link", name=name)).to_be_visible(timeout=TIMEOUT_MS)


@pytest.mark.parametrize("seed", [0, 1])
def test_default_columns_distinguish_seeds(reloaded_page, seed):
    link = reloaded_page.get_by_role("link", name=f"baseline seed {seed} on")
    index = reloaded_page.get_by_role("row").filter(has=link).get_attribute("row-index")
    expect(get_row(reloaded_page, index).get_by_text(f"seed {seed}", exact=True)).to_be_in_viewport()


@pytest.fixture
def rolled_back_aliases(summary, monkeypatch):
    """The alias numbers after a rollback from `markov` to `baseline`. The teardown undoes it."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", summary.store.uri)
    api.rollback(MODEL_NAME)
    yield summary.store.client.get_registered_model(MODEL_NAME).aliases
    api.promote(MODEL_NAME)


def test_rollback_moves_champion_marks(front_page, view_page, rolled_back_aliases):
    with front_page.context.expect_page() as page_event:
        front_page.get_by_role("link", name=f"shop {TASK}").first.click()
    page = page_event.value
    assert_row_links_version(page, 0, "@champion baseline", rolled_back_aliases["champion"])
    assert_row_links_version(page, 4, "@challenger markov", rolled_back_aliases["challenger"])
    expect(page.get_by_text(re.compile("champion,? markov"))).to_have_count(0)
    page.goto(f"{page.url.partition('#')[0]}#/models/{MODEL_NAME}")
    page.get_by_text(f"The champion is version {rolled_back_aliases['champion']}.").wait_for()
    expect(page.get_by_text("Training: baseline, on all of shop")).to_be_visible()
    page.close()


def test_registry_links_champion_card_and_logged_model(summary, view_page):
    (ranking,) = summary.leaderboard.rankings
    page = view_page.context.new_page()
    page.goto(view_page.url)
    # The registry shows a dialog on the first visit.
    page.add_locator_handler(page.get_by_role("dialog").get_by_label("Close"), lambda button: button.click())
    page.get_by_role("link", name="Model registry").click()
    page.get_by_role("link", name=f"shop-{TASK}", exact=True).first.click()
    page.get_by_text("The champion is version").wait_for()
    expect(page.get_by_text(f"mlflow models serve -m models:/shop-{TASK}@champion")).to_be_visible()
    version = ranking.aliases["champion"].version
    page.get_by_role("link", name=f"Version {version}").first.click()
    page.get_by_text(f"mlflow models serve -m models:/shop-{TASK}/{version}").wait_for()
    page.get_by_role("link", name=ranking.champion, exact=True).click()
    page.locator(f"a[href$='/models/shop-{TASK}/versions/{version}']").first.wait_for()
    expect(page.get_by_text("Not registered")).to_have_count(0)


@pytest.fixture(scope="module")
def versions(summary):
    return summary.store.client.search_model_versions()


def test_version_run_names_dataset(summary, versions):
    for version in versions:
        run = summary.store.client.get_run(version.run_id)
        assert f"on shop {TASK}" in run.info.run_name
        assert [dataset_input.dataset.name for dataset_input in run.inputs.dataset_inputs] == ["shop"]


def test_model_card_has_all_sections(versions):
    sections = {tuple(re.findall(r"\*\*(.+?):\*\*", version.description)) for version in versions}
    assert sections == {
        ("Predicts", "Performance", "Training", "Input", "Output", "Serving", "Sample request")
    }


@pytest.mark.parametrize(
    ("model", "pattern"),
    [("markov", r"accuracy [\d.]+ against [\d.]+"), (LOOKAHEAD_MODEL, "Do not rely on it.*look-ahead")],
)
def test_model_card_includes_verdict(model, pattern, versions):
    cards = {version.tags["model"]: version.description for version in versions}
    assert re.search(pattern, cards[model])


def test_model_card_does_not_state_aliases(versions):
    assert [version.version for version in versions if "champion" in version.description] == []


@pytest.mark.parametrize("model", ["baseline", "markov"])
def test_model_card_omits_ignored_columns(model, versions):
    card = next(version.description for version in versions if version.tags["model"] == model)
    assert "the columns 'case', 'activity', 'timestamp', 'resource'; it reads no other column." in card


def test_model_card_sample_request_is_accepted(summary):
    version = summary.store.client.get_model_version_by_alias(MODEL_NAME, "champion")
    *_, body = shlex.split(re.search(r"curl .*", version.description)[0])
    model = mlflow.pyfunc.load_model(
        summary.store.client.get_model_version_download_uri(MODEL_NAME, version.version)
    )
    response = scoring_server.invocations(body, "application/json", model, None)
    assert response.status == 200
    assert {row["warning"] for row in json.loads(response.response)["predictions"]} == {""}


def test_run_duration_is_fit_time(summary, versions):
    for run in (summary.store.client.get_run(version.run_id) for version in versions):
        assert run.info.end_time - run.info.start_time == round(1000 * run.data.metrics["fit_seconds"])


def test_leaderboard_preserves_user_run_name(summary, versions, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", summary.store.uri)
    monkeypatch.chdir(tmp_path)
    client, run = summary.store.client, summary.store.client.get_run(versions[0].run_id)
    client.update_run(run.info.run_id, name="my favourite")
    api.leaderboard()
    actual_name = client.get_run(run.info.run_id).info.run_name
    client.update_run(run.info.run_id, name=run.info.run_name)
    assert actual_name == "my favourite"
