"""Lists the available models, tasks, protocols, metrics, datasets and suites, each with a description."""

from collections.abc import Callable

from zoo.errors import UserError


def _list_models() -> dict[str, str]:
    from zoo.registry import list_registered_models

    return {name: summary for name, (_, summary) in list_registered_models().items()}


def _list_tasks() -> dict[str, str]:
    from harness.problems.tasks.task import find_task, list_task_names

    return _describe_names(list_task_names(), lambda name: find_task(name).summary)


def _list_protocols() -> dict[str, str]:
    from harness.problems.protocols import PROTOCOLS

    return {name: protocol.__doc__ or "" for name, protocol in PROTOCOLS.items()}


def _list_metrics() -> dict[str, str]:
    from harness.scoring.metrics import get_metric, list_metric_names

    def describe_metric(name: str) -> str:
        metric = get_metric(name)
        direction = "higher is better" if metric.higher_is_better else "lower is better"
        return f"for {', '.join(metric.answers)}; {direction if metric.ranks else 'not used for ranking'}"

    return _describe_names(list_metric_names(), describe_metric)


def _describe_names(names: list[str], get_description: Callable[[str], str]) -> dict[str, str]:
    """Map each name to its description, or to the error message if its plug-in cannot be loaded."""
    descriptions = {}
    for name in names:
        try:
            descriptions[name] = get_description(name)
        except UserError as error:
            descriptions[name] = str(error)
    return descriptions


def _list_datasets() -> dict[str, str]:
    from harness.logs.catalogue.cards import list_card_names, load_card

    return _describe_names(list_card_names(), lambda name: load_card(name).description)


def _list_suites() -> dict[str, str]:
    from harness.benchmark.suites import list_suite_names, read_suite

    return {name: read_suite(name)[0].description for name in list_suite_names()}


LIST_FUNCTIONS: dict[str, Callable[[], dict[str, str]]] = {
    "models": _list_models,
    "tasks": _list_tasks,
    "protocols": _list_protocols,
    "metrics": _list_metrics,
    "datasets": _list_datasets,
    "suites": _list_suites,
}
