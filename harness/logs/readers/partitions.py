"""Reader for partitioned logs: the files in a directory, or those matching a glob such as `exports/*.csv`."""

import glob
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow.parquet

from harness.common.files import HIDDEN_PREFIXES, WILDCARD_PATTERN, get_base_directory
from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.read_options import Reading
from harness.logs.readers.files import SUPPORTED_SUFFIXES, get_format_suffix, read_table
from harness.logs.readers.tables import concat_tables
from harness.logs.schema_inference.column_names import match_required_columns
from zoo.data.parsing.column_names import rename_matching_columns
from zoo.errors import UserError, format_list
from zoo.limits import check_table_size

# In a directory, a file with any other suffix is more likely metadata than a partition.
_PARTITION_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def get_partitioned_log_name(path: Path) -> str:
    """Return a name independent of the partitions: `tickets` for `tickets/`, `tickets/*` and `tickets-*`."""
    prefix = WILDCARD_PATTERN.split(path.name)[0].strip("-_. ") if WILDCARD_PATTERN.search(path.name) else ""
    if prefix and prefix != "part" and not path.is_dir():
        return prefix
    directory = get_base_directory(path).absolute()
    return (directory.resolve() if directory.name == ".." else directory).name or "log"


def list_partition_files(path: Path) -> list[Path]:
    """List the data files of a directory or glob pattern in natural order (`part-2` before `part-10`)."""
    directory = get_base_directory(path)
    if (directory / "_delta_log").exists():
        raise UserError(f"{directory} is a Delta table, which retains deleted rows. Export it as Parquet.")
    pattern = "**/*" if path.is_dir() else str(path.relative_to(directory))
    format_suffixes = _PARTITION_SUFFIXES if path.is_dir() else SUPPORTED_SUFFIXES
    # `Path.glob` does not follow symbolic links.
    names = glob.glob(pattern, root_dir=directory, recursive=True)  # noqa: PTH207
    names.sort(key=_to_natural_sort_key)
    names = [name for name in names if not any(part.startswith(HIDDEN_PREFIXES) for part in Path(name).parts)]
    files = [directory / name for name in names if (directory / name).is_file()]
    files = [file for file in files if get_format_suffix(file) in (*format_suffixes, ".zip")]
    if not files:
        raise UserError(f"There is no {', '.join(format_suffixes)} file in {path.absolute()}. Fix the path.")
    if len(suffixes := sorted(set(map(get_format_suffix, files)))) > 1:
        raise UserError(
            f"{path} contains {' and '.join(suffixes)} files, which may be copies of each other. "
            f"Select one format with a glob pattern, such as '{directory / f'*{suffixes[0]}'}'."
        )
    return files


def _to_natural_sort_key(name: str) -> list[str | int]:
    return [int(token) if index % 2 else token for index, token in enumerate(re.split(r"([0-9]+)", name))]


def read_partitions(
    path: Path, options: Reading, diagnostics: ReadDiagnostics, use_xes_defaults: bool = False
) -> pd.DataFrame:
    """Read and concatenate the files of a directory or glob pattern, adding their Hive partition columns."""
    files, directory = list_partition_files(path), get_base_directory(path)
    shapes = list(map(_read_parquet_shape, files))
    check_table_size(sum(rows for rows, _ in shapes), max(columns for _, columns in shapes), str(path))
    tables: dict[str, pd.DataFrame] = {}
    row_count = 0
    for file in files:
        relative_path = file.relative_to(directory)
        table = read_table(file, options, diagnostics, use_xes_defaults)
        row_count += len(table)
        check_table_size(row_count, table.shape[1], f"the first files of {path}")
        if len(table):
            tables[str(relative_path)] = table.assign(**_build_partition_columns(relative_path, table))
    if not tables:
        return pd.DataFrame()
    # A column that is unusable in one partition was dropped there, so drop it from all partitions.
    unusable_columns = list(diagnostics.unusable_columns)
    tables = {name: table.drop(columns=unusable_columns, errors="ignore") for name, table in tables.items()}
    return concat_tables(_align_columns(tables, options, diagnostics))


def _read_parquet_shape(path: Path) -> tuple[int, int]:
    """Return the row and column counts in a Parquet file's metadata, or zeros for other files."""
    # A corrupt file is reported when its rows are read.
    with suppress(pyarrow.ArrowException, OSError):
        if path.suffix.lower() == ".parquet":
            metadata = pyarrow.parquet.read_metadata(path)
            return metadata.num_rows, metadata.num_columns
    return 0, 0


def _build_partition_columns(relative_path: Path, table: pd.DataFrame) -> dict[str, pd.Series]:
    """Build a constant column for each Hive-style directory in `relative_path`, such as `team=North`."""
    columns = {}
    for directory_name in relative_path.parent.parts:
        column, separator, value = map(unquote, directory_name.partition("="))
        if separator and column not in table:
            columns[column] = pd.Series(None if value == _HIVE_NULL else value, table.index, dtype="str")
    return columns


def _align_columns(
    tables: dict[str, pd.DataFrame], options: Reading, diagnostics: ReadDiagnostics
) -> list[pd.DataFrame]:
    """Rename each partition's columns to match those of the partition with the most columns.

    A partition may lack attribute columns, as older files do. Extra or missing required columns are an error.
    """
    reference_file = max(tables, key=lambda name: tables[name].shape[1])
    header = list(tables[reference_file].columns)
    required_columns = set().union(*match_required_columns(header, options))
    tables = {name: rename_matching_columns(table, header) for name, table in tables.items()}
    files_by_missing_column: dict[str, list[str]] = {}
    for name, table in tables.items():
        extra_columns = [repr(column) for column in table.columns if column not in header]
        missing_columns = [column for column in header if column not in table]
        if extra_columns or required_columns.intersection(missing_columns):
            extra_text = f", and has {format_list(extra_columns, 5)}" if extra_columns else ""
            raise UserError(
                f"The header of {name} differs from that of {reference_file}: it lacks the columns "
                f"{format_list(map(repr, missing_columns), 5)}{extra_text}. "
                "Use the same header in all files, or select files with a glob pattern."
            )
        for column in missing_columns:
            files_by_missing_column.setdefault(column, []).append(name)
    for column, names in files_by_missing_column.items():
        file_list = format_list(names, 3)
        diagnostics.warnings.append(f"Column {column!r} is missing from {file_list}, and is null there.")
    return list(tables.values())
