"""The commands that inspect and convert a log."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import JsonOption, LogArgument, add_read_options, print_mapping
from harness.logs.read_options import Reading

app = typer.Typer()


@app.command("inspect")
@add_read_options
def inspect_log(reading: Reading, log: LogArgument, as_json: JsonOption = False) -> None:
    """Describe how a log is parsed: its counts, column roles, excluded columns and open cases."""
    from harness import api

    print_mapping(api.inspect(log, reading), as_json)


@app.command()
@add_read_options
def convert(
    reading: Reading, log: LogArgument, out: Annotated[Path, typer.Argument(help="A .json or .sqlite file.")]
) -> None:
    """Validate a collaborative log, and write it as OCEL 2.0."""
    from harness import api

    counts = ", ".join(f"{count:,} {name}" for name, count in api.convert(log, out, reading).items())
    print(f"Wrote {out}: {counts}. All checks passed.")


@app.command()
@add_read_options
def stories(
    reading: Reading,
    log: LogArgument,
    model: Annotated[str, typer.Option(help="The SNAP model, such as snap:template=mine.txt.")] = "snap",
    task: Annotated[str, typer.Option(help="The task that features are selected for.")] = "next-activity",
    count: Annotated[int, typer.Option(help="The number of stories to print.")] = 5,
) -> None:
    """Print the story template that snap would use, and sample stories."""
    from harness import api

    result = api.stories(log, model, task, count, reading)
    print("Template (save it to a file, edit it, and use snap:template=FILE):", result.template, sep="\n")
    print("\nFields:", ", ".join(f"{{{field}}}" for field in result.fields))
    print("\nStories:", *result.samples, sep="\n- ")
