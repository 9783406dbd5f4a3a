"""Decompression, decoding and dispatch of a single log file to the reader for its format."""

import codecs
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile, GzipFile
from pathlib import Path
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes
from pyarrow import ArrowException

from harness.logs.collaboration.mapping import is_collaborative, to_collaborative_table
from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.read_options import Reading
from harness.logs.readers.ocel.flat_tables import explode_flat_table
from harness.logs.readers.ocel.read import is_ocel_json, parse_ocel_json, parse_ocel_sqlite, parse_ocel_xml
from harness.logs.readers.ocel.structure import Ocel
from harness.logs.readers.size_limits import check_document_size, check_uncompressed_size
from harness.logs.readers.tables import normalize_table, read_json_records, read_parquet
from harness.logs.readers.workbook import read_workbook
from harness.logs.readers.xes import read_xes
from zoo import limits
from zoo.data.parsing.delimited import read_delimited
from zoo.data.totals import drop_totals_rows
from zoo.errors import UserError, format_list

_DELIMITED_SUFFIXES = (".csv", ".tsv", ".txt")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_XML_SUFFIXES = (".xml", ".xmlocel")
SUPPORTED_SUFFIXES = (
    *(".xes", ".parquet", *_DELIMITED_SUFFIXES, *_WORKBOOK_SUFFIXES),
    *(".json", ".jsonocel", *_JSON_LINES_SUFFIXES, *_XML_SUFFIXES, ".sqlite"),
)
# Detection is limited to the common encodings, because a few accented characters match too many codecs.
_DEFAULT_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DECOMPRESSION_ERRORS = (EOFError, zlib.error, BadGzipFile, zipfile.BadZipFile)
_MAX_DEFLATE_RATIO = 1032


def get_dataset_name(path: Path) -> str:
    """Return the file name without its compression and format suffixes: `orders` for `orders.csv.gz`."""
    path = path.with_suffix("") if path.suffix.lower() in (".gz", ".zip") else path
    return path.stem if path.suffix.lower() in SUPPORTED_SUFFIXES else path.name


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path`, ignoring `.gz`: `.csv` for `orders.csv.gz`."""
    return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).suffix.lower()


def is_delimited_or_workbook(path: Path) -> bool:
    """Return whether the file, after decompression, is delimited text or a workbook."""
    name, _, stream = _open_uncompressed(path)
    stream.close()
    return Path(name).suffix.lower() in (*_DELIMITED_SUFFIXES, *_WORKBOOK_SUFFIXES)


def read_table(
    path: Path,
    read_options: Reading | None = None,
    diagnostics: ReadDiagnostics | None = None,
    use_xes_defaults: bool = False,
) -> pd.DataFrame:
    """Read one log file as a table, selecting the reader by the file's suffix.

    Args:
        path: The file, optionally compressed as `.gz` or `.zip`.
        read_options: The encoding, sheet, object type and column names.
        diagnostics: Collects warnings and unusable columns.
        use_xes_defaults: Whether to fill missing XES values from the `<global>` elements.
    """
    read_options, diagnostics = read_options or Reading(), diagnostics or ReadDiagnostics()
    with _open_log_file(path) as (suffix, stream):
        _validate_options(suffix, path.name, read_options)
        try:
            if suffix == ".xes" or (suffix in _XML_SUFFIXES and _has_xes_traces(stream)):
                return read_xes(stream, path.name, read_options, diagnostics, use_xes_defaults)
            content = _parse_stream(suffix, stream, path.name, read_options, diagnostics)
        except RecursionError:
            raise UserError(f"The nesting depth of {path.name} is too high. Export it again.") from None
    if isinstance(content, pd.DataFrame):
        content, warnings = drop_totals_rows(content)
        diagnostics.warnings += warnings
        return explode_flat_table(content)
    return flatten_ocel(content, read_options, diagnostics)


def flatten_ocel(ocel: Ocel, options: Reading, diagnostics: ReadDiagnostics) -> pd.DataFrame:
    """Convert `ocel` to a table: by collaboration case if it has any and `options.object_type` is unset."""
    by_collaboration = is_collaborative(ocel) and not options.object_type
    table = to_collaborative_table(ocel) if by_collaboration else ocel.to_event_object_table()
    return normalize_table(table, diagnostics)


def _validate_options(suffix: str, name: str, options: Reading) -> None:
    """Raise `UserError` if `suffix` is unsupported, or if one of `options` is invalid for that format."""
    if suffix not in SUPPORTED_SUFFIXES:
        raise UserError(
            f"Cannot read {name}: the supported formats are {', '.join(SUPPORTED_SUFFIXES)}, optionally "
            "compressed as .gz or .zip. For a SQLite database, add --table or --query."
        )
    if options.sheet and suffix not in _WORKBOOK_SUFFIXES:
        raise UserError(f"--sheet requires a workbook, but {name} is a {suffix} file. Remove the option.")
    if options.table or options.query:
        raise UserError(f"--table and --query require a database, but {name} is not one. Remove the option.")
    try:
        "a".encode(options.encoding or "utf-8")
    except LookupError:
        raise UserError(f"Unknown --encoding {options.encoding!r}. Examples: cp1250, gbk.") from None


def _parse_stream(
    suffix: str, stream: Any, name: str, options: Reading, diagnostics: ReadDiagnostics
) -> pd.DataFrame | Ocel:
    """Parse a binary stream in the format of `suffix`, which is any supported format except XES."""
    if suffix == ".parquet":
        return read_parquet(stream, name, diagnostics)
    if suffix in _DELIMITED_SUFFIXES:
        return read_delimited(convert_to_utf8(stream.read(), name, options.encoding, diagnostics), name)
    check_document_size(stream.seek(0, os.SEEK_END), name)
    stream.seek(0)
    if suffix in _WORKBOOK_SUFFIXES:
        return read_workbook(stream, name, options, diagnostics)
    if suffix in _XML_SUFFIXES:
        return parse_ocel_xml(stream.read(), name)
    if suffix == ".sqlite":
        return parse_ocel_sqlite(stream.read(), name)
    content = convert_to_utf8(stream.read(), name, options.encoding, diagnostics)
    try:
        if suffix in _JSON_LINES_SUFFIXES:
            document: Any = [json.loads(line) for line in content.splitlines() if line.strip()]
        else:
            document = json.loads(content)
    except ValueError as error:
        raise UserError(f"{name} is truncated or not valid JSON ({error}). Export it again.") from None
    if is_ocel_json(document):
        return parse_ocel_json(document, name)
    return read_json_records(document, name, diagnostics)


def _has_xes_traces(stream: Any) -> bool:
    """Return whether the first MiB of an XML stream has a `<trace>` tag and no OCEL `<events>` tag."""
    # Removing null bytes makes the tags of a UTF-16 document match too.
    header = stream.read(1 << 20).replace(b"\0", b"")
    stream.seek(0)
    return b"<trace" in header and b"<events" not in header


def convert_to_utf8(content: bytes, name: str, encoding: str | None, diagnostics: ReadDiagnostics) -> bytes:
    """Convert `content` to UTF-8 from `encoding`, which is detected if it is `None`."""
    candidates = [codecs.lookup(encoding).name.removesuffix("-sig")] if encoding else _DEFAULT_ENCODINGS
    matches = from_bytes(content, cp_isolation=candidates, threshold=1.0, preemptive_behaviour=False)
    # Valid UTF-8 takes precedence, even if charset_normalizer ranks Windows-1252 higher.
    best_match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if best_match is None:
        encodings = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise UserError(f"Cannot decode {name} as {encodings}. Set --encoding, or save it as CSV UTF-8.")
    diagnostics.encoding = codecs.lookup(best_match.encoding).name
    if diagnostics.encoding == "cp1252" and not encoding:
        diagnostics.warnings.append(
            f"{name} is not UTF-8, so it was decoded as Windows-1252. If characters are wrong, set the "
            "encoding, as in --encoding cp1250."
        )
    # `output` would decode and encode the content, which makes two more copies.
    return content.removeprefix(codecs.BOM_UTF8) if diagnostics.encoding == "utf-8" else best_match.output()


@contextmanager
def _open_log_file(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield the format suffix and a stream of the uncompressed content. I/O errors become `UserError`."""
    try:
        name, size, stream = _open_uncompressed(path)
        with stream:
            # gzip stores no reliable uncompressed size, so measure it if it could exceed the limit.
            if isinstance(stream, GzipFile) and size * _MAX_DEFLATE_RATIO > limits.MAX_UNCOMPRESSED_BYTES:
                size = stream.seek(limits.MAX_UNCOMPRESSED_BYTES + 1)
                stream.rewind()
            check_uncompressed_size(size, path.name)
            yield Path(name).suffix.lower(), stream
    except (*_DECOMPRESSION_ERRORS, UnicodeError, LookupError, ArrowException) as error:
        raise UserError(f"{path.name} is truncated or corrupt ({error}). Export or copy it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from None


def _open_uncompressed(path: Path) -> tuple[str, int, Any]:
    """Return the content's file name, size in bytes and binary stream. For gzip, the size is compressed."""
    size = path.stat().st_size
    if path.suffix.lower() == ".gz":
        return path.stem, size, GzipFile(path)
    if path.suffix.lower() != ".zip":
        return path.name, size, path.open("rb")
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        members = [member for member in members if not Path(member.filename).name.startswith(".")]
        # Bit 0 of the flags marks an encrypted member.
        if len(members) != 1 or members[0].flag_bits & 1:
            names = format_list(member.filename for member in members) or "no file"
            raise UserError(f"{path.name} must contain one unencrypted file, but has {names}. Extract it.")
        return members[0].filename, members[0].file_size, archive.open(members[0])
