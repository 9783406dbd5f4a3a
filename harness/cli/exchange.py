"""The commands that exchange splits and results with external tools and other stores."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import (
    LogArgument,
    LogFilter,
    ModelFilter,
    OutOption,
    ProtocolFilter,
    ProtocolOption,
    TaskFilter,
    TaskOption,
    add_read_options,
    drop_unset_options,
)
from harness.logs.read_options import Reading
from zoo.errors import format_list

app = typer.Typer()


@app.command()
@add_read_options
def splits(
    reading: Reading,
    log: LogArgument,
    task: TaskOption = "next-activity",
    protocol: ProtocolOption = None,
    out: Annotated[Path, typer.Option(help="The output directory.")] = Path("splits"),
) -> None:
    """Export the events, splits and labels, for training an external model."""
    from harness import api

    print("Wrote", " and ".join(map(str, api.splits(log, task, protocol, out, reading))))


@app.command()
@add_read_options
def score(
    reading: Reading,
    log: LogArgument,
    predictions: Annotated[Path, typer.Argument(help="A table of sequence, position and prediction.")],
    task: TaskOption = "next-activity",
    protocol: ProtocolOption = None,
    name: Annotated[str | None, typer.Option(help="The model name. Default: the file name.")] = None,
    seed: Annotated[int, typer.Option(help="The model's seed. Scores are averaged over seeds.")] = 0,
    metric: Annotated[str | None, typer.Option(help="The ranking metric. Default: the task's.")] = None,
    refit: Annotated[bool, typer.Option(help="Whether the model was also trained on the valid rows.")] = True,
    out: OutOption = "results",
) -> None:
    """Score and rank an external model's predictions."""
    from harness import api

    summary = api.score(log, predictions, task, protocol, name, seed, out, reading, metric, refit)
    summary.print_results()


@app.command("export")
def export_results(
    file: Annotated[Path, typer.Argument(help="The .zip file to write.")],
    log: LogFilter = None,
    task: TaskFilter = None,
    protocol: ProtocolFilter = None,
    model: ModelFilter = None,
) -> None:
    """Write the store's results and their test predictions to an archive, for another store."""
    options = drop_unset_options(locals())
    from harness import api

    results = api.export_results(**options)
    print(f"Wrote {file}. Results: {len(results):,}, on {format_list(results['dataset'].unique())}.")
    print("The archive contains the ids, timestamps and labels of the test cases.")


@app.command("import")
@add_read_options
def import_results(
    reading: Reading,
    file: Annotated[Path, typer.Argument(help="An archive that `export` wrote.")],
    log: Annotated[
        list[str] | None,
        typer.Option(help="Include only this log: a catalogue name, or a local copy. Repeatable."),
    ] = None,
    task: TaskFilter = None,
    protocol: ProtocolFilter = None,
    model: ModelFilter = None,
    sender: Annotated[str | None, typer.Option(help="A source label for the model names.")] = None,
    name: Annotated[str | None, typer.Option(help="The log's dataset name in this store.")] = None,
    out: OutOption = "results",
) -> None:
    """Validate the results in another store's archive, and rank them with this store's."""
    options = drop_unset_options(locals())
    from harness import api

    api.import_results(**options).print_results()
