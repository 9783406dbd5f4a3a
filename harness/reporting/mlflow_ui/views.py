"""Stores one saved view of the MLflow UI per benchmark, and links to them in the experiment description."""

import json
import time
from collections.abc import Sequence
from typing import Any

from mlflow.utils.mlflow_tags import MLFLOW_EXPERIMENT_KIND, MLFLOW_RUN_NOTE, ExperimentKind
from mlflow.utils.validation import MAX_EXPERIMENT_TAG_VAL_LENGTH

from harness.common.naming import compute_digest
from harness.leaderboard.ranking import Ranking
from harness.reporting.tables.cells import format_score
from harness.store.connection import Store
from harness.store.descriptions import escape_markdown, get_model_route, replace_generated_section
from harness.store.run_labels import RANK_TAG

_VIEW_TAG_PREFIX = "mlflow.sharedViewState."
# The collapsed description shows only its first line, which has space for this many links.
_MAX_FIRST_LINE_LINKS = 2


def save_views(store: Store, rankings: Sequence[Ranking], report_run_id: str) -> None:
    """Store a view of each ranking as an experiment tag, and link to the listed views in the description.

    The Views menu lists only the newest view of each dataset, task and protocol. Other URLs still work.
    """
    stored_tags = store.client.get_experiment(store.experiment_id).tags
    menu = {key: entry for key, value in stored_tags.items() if (entry := _parse_menu_entry(key, value))}
    tags = {}
    for ranking in rankings:
        key, state = _VIEW_TAG_PREFIX + ranking.benchmark_key.digest, json.dumps(_build_view_state(ranking))
        if not ranking.is_current:
            menu.pop(key, None)
            tags[key] = state
            continue
        entry = _build_menu_entry(ranking, state, menu.get(key))
        for listed_key in list(menu):
            if menu[listed_key]["benchmark"] == entry["benchmark"]:
                tags[listed_key] = menu.pop(listed_key)["state"]
        menu[key], tags[key] = entry, json.dumps(entry)

    description, index = stored_tags.get(MLFLOW_RUN_NOTE), _format_index(store, menu, report_run_id)
    tags[MLFLOW_RUN_NOTE] = replace_generated_section(description, index, MAX_EXPERIMENT_TAG_VAL_LENGTH)
    if MLFLOW_EXPERIMENT_KIND not in stored_tags:
        tags[MLFLOW_EXPERIMENT_KIND] = ExperimentKind.CUSTOM_MODEL_DEVELOPMENT.value
    for key, value in tags.items():
        if stored_tags.get(key) != value:
            store.client.set_experiment_tag(store.experiment_id, key, value)


def _build_view_state(ranking: Ranking) -> dict[str, Any]:
    """Build the UI's JSON view state. The widths fit the 700 px that the table has in a 1280 px window."""
    metric = ranking.primary_metric
    names = [metric, f"validation_{metric}", *ranking.metrics[:3], "fit_seconds", "latency_ms"]
    rank, metrics = f"tags.`{RANK_TAG}`", [f"metrics.`{name}`" for name in dict.fromkeys(names)]
    name, date_column, models = "attributes.`Run Name`", "runDateAndNestInfo", "attributes.`Models`"
    columns = [metrics[0], models, rank, *metrics[1:], "params.`effort`"]
    return {
        "searchFilter": f"tags.contest = '{ranking.benchmark_key.digest}' and tags.kind != 'superseded'",
        "orderByKey": rank,
        "orderByAsc": True,
        "selectedColumns": columns,
        "columnOrder": [name, date_column, *columns],
        "columnWidths": {name: 290, date_column: 45, metrics[0]: 110, models: 190, rank: 190},
    }


def _build_menu_entry(ranking: Ranking, state: str, previous: dict[str, Any] | None) -> dict[str, Any]:
    """Build a listed view's tag value. The UI reads `name`, `createdAt` and `state`, and ignores the rest.

    It does not name the champion, which can change without a new ranking.
    """
    benchmark = ranking.benchmark_key
    title, summary_text = f"{benchmark.dataset} {benchmark.task}", "no ranked model"
    if best := next(iter(ranking.ranked_results), None):
        summary_text = f"best {best.model}, {benchmark.metric} {format_score(best.primary_score)}"
    summary_text += f", under {benchmark.protocol}"
    return {
        "name": f"{title}: {summary_text}",
        "createdAt": previous["createdAt"] if previous else int(time.time() * 1000),
        "state": state,
        "benchmark": compute_digest(benchmark.dataset, benchmark.task, benchmark.protocol),
        "title": title,
        "headline": summary_text,
        "registered_name": benchmark.registered_name if ranking.aliases else "",
    }


def _parse_menu_entry(key: str, value: str) -> dict[str, Any] | None:
    """Parse an experiment tag, or return `None` unless it is a listed view that `save_views` wrote."""
    try:
        entry = json.loads(value) if key.startswith(_VIEW_TAG_PREFIX) else None
    except ValueError:
        return None
    return entry if isinstance(entry, dict) and "benchmark" in entry else None


def _format_index(store: Store, menu: dict[str, dict[str, Any]], report_run_id: str) -> str:
    """Format Markdown links to the views in `menu`. They are relative, so they work on any host and port."""
    links = {}
    for key in sorted(menu, key=lambda key: menu[key]["name"]):
        route = store.get_view_route(key.removeprefix(_VIEW_TAG_PREFIX))
        links[key] = f"[{escape_markdown(menu[key]['title'])}]({route})"
    newest_keys = sorted(menu, key=lambda key: -menu[key]["createdAt"])[:_MAX_FIRST_LINE_LINKS]
    label = "Leaderboards" if len(newest_keys) == len(menu) else f"{len(menu)} leaderboards (expand for all)"
    report = f"#/experiments/{store.experiment_id}/runs/{report_run_id}/artifacts/report.html"
    items = [_format_index_item(menu[key], link) for key, link in links.items()]
    first_line = f"{label}: {', '.join(link for key, link in links.items() if key in newest_keys)}"
    hint = f"The Views menu above the runs lists all of them. See also the [latest report]({report})."
    return "\n".join([first_line, "", hint, "", *items])


def _format_index_item(entry: dict[str, Any], view_link: str) -> str:
    """Format a list item for the menu `entry`. Entries of formats 1 to 3 have no `registered_name`."""
    item, name = f"- {view_link}: {escape_markdown(entry['headline'])}", entry.get("registered_name")
    return f"{item} ([current champion]({get_model_route(name)}))" if name else item
