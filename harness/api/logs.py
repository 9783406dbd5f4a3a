"""The API functions that inspect and convert a log."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.io.writer import OutputFile
from harness.logs.diagnostics.description import describe_log
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.sources import LogSource, list_input_paths

if TYPE_CHECKING:
    from harness.api.story_samples import Stories


def inspect(log: LogSource, reading: Reading | None = None) -> dict[str, Any]:
    """Describe how the log is parsed: its counts, column roles, excluded columns and open cases."""
    return describe_log(open_log(log, reading))


def convert(log: LogSource, out: str | Path, reading: Reading | None = None) -> dict[str, int]:
    """Write a collaborative log as OCEL 2.0 (`.json`, `.jsonocel` or `.sqlite`), and return its counts."""
    from harness.api.conversion import convert_log

    return convert_log(log, OutputFile.prepare(out, list_input_paths(log, reading)), reading or Reading())


def stories(
    log: LogSource,
    model: str = "snap",
    task: str = "next-activity",
    count: int = 5,
    reading: Reading | None = None,
) -> Stories:
    """Return SNAP's `template` for this log, the available `fields`, and `count` story `samples`."""
    from harness.api.story_samples import sample_stories

    return sample_stories(open_log(log, reading), model, task, count)
