"""The option types and output helpers that several commands use."""

import functools
import inspect
import json
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any

import typer

from harness.logs.read_options import OPTION_HELP, REPEATABLE_OPTIONS, Reading

# The exit status when a new model is not promoted, or a champion should be retrained.
EXIT_REVIEW_REQUIRED = 3

LOG_HELP = "A catalogue name, dataset card, file, directory, glob pattern or database URL."
LogArgument = Annotated[str, typer.Argument(help=LOG_HELP)]
OutOption = Annotated[str, typer.Option(help="The directory for the report, tables and predictions.")]
TaskOption = Annotated[str, typer.Option(help="The prediction task.")]
_PROTOCOL_HELP = "The evaluation protocol. Default: live for time tasks on your own log, otherwise temporal."
ProtocolOption = Annotated[str | None, typer.Option(help=_PROTOCOL_HELP)]
LogFilter = Annotated[list[str] | None, typer.Option(help="Include only this dataset. Repeatable.")]
TaskFilter = Annotated[list[str] | None, typer.Option(help="Include only this task. Repeatable.")]
ProtocolFilter = Annotated[list[str] | None, typer.Option(help="Include only this protocol. Repeatable.")]
ModelFilter = Annotated[list[str] | None, typer.Option(help="Include only this model. Repeatable.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of YAML.")]
_DEADLINE_HELP = "'10 days', '16 working hours', a date, a column, or 'priority:High=4 hours,*=5 days'."
DeadlineOption = Annotated[str | None, typer.Option(help=_DEADLINE_HELP)]
_HOURS_HELP = "As in 'Mon-Fri 09:00-12:00,13:00-17:00, Sat 09:00-13:00'. Default: 'Mon-Fri 09:00-17:00'."
WorkingHoursOption = Annotated[str | None, typer.Option(help=_HOURS_HELP)]
_HOLIDAYS_HELP = "A date, a country code such as DE or US-NY, or a file of dates. Repeatable."
HolidaysOption = Annotated[list[str] | None, typer.Option(help=_HOLIDAYS_HELP)]
_PAUSE_HELP = "A status that stops the deadline's clock, such as Waiting. Repeatable."
PauseStatusOption = Annotated[list[str] | None, typer.Option(help=_PAUSE_HELP)]
_BUDGET_HELP = "The cases picked from each worklist, for recall_at_k. Default: the late cases per worklist."
DailyBudgetOption = Annotated[int | None, typer.Option(help=_BUDGET_HELP)]


def drop_unset_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options` that are not `None`, so that the API function's defaults apply to the others.

    A command whose parameters are those of its API function passes `locals()` in its first statement.
    """
    return {name: value for name, value in options.items() if value is not None}


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the `reading` parameter of `command` by one CLI option for each field of `Reading`."""
    signature = inspect.signature(command)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "reading"]
    for name, help_text in OPTION_HELP.items():
        option = typer.Option(None, help=help_text, rich_help_panel="Reading the log")
        annotation = list[str] | None if name in REPEATABLE_OPTIONS else str | None
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=annotation))

    @functools.wraps(command)
    def run_command(**options: Any) -> None:
        read_options = {name: value for name in OPTION_HELP if (value := options.pop(name))}
        command(reading=Reading(**read_options), **options)

    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def print_mapping(mapping: dict[str, Any], as_json: bool) -> None:
    """Print `mapping` as JSON or YAML."""
    import yaml

    if as_json:
        print(json.dumps(mapping, indent=2))
    else:
        print(yaml.safe_dump(mapping, sort_keys=False, allow_unicode=True))
