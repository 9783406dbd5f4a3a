"""The entry point of `mlflow run`, which converts MLflow's parameters to CLI arguments.

MLflow passes every parameter, set or not, as one string, and runs in the project directory rather than in
the user's working directory.
"""

import os
import re
import sys

import psutil

from harness.cli import main
from harness.common.urls import has_password, is_url

_LIST_OPTIONS = {"log", "task", "model", "metric", "keep", "ignore", "end-activity", "also", "show"}
_LIST_OPTIONS |= {"seed", "train-fraction", "published"}
_LIST_OPTIONS |= {"holidays", "pause-status", "worklist"}
_BOOLEAN_FLAGS = ("--demand", "--explain", "--paper", "--reuse-name")
_POSITIONAL_OPTIONS = {
    **dict.fromkeys(("predict", "forecast", "evaluate"), ("--model-uri", "--log")),
    **dict.fromkeys(("promote", "rollback"), ("--name",)),
    **dict.fromkeys(("export", "import"), ("--file",)),
}
# A comma separates list items, unless it is escaped by a backslash or precedes a model setting `key=`.
_LIST_SEPARATOR_PATTERN = re.compile(r"(?<!\\),(?!\s*[\w-]+\s*=)")
_PASSWORD_ERROR_MESSAGE = (
    "Error: a database URL contains a password, and `mlflow run` prints and records its parameters. Change "
    "that password, and pass the new one through a dataset card's password_variable or through PGPASSWORD."
)


def build_argv(command: str, argv: list[str]) -> list[str]:
    """Convert the (flag, value) pairs in `argv` to CLI arguments. Drop empty values, and split lists."""
    options = {flag.replace("_", "-"): value for flag, value in zip(argv[::2], argv[1::2], strict=True)}
    arguments = [options.pop(flag) for flag in _POSITIONAL_OPTIONS.get(command, ())]
    arguments += [flag for flag in _BOOLEAN_FLAGS if options.pop(flag, "").lower() == "true"]
    if refit := options.pop("--refit", "").lower():
        # Any other value is passed on, so that the command rejects it.
        arguments.append({"true": "--refit", "false": "--no-refit"}.get(refit, f"--refit={refit}"))
    for flag, value in options.items():
        values = _split_list(value) if flag.removeprefix("--") in _LIST_OPTIONS else [value]
        arguments += [f"{flag}={item.strip()}" for item in values if item.strip()]
    return [command, *arguments]


def _split_list(value: str) -> list[str]:
    """Split `value` at its separating commas. An existing path or a database URL is one item."""
    if is_url(value) or os.path.exists(value):  # noqa: PTH110
        return [value]
    return [item.replace("\\,", ",") for item in _LIST_SEPARATOR_PATTERN.split(value)]


def find_caller_directory() -> str | None:
    """Return the working directory of `mlflow run`: that of the nearest ancestor process outside this run."""
    run_id = os.environ.get("MLFLOW_RUN_ID")
    for process in psutil.Process().parents() if run_id else []:
        if process.environ().get("MLFLOW_RUN_ID") != run_id:
            return process.cwd()
    return None


if __name__ == "__main__":
    if any(is_url(argument) and has_password(argument) for argument in sys.argv):
        print(_PASSWORD_ERROR_MESSAGE, file=sys.stderr)
        sys.exit(2)
    os.chdir(find_caller_directory() or ".")
    main(build_argv(sys.argv[1], sys.argv[2:]))
