"""The commands that run benchmarks, check models and maintain the store."""

from typing import Annotated

import typer

from harness.cli.inventory import LIST_FUNCTIONS
from harness.cli.options import (
    EXIT_REVIEW_REQUIRED,
    LOG_HELP,
    DailyBudgetOption,
    DeadlineOption,
    HolidaysOption,
    LogFilter,
    ModelFilter,
    OutOption,
    PauseStatusOption,
    ProtocolFilter,
    ProtocolOption,
    TaskFilter,
    WorkingHoursOption,
    add_read_options,
    drop_unset_options,
)
from harness.logs.read_options import Reading
from zoo.errors import UserError, make_unknown_name_error

app = typer.Typer()


@app.command()
@add_read_options
def benchmark(
    reading: Reading,
    suite: Annotated[str | None, typer.Option(help="A suite's name or YAML file.")] = None,
    log: Annotated[list[str] | None, typer.Option(help=f"{LOG_HELP} Repeatable.")] = None,
    name: Annotated[str | None, typer.Option(help="The dataset name. Default: the file or table.")] = None,
    reuse_name: Annotated[
        bool,
        typer.Option("--reuse-name", help="Accept a dataset name that is registered for a different log."),
    ] = False,
    task: Annotated[list[str] | None, typer.Option(help="A prediction task. Repeatable.")] = None,
    model: Annotated[
        list[str] | None, typer.Option(help="Such as lightgbm:leaves=31, or a .py file. Repeatable.")
    ] = None,
    protocol: ProtocolOption = None,
    metric: Annotated[list[str] | None, typer.Option(help="A tuning and ranking metric. Repeatable.")] = None,
    trials: Annotated[int | None, typer.Option(help="Optuna trials per fit; more continue a study.")] = None,
    time_budget: Annotated[float | None, typer.Option(help="Seconds for each fit, including tuning.")] = None,
    presets: Annotated[
        str | None, typer.Option(help="A YAML file of presets, for MODEL:preset=NAME.")
    ] = None,
    refit: Annotated[
        bool | None,
        typer.Option("--refit/--no-refit", help="Refit all models with validation rows. Default: refit."),
    ] = None,
    seed: Annotated[
        list[int] | None, typer.Option(help="A seed for models and tuning, not for splits. Repeatable.")
    ] = None,
    train_fraction: Annotated[
        list[float] | None, typer.Option(help="A fraction of the training cases, up to 1. Repeatable.")
    ] = None,
    device: Annotated[str, typer.Option(help="The compute device: auto, cpu or cuda.")] = "auto",
    jobs: Annotated[int, typer.Option(help="The number of parallel fits.")] = 1,
    trial_jobs: Annotated[int, typer.Option(help="The number of parallel trials of each fit.")] = 1,
    ray_address: Annotated[str | None, typer.Option(help="A Ray cluster to run the fits on.")] = None,
    deadline: DeadlineOption = None,
    working_hours: WorkingHoursOption = None,
    holidays: HolidaysOption = None,
    pause_status: PauseStatusOption = None,
    daily_budget: DailyBudgetOption = None,
    out: OutOption = "results",
) -> None:
    """Tune, fit, score, register and rank models. Without options, run the offline demo suite."""
    options = drop_unset_options(locals())
    from harness import api

    summary = api.benchmark(**options)
    summary.print_results()
    if summary.failures:
        raise typer.Exit(1)
    if summary.held_back:
        raise typer.Exit(EXIT_REVIEW_REQUIRED)


@app.command()
def leaderboard(
    out: OutOption = "results",
    paper: Annotated[bool, typer.Option("--paper", help="Also write LaTeX tables and PDF figures.")] = False,
    log: LogFilter = None,
    task: TaskFilter = None,
    protocol: ProtocolFilter = None,
    model: ModelFilter = None,
    display_name: Annotated[
        list[str] | None, typer.Option(help="MODEL=NAME: a model's name in tables and figures. Repeatable.")
    ] = None,
    published: Annotated[
        list[str] | None, typer.Option(help="A model to compare with published scores. Repeatable.")
    ] = None,
) -> None:
    """Rebuild the tables and the report from the store."""
    options = drop_unset_options(locals())
    from harness import api

    display_names = dict(map(_parse_display_name, options.pop("display_name", [])))
    summary = api.leaderboard(**options, display_names=display_names)
    summary.print_results()
    if paper:
        print(f"Tables and figures for a paper: {summary.output_directory / 'paper'}")


def _parse_display_name(text: str) -> tuple[str, str]:
    """Split `MODEL=NAME` at its last equals sign, since the model's settings contain others."""
    model, _, name = text.rpartition("=")
    if not model:
        raise UserError(f"--display-name must be MODEL=NAME, such as lstm=LSTM, but is {text!r}.")
    return model.strip(), name.strip()


@app.command()
def check(model: Annotated[str, typer.Argument(help="A model name or .py file, with settings.")]) -> None:
    """Test a model against the contract: learning, determinism, serialisation, edge cases and causality."""
    from harness import api

    results = api.check(model)
    for kind, name, status, reason in results.itertuples(index=False):
        print(f"{status:<10}{kind:<8}{': '.join(filter(None, [name, reason]))}")
    if (results["status"] == "failed").any():
        raise typer.Exit(1)


@app.command()
def clean(yes: Annotated[bool, typer.Option("--yes", help="Delete the listed items.")] = False) -> None:
    """List the cached fits and studies, superseded results and unused models. With --yes, delete them."""
    from harness import api
    from harness.store.cleanup import format_cleanup_report

    print(format_cleanup_report(api.clean(yes), yes))


@app.command("list")
def list_names(
    category: Annotated[str | None, typer.Argument(help=", ".join(LIST_FUNCTIONS))] = None,
) -> None:
    """List the models, tasks, protocols, metrics, datasets or suites."""
    if category and category not in LIST_FUNCTIONS:
        raise make_unknown_name_error("list", category, LIST_FUNCTIONS)
    for heading in [category] if category else LIST_FUNCTIONS:
        print(f"{heading}:")
        for name, summary in LIST_FUNCTIONS[heading]().items():
            print(f"  {name:<24}{summary}")
