"""Formats the model card of a registered version: its target, performance, data and sample request.

A card never states which aliases its version has, so it stays true after a promotion or a rollback.
"""

from collections.abc import Mapping
from dataclasses import replace

from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion

from harness.common.shells import format_command
from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import UNRANKED_LABELS
from harness.reporting.tables.cells import format_score
from harness.reporting.verdicts.recommendations import Grade, assess_model, explain_selection
from harness.scoring.model_results import ModelResults
from harness.store.aliases import get_version_uri
from harness.store.connection import SERVING_PORT, Store
from harness.store.descriptions import escape_markdown, format_code_block, get_model_route
from harness.store.registry import INPUTS_TAG, OUTPUTS_TAG, REQUEST_TAG, TARGET_TAG
from harness.store.transitions import CHAMPION, WARNING_TAG


def format_model_card(
    store: Store, version: ModelVersion, run: Run, ranking: Ranking, results: ModelResults | None
) -> str:
    """Format the Markdown description of `version`.

    Args:
        run: The run that logged `version`.
        results: The results that `version` came from, or `None` if they are superseded.
    """
    tags, benchmark, dataset = run.data.tags, ranking.benchmark_key, ranking.dataset
    is_refit = tags.get("kind") == CHAMPION
    subset = "all of" if is_refit else f"the first fold of {benchmark.protocol} on"
    size = f"{dataset.case_count:,} cases and {dataset.event_count:,} events"
    budget = f" Tuning budget: {results.budget.label}." if results else ""
    sections = {
        "Predicts": f"{tags.get(TARGET_TAG, benchmark.task).rstrip('.')}.",
        "Performance": _format_performance(ranking, results),
        "Training": f"{version.tags.get('model')}, on {subset} {benchmark.dataset}: {size}, "
        f"from {dataset.start_date} to {dataset.end_date}.{budget}",
        "Input": f"the events, as a table with {_describe_inputs(tags)}.",
        "Output": f"one row per sequence, with {tags.get(OUTPUTS_TAG, 'the columns of its schema')}.",
    }
    paragraphs = [f"**{label}:** {escape_markdown(text)}" for label, text in sections.items()]
    if not is_refit:
        route = get_model_route(version.name)
        paragraphs.insert(
            0, f"A benchmark fit. Only a refit on all the data is promoted: see [the aliases]({route})."
        )
    paragraphs += ["**Serving:**", format_code_block(store.format_serve_command(get_version_uri(version)))]
    if body := tags.get(REQUEST_TAG):
        url = f"http://127.0.0.1:{SERVING_PORT}/invocations"
        command = format_command(["curl", url, "-H", "Content-Type: application/json", "-d", body])
        paragraphs += ["**Sample request:**", format_code_block(command)]
    return "\n\n".join(paragraphs)


def format_model_warning(version: ModelVersion, ranking: Ranking, results: ModelResults | None) -> str:
    """Format the verdict on a model that is unreliable or does not beat a naive rule, or return ""."""
    if results is None:
        # A superseded result cannot be assessed again, so its stored warning is retained.
        return version.tags.get(WARNING_TAG, "")
    if (assessment := assess_model(ranking, results.model)) is None:
        return _format_performance(ranking, results)
    needs_warning = assessment.grade in (Grade.UNRELIABLE, Grade.NO_SIGNIFICANT_GAIN)
    return assessment.summary_text if needs_warning else ""


def _describe_inputs(tags: Mapping[str, str]) -> str:
    text = tags.get(INPUTS_TAG, "the columns of its input example")
    if REQUEST_TAG in tags:
        return text
    # Formats 1 to 3 listed every other column of the log, even if the model ignores it.
    required_text, separator, _ = text.partition("; it also learned from")
    return f"{required_text}; its input example has the log's other columns" if separator else text


def _format_performance(ranking: Ranking, results: ModelResults | None) -> str:
    if results is None:
        return "It is not ranked: a newer result of this model, or one with more tuning, supersedes it."
    if (assessment := assess_model(replace(ranking, aliases={}), results.model)) is None:
        assert results.unranked_reason
        score = f"{ranking.primary_metric} {format_score(results.holdout_score)}"
        return f"Do not rely on it, or on its {score}: {UNRANKED_LABELS[results.unranked_reason]}."
    if results.model == ranking.selected_model:
        return " ".join([assessment.technical_text, *explain_selection(ranking)])
    return f"{assessment.technical_text} The selected model is {ranking.selected_model}."
