"""The `ppm-zoo` command line. Each command imports the heavy libraries only when it runs."""

import atexit
import gc
import io
import sys

import typer

from harness.cli import benchmarking, exchange, forecasts, logs, models
from harness.common.urls import mask_argument
from zoo.errors import UserError

# The net number of allocated containers that starts a collection. The default is 2,000.
_GC_THRESHOLD = 100_000

app = typer.Typer(
    help="Benchmark, rank and serve models that predict what running business processes do next.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (benchmarking, models, forecasts, logs, exchange):
    app.add_typer(module.app)


def _configure_output_encoding() -> None:
    """Use UTF-8 for redirected output, and escape what a terminal cannot encode.

    By default, Windows encodes a redirected stream with the regional code page, which lacks most characters.
    """
    for stream in (sys.stdout, sys.stderr):
        if not isinstance(stream, io.TextIOWrapper):
            continue
        if stream.isatty():
            stream.reconfigure(errors="backslashreplace")
        else:
            # pandas already writes `os.linesep` in CSV output, so disable newline translation.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")


def _tune_garbage_collector() -> None:
    """Collect less often, and not at exit. Imports create many objects that stay alive, but no garbage."""
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(_freeze_objects)


def _freeze_objects() -> None:
    """Exempt all objects from the final collections, unless Triton would print each of its own as a leak."""
    if "triton" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Exit with status 1 if a fit failed, 2 for invalid input, 3 if review is required."""
    _configure_output_encoding()
    _tune_garbage_collector()
    argv = sys.argv[1:] if arguments is None else arguments
    try:
        app([mask_argument(argument) for argument in argv], prog_name="ppm-zoo")
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
