"""Recognises by name and format the outputs of releases up to 0.3.0, which wrote no manifest."""

import re
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import pyarrow
import pyarrow.parquet

_MAX_SEARCHED_BYTES = 2**22
_LATEX_HEADER_PATTERN = rb"% Needs \\usepackage\{booktabs(,graphicx\}\.\r?\n\\begin\{table\}|\}\. Bold: best)"
#: A regular expression for the start of each file.
_REPORT_FORMATS = {
    "report.html": rb"\s*<!doctype html>.{,2000}?ppm-zoo (report|leaderboard)</title>",
    "leaderboard.md": rb"Bold: best on the test rows; italic: ",
    "leaderboard.tex": _LATEX_HEADER_PATTERN,
    "results.csv": rb"dataset,task,protocol,model,seed,fold,metric,value,n\r?\n",
    "leaderboard.csv": rb"dataset,task,protocol,model,status,metric,score,mark,difference,low,high,p,",
    "by_prefix_length.csv": rb"dataset,task,protocol,model,seed,metric,prefix_length,value,n\r?\n",
}
_FILE_FORMATS = _REPORT_FORMATS | {
    "paper/tables/*.tex": _LATEX_HEADER_PATTERN,
    "paper/figures/*.pdf": rb"%PDF(?!.*/CreationDate).*/Creator \(Matplotlib",
}
#: Columns that each Parquet file has after `sequence`, `position` and `time`.
_PARQUET_COLUMNS = {
    "events.parquet": {"activity"},
    "splits.parquet": {"fold", "part", "label", "weight"},
    "predictions/*/*/*/*.parquet": {"truth", "prediction", "fold"},
}


def is_legacy_output(directory: Path, name: str, stream: BinaryIO) -> bool:
    """Return whether `stream`, the open file `name` in `directory`, has the format of a 0.3.0 output."""
    path = PurePosixPath(name)
    # Report files were written together, so a single one is the user's copy or has the same header.
    if name in _REPORT_FORMATS and sum((directory / file).exists() for file in _REPORT_FORMATS) < 2:
        return False
    stream.seek(0)
    for pattern, expression in _FILE_FORMATS.items():
        if path.full_match(pattern):
            return re.match(expression, stream.read(_MAX_SEARCHED_BYTES), re.DOTALL) is not None
    try:
        columns = pyarrow.parquet.read_schema(stream).names
    except pyarrow.ArrowException, OSError:
        return False
    return columns[:3] == ["sequence", "position", "time"] and any(
        path.full_match(pattern) and expected <= set(columns)
        for pattern, expected in _PARQUET_COLUMNS.items()
    )
