"""Read and write a results file: a zip archive of `results.json` and one Parquet file per result."""

import json
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
from pydantic import ValidationError
from pydantic_core import to_json

from harness.scoring.resampling import add_block_column
from harness.scoring.results import Result
from zoo import limits
from zoo.errors import UserError
from zoo.storage import check_format_version

#: Increment this when the archive's layout changes. Each result has its own storage format version.
LAYOUT_VERSION = 1
INDEX_FILE = "results.json"
MAX_INDEX_BYTES = 256 * 2**20
MAX_COLUMNS = 100
_MAX_TEXT_LENGTH = 1000
_ZIP_SIGNATURE = b"PK"
_FILE_KIND = "ppm-zoo results"
_WRONG_TYPE_MESSAGE = "{} is not a results file. Pass a file written by `ppm-zoo export`."
# The exceptions that zipfile, json, pydantic and pyarrow raise for malformed content.
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, pyarrow.ArrowException, EOFError, OSError)
_CORRUPTION_ERRORS = (*_ARCHIVE_ERRORS, LookupError, RuntimeError, TypeError, ValueError)


def _get_member_name(index: int) -> str:
    return f"predictions/{index}.parquet"


def write_results(path: Path, results: Sequence[Result], prediction_tables: Iterable[pd.DataFrame]) -> None:
    """Write `results` to the archive `path`, with one of `prediction_tables` for each, in the same order."""
    manifest = {"kind": _FILE_KIND, "layout": LAYOUT_VERSION, "results": list(map(Result.to_json, results))}
    with zipfile.ZipFile(path, "w") as archive:
        # JSON has no NaN, so non-finite numbers are written as strings.
        archive.writestr(INDEX_FILE, to_json(manifest, inf_nan_mode="strings"), zipfile.ZIP_DEFLATED)
        for index, table in enumerate(map(add_block_column, prediction_tables)):
            # Unused categories would disclose values outside the test rows, such as training case ids.
            for name in table.select_dtypes("category"):
                table = table.assign(**{name: table[name].cat.remove_unused_categories()})
            archive.writestr(_get_member_name(index), table.to_parquet(index=False, compression="zstd"))


def is_results_file(path: Path) -> bool:
    """Return whether `path` is a zip archive with the members of a results file. Content is not validated."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {INDEX_FILE, _get_member_name(0)} <= set(archive.namelist())
    except _CORRUPTION_ERRORS:
        return False


@dataclass(frozen=True)
class ResultsFile:
    """An open results file with validated `results`. Predictions are read on demand."""

    name: str
    archive: zipfile.ZipFile
    results: list[Result]

    def read_predictions(self, index: int, expected_row_count: int) -> pd.DataFrame:
        """Read the predictions of `results[index]`, after checking their shape and uncompressed size."""
        with _translate_corruption_errors(self.name):
            file = pyarrow.parquet.ParquetFile(BytesIO(self.archive.read(_get_member_name(index))))
            label, schema = f"{_get_member_name(index)} in {self.name}", file.schema_arrow
            row_groups = list(map(file.metadata.row_group, range(file.metadata.num_row_groups)))
            if (row_count := sum(group.num_rows for group in row_groups)) != expected_row_count:
                raise UserError(f"{label} has {row_count:,} rows; expected {expected_row_count:,} test rows.")
            column_count = file.metadata.num_columns
            limits.check_limit(column_count, MAX_COLUMNS, f"The column count of {label} is", "Re-export it.")
            byte_count = sum(group.total_byte_size for group in row_groups)
            _check_size(byte_count, limits.MAX_UNCOMPRESSED_BYTES, label)
            if len(set(schema.names)) < len(schema) or any(map(pyarrow.types.is_nested, schema.types)):
                raise ValueError(f"{_get_member_name(index)} has a duplicate or nested column")
            return file.read().to_pandas(ignore_metadata=True)


@contextmanager
def open_results(path: Path) -> Iterator[ResultsFile]:
    """Open a results file. Raise `UserError` if it is corrupt, too large or from a newer ppm-zoo."""
    if not path.is_file():
        raise UserError(f"There is no file {path.absolute()}. Pass a file written by `ppm-zoo export`.")
    with path.open("rb") as stream:
        with _translate_corruption_errors(path.name):
            if not _ZIP_SIGNATURE.startswith(stream.read(len(_ZIP_SIGNATURE))):
                raise UserError(_WRONG_TYPE_MESSAGE.format(path.name))
            archive = zipfile.ZipFile(stream)
            results = _read_results(archive, path.name)
        yield ResultsFile(path.name, archive, results)


def _check_size(byte_count: int, max_bytes: int, label: str) -> None:
    remedy = "Export the results to several files, with --log or --model."
    limits.check_limit(byte_count, max_bytes, f"The uncompressed size of {label} in bytes is", remedy)


def _read_results(archive: zipfile.ZipFile, file_name: str) -> list[Result]:
    """Parse `INDEX_FILE`, and validate the archive's sizes, versions, checksums and members."""
    if INDEX_FILE not in archive.namelist():
        raise UserError(_WRONG_TYPE_MESSAGE.format(file_name))
    # zipfile never decompresses more than the declared sizes.
    _check_size(sum(info.file_size for info in archive.infolist()), limits.MAX_UNCOMPRESSED_BYTES, file_name)
    _check_size(archive.getinfo(INDEX_FILE).file_size, MAX_INDEX_BYTES, f"{INDEX_FILE} in {file_name}")

    manifest = json.loads(archive.read(INDEX_FILE))
    if not isinstance(manifest, dict) or manifest.get("kind") != _FILE_KIND:
        raise UserError(_WRONG_TYPE_MESSAGE.format(file_name))
    if (layout := manifest["layout"]) > LAYOUT_VERSION:
        raise UserError(f"{file_name} has layout {layout}; the maximum is {LAYOUT_VERSION}. Upgrade ppm-zoo.")
    for record in manifest["results"]:
        check_format_version(record["format"], f"A result in {file_name}")
    results = [Result.from_json(record) for record in manifest["results"]]

    if member := archive.testzip():
        raise ValueError(f"the checksum of {member} does not match")
    if sorted(archive.namelist()) != sorted([INDEX_FILE, *map(_get_member_name, range(len(results)))]):
        raise ValueError(f"expected one prediction table for each of {len(results)} results")
    if len({(result.benchmark_key, result.model, result.seed) for result in results}) < len(results):
        raise ValueError("two results have the same benchmark, model and seed")
    if not results:
        raise ValueError(f"the list of results in {INDEX_FILE} is empty")
    for result in results:
        _validate_result(result)
    return results


def _validate_result(result: Result) -> None:
    """Validate the fields that an import stores or prints without recomputing them."""
    key, budget = result.benchmark_key, result.budget
    texts = [key.dataset, key.task, key.protocol, key.fingerprint, key.metric]
    for text in [*texts, result.model, budget.version, budget.hardware]:
        if not text.isprintable() or len(text) > _MAX_TEXT_LENGTH:
            raise ValueError(f"{text[:60]!r} has control characters or a length above {_MAX_TEXT_LENGTH}")
    if result.status != "finished" or not result.get_fold_scores(key.metric):
        raise ValueError(f"the result of {result.model} is not finished or has no {key.metric} scores")
    costs = [result.fit_seconds, result.latency_ms, result.peak_megabytes, result.trial_count]
    for cost in [*costs, budget.trials or 0, budget.time_budget or 0]:
        if not 0 <= cost < 2**53:
            raise ValueError(f"a timing, memory size or trial count is {cost}, outside [0, 2**53)")


@contextmanager
def _translate_corruption_errors(file_name: str) -> Iterator[None]:
    """Convert the exceptions caused by malformed content to `UserError`."""
    try:
        yield
    except UserError:
        raise
    except _CORRUPTION_ERRORS as error:
        cause = str(error).partition("\n")[0][:200]
        if isinstance(error, ValidationError):
            cause = f"a result has no valid {'.'.join(map(str, error.errors()[0]['loc']))}"
        raise UserError(f"{file_name} is truncated or corrupt ({cause}). Copy or export it again.") from None
