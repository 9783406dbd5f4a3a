"""Resolution of a log source (card, path, database URL, DataFrame or pm4py object) to a table and schema."""

from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from harness.common.files import is_partitioned
from harness.common.naming import compute_digest
from harness.common.urls import has_password, is_url
from harness.io.database.location import Database
from harness.logs.cache import ParsedTable, get_or_parse_table, is_trimmed, parse_columns
from harness.logs.catalogue.cards import (
    CARD_SUFFIXES,
    Card,
    FileSource,
    list_card_names,
    load_card,
    load_card_file,
)
from harness.logs.catalogue.derived import DERIVATIONS
from harness.logs.catalogue.download import fetch_file, list_local_paths, verify_file
from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.layouts.conversion import convert_to_events
from harness.logs.layouts.creation import add_creation_column
from harness.logs.layouts.detection import EVENTS_LAYOUT
from harness.logs.read_options import Reading
from harness.logs.readers import files
from harness.logs.readers.partitions import get_partitioned_log_name, list_partition_files, read_partitions
from harness.logs.readers.pm4py_objects import is_pm4py_log, read_pm4py_log
from harness.logs.readers.tables import normalize_table
from harness.logs.schema_inference.builder import infer_full_schema
from zoo.data.parsing.cells import NULL_MARKERS
from zoo.data.schema import Schema
from zoo.errors import UserError, make_unknown_name_error
from zoo.limits import check_table_size

if TYPE_CHECKING:
    from pm4py.objects.log.obj import EventStream
    from pm4py.objects.ocel.obj import OCEL

#: pm4py's `EventLog` is a subclass of `EventStream`.
type LogSource = str | Path | pd.DataFrame | EventStream | OCEL

_SQLITE_HEADER = b"SQLite format 3\0"


def _is_in_memory(source: object) -> bool:
    """Return whether `source` is a log object, as opposed to a name, path or URL. Reject any other type."""
    if isinstance(source, str | PathLike):
        return False
    if isinstance(source, pd.DataFrame) or is_pm4py_log(source):
        return True
    type_name = f"{type(source).__module__}.{type(source).__qualname__}".removeprefix("builtins.")
    raise UserError(
        f"log has the unsupported type {type_name}. Pass a path, a database URL, a catalogue name, "
        "a pandas DataFrame, or a pm4py EventLog, EventStream or OCEL."
    )


def get_log_name(source: LogSource, read_options: Reading | None = None) -> str:
    """Return the default name of a log: that of its card, file, directory, table or database, or `log`."""
    if _is_in_memory(source):
        return "log"
    if isinstance(source, str) and source in list_card_names():
        return source
    if find_card(source):
        return Path(source).stem
    read_options = read_options or Reading()
    if database := find_database(source, read_options):
        # The name is independent of the query's text, so an edited query keeps its registered models.
        if read_options.table:
            return read_options.table.rpartition(".")[2]
        return read_options.query_file.stem if read_options.query_file else database.name
    path = Path(source).expanduser()
    return get_partitioned_log_name(path) if is_partitioned(path) else files.get_dataset_name(path)


def resolve_read_options(source: LogSource, read_options: Reading | None) -> Reading:
    """Return `read_options`, with the options of the dataset card of `source` as defaults."""
    card = find_card(source)
    defaults = card.read_options if card else Reading()
    if card and card.raw_export and defaults.case_table:
        paths = list_local_paths(FileSource(file=defaults.case_table))
        defaults = replace(defaults, case_table=str(next(filter(Path.is_file, paths), paths[0])))
    return (read_options or Reading()).over(defaults)


def find_card(source: LogSource) -> Card | None:
    """Load the dataset card if `source` is a card's name or path, and return `None` for any other log.

    Raises:
        UserError: If `source` is a path that does not exist, or an unknown name.
    """
    if _is_in_memory(source) or is_url(source):
        return None
    if isinstance(source, str) and source in list_card_names():
        return load_card(source)
    if (path := Path(source).expanduser()).is_file():
        return load_card_file(path) if path.suffix.lower() in CARD_SUFFIXES else None
    if has_password(str(source)) and not path.is_dir():
        raise UserError("Pass a database URL as a string, such as postgresql://user:password@host/database.")
    if str(source) and is_partitioned(path):
        return None
    if path.suffix or len(path.parts) > 1:
        raise UserError(
            f"There is no file {path.absolute()}. A log is a {', '.join(files.SUPPORTED_SUFFIXES)} file, "
            "a directory of such files, or a database URL."
        )
    raise make_unknown_name_error("file or catalogue log", str(source), list_card_names())


def find_database(source: LogSource, read_options: Reading) -> Database | None:
    """Return the database of a URL or card, or of a SQLite file if `read_options` sets a table or query."""
    if is_url(source):
        return Database.from_url(str(source))
    if (card := find_card(source)) and card.database:
        return card.resolved_database
    path = _get_local_path(source)
    if path and (read_options.table or read_options.query) and path.is_file():
        with path.open("rb") as stream:
            if stream.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
                return Database.from_sqlite_file(path)
    return None


def _get_local_path(source: LogSource) -> Path | None:
    """Return the file, directory or glob pattern that `source` specifies, directly or through a card."""
    if _is_in_memory(source) or is_url(source):
        return None
    card = find_card(source)
    return card.local_path if card else Path(source).expanduser()


def list_input_paths(source: LogSource, read_options: Reading | None) -> list[Path]:
    """List the files, directories and glob patterns that a log is read from, and its partition files."""
    read_options, card = resolve_read_options(source, read_options), find_card(source)
    database = find_database(source, read_options)
    log_path = database.file if database else _get_local_path(source)
    paths = [log_path, read_options.case_table, read_options.query_file]
    if card and str(source) not in list_card_names():
        paths.append(str(source))
    if card and card.source and not card.local_path:
        paths += list_local_paths(card.source)
    if log_path and is_partitioned(log_path):
        paths += list_partition_files(log_path)
    return [Path(path).expanduser() for path in paths if path and not is_url(path)]


def read_raw_table(
    source: LogSource, read_options: Reading | None = None, diagnostics: ReadDiagnostics | None = None
) -> pd.DataFrame:
    """Read `source` as a table, without schema inference or type conversion. Warnings go to `diagnostics`."""
    read_options, diagnostics = read_options or Reading(), diagnostics or ReadDiagnostics()
    if isinstance(source, pd.DataFrame):
        return normalize_table(source, diagnostics)
    if _is_in_memory(source):
        return read_pm4py_log(source, read_options, diagnostics)
    card, resolved_options = find_card(source), resolve_read_options(source, read_options)
    if card and card.simulation:
        from harness.logs.simulators import SIMULATORS

        return SIMULATORS[card.simulation.process](card.simulation.cases, card.simulation.seed)
    if database := find_database(source, resolved_options):
        from harness.logs.readers.database import read_database

        table = read_database(database, resolved_options, diagnostics)
    else:
        path = _resolve_path(source, card)
        reader = read_partitions if is_partitioned(path) else files.read_table
        table = reader(path, read_options, diagnostics, bool(card and card.literal))
    return DERIVATIONS[card.derivation](table) if card and card.derivation else table


def read_table_and_schema(
    source: LogSource, read_options: Reading, diagnostics: ReadDiagnostics | None = None
) -> tuple[pd.DataFrame, Schema]:
    """Read the raw table of `source`, join its case table if one is set, and infer its schema."""
    card = find_card(source)
    read_options, diagnostics = resolve_read_options(source, read_options), diagnostics or ReadDiagnostics()
    table, name = read_raw_table(source, read_options, diagnostics), get_log_name(source, read_options)
    if table.empty:
        raise UserError(f"{name} contains no events.")
    check_table_size(len(table), table.shape[1], name)
    if card and card.in_catalogue and not read_options.table_layout:
        read_options = read_options.over(Reading(table_layout=EVENTS_LAYOUT, created_at="none"))
    infers_timezone = not (card and card.in_catalogue)
    table, schema = convert_to_events(table, read_options, diagnostics, infers_timezone)
    missing_markers = [] if card and card.literal else list(NULL_MARKERS)
    strip_whitespace = _should_strip_whitespace(source, card, read_options)
    schema = replace(schema, strip_whitespace=strip_whitespace, missing_markers=missing_markers)
    schema = infer_full_schema(table, schema, read_options, diagnostics)
    return table, add_creation_column(table, schema, read_options)


def _should_strip_whitespace(source: LogSource, card: Card | None, options: Reading) -> bool:
    """Return whether values may be padded: by manual entry in spreadsheets, or by SQL `CHAR` columns."""
    if _is_in_memory(source) or (card and card.simulation):
        return False
    if find_database(source, options):
        return True
    path = _resolve_path(source, card)
    return files.is_delimited_or_workbook(list_partition_files(path)[0] if is_partitioned(path) else path)


def _resolve_path(source: str | Path, card: Card | None) -> Path:
    """Return the path of the log's data. A card's file is verified, and downloaded if necessary."""
    if not (card and card.source):
        return Path(source).expanduser()
    if card.local_path and is_partitioned(card.local_path) and not card.source.checksum:
        return card.local_path
    return verify_file(card.local_path, card.source) if card.local_path else fetch_file(card.source)


def load_parsed_table(source: LogSource, card: Card | None, read_options: Reading) -> ParsedTable:
    """Return the typed table, schema and diagnostics of `source`. Downloads with a checksum are cached."""

    def parse_table() -> ParsedTable:
        diagnostics = ReadDiagnostics()
        table, schema = read_table_and_schema(source, read_options, diagnostics)
        table = parse_columns(table, schema)
        # If no value in this log is padded, whitespace can also be stripped from prediction requests.
        strip_whitespace = schema.strip_whitespace or is_trimmed(table)
        return table, replace(schema, strip_whitespace=strip_whitespace), diagnostics

    if card and card.source and card.source.checksum and not (card.local_path or read_options.case_table):
        options = asdict(replace(read_options, keep=()))
        cache_key = compute_digest(card.source.checksum, card.derivation, card.literal, options)
        return get_or_parse_table(cache_key, parse_table)
    return parse_table()
