"""Joining case attributes from a second file (`--case-table`) to the events."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute

from harness.common.urls import is_url
from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.read_options import Reading
from harness.logs.readers.files import read_table
from harness.logs.schema_inference.column_names import find_columns_by_name
from harness.logs.schema_inference.date_formats import is_date_column
from zoo.data.layouts.case_key import add_case_key, read_case_ids
from zoo.data.layouts.changelog import ChangelogLayout
from zoo.data.parsing.cells import to_categories
from zoo.data.parsing.column_names import is_same_column_name, rename_matching_columns
from zoo.data.schema import Schema
from zoo.errors import UserError, format_list

_SAMPLE_ROW_COUNT = 5_000
# The fraction of a column's values that the case table's key must contain, if no name identifies them.
_MIN_MATCHED_FRACTION = 0.8


@dataclass(frozen=True, eq=False)
class CaseTable:
    """A file with one row per case. Its key may differ from the log's case column in name and type."""

    file_name: str
    table: pd.DataFrame

    @classmethod
    def read(cls, options: Reading, diagnostics: ReadDiagnostics) -> Self:
        """Read the file `options.case_table`."""
        if is_url(options.case_table):
            raise UserError("--case-table is a file path, not a URL. To join a database table, use --query.")
        path, case_diagnostics = Path(str(options.case_table)).expanduser(), ReadDiagnostics()
        table = read_table(path, Reading(encoding=options.encoding), case_diagnostics)
        diagnostics.warnings += case_diagnostics.warnings
        diagnostics.unusable_columns |= case_diagnostics.unusable_columns
        return cls(path.name, table)

    def find_case_column(self, log: pd.DataFrame) -> str | None:
        """Return the column of `log` whose repeated values are the most keys of this table, if any."""
        keys, match_counts = self._read_unique_columns(self.table).values(), {}
        for name, column in log.head(_SAMPLE_ROW_COUNT).items():
            ids = read_case_ids(column)[1]
            count = max((_match_ids(ids, key).sum() for key in keys), default=0)
            if 1 < len(ids) < len(column) and count >= _MIN_MATCHED_FRACTION * len(ids):
                match_counts[str(name)] = count
        return max(match_counts, key=match_counts.__getitem__, default=None)

    def join(self, log: pd.DataFrame, schema: Schema) -> pd.DataFrame:
        """Left-join this table to `log`. A column whose name exists in `log` gets the prefix `case:`."""
        codes, log_ids = read_case_ids(log[schema.case])
        cases = self._index_by_case(schema, log_ids, list(log.columns))
        positions = np.append(cases.index.get_indexer(log_ids), -1)[codes]
        cases = cases.drop(columns=schema.case_key, errors="ignore")
        attributes = cases.reset_index(drop=True).reindex(positions).set_axis(log.index)
        return pd.concat([log, attributes], axis="columns")

    def append_unchanged_cases(
        self, joined: pd.DataFrame, log_columns: list[str], schema: Schema, diagnostics: ReadDiagnostics
    ) -> pd.DataFrame:
        """Append to the `joined` changelog a row for each case that has a creation time and no change."""
        layout = schema.layout
        if not isinstance(layout, ChangelogLayout) or not layout.created_at:
            return joined
        log_ids = read_case_ids(joined[schema.case])[1]
        cases = self._index_by_case(schema, log_ids, log_columns)
        if layout.created_at in log_columns:
            cases = cases.rename(columns={f"case:{layout.created_at}": layout.created_at})
        cases = rename_matching_columns(cases, layout.input_columns)
        if layout.created_at not in cases:
            return joined
        if (
            len(unknown_ids := log_ids[~_match_ids(log_ids, cases.index)])
            and layout.created_at not in log_columns
        ):
            diagnostics.warnings.append(
                f"{self.file_name} lacks {len(unknown_ids):,} cases of the log "
                f"({format_list(unknown_ids, 3)}), so they start at their first change."
            )
        unchanged = cases[~_match_ids(cases.index, log_ids)]
        if (status_column := layout.final_value_columns.get(layout.activity)) in unchanged:
            is_final = to_categories(unchanged[status_column], True).equals(*layout.final_statuses)
            if is_final.any():
                diagnostics.warnings.append(
                    f"Left out {is_final.sum():,} cases of {self.file_name} "
                    f"({format_list(unchanged.index[is_final], 3)}): {status_column!r} is a final status, "
                    "but the changelog has no row for them."
                )
            unchanged = unchanged[~is_final]
        return pd.concat([joined, unchanged.reset_index(names=schema.case)], ignore_index=True)

    def _index_by_case(self, schema: Schema, log_ids: pd.Index, log_columns: list[str]) -> pd.DataFrame:
        """Return the rows that have a case id, indexed by it and without their id column."""
        table = rename_matching_columns(self.table, schema.case_key)
        if schema.case_key and set(schema.case_key) <= set(table):
            table = add_case_key(table, schema.case, schema.case_key)
        key = self._find_key(table, schema.case, log_ids)
        codes, ids = read_case_ids(table[key])
        cases = table[codes >= 0].drop(columns=key).set_axis(ids[codes[codes >= 0]])
        if cases.index.has_duplicates:
            duplicate_id = cases.index[cases.index.duplicated()][0]
            raise UserError(
                f"{self.file_name} has several rows for case {duplicate_id!r}. Keep one row per case."
            )
        names = {column: f"case:{column}" for column in log_columns if column not in schema.case_key}
        return cases.rename(columns=names)

    def _find_key(self, table: pd.DataFrame, case_column: str, log_ids: pd.Index) -> str:
        """Find the column of `table` with the case ids `log_ids`: by name if it has any, else by content."""
        named = [column for column in table.columns if is_same_column_name(column, case_column)]
        named = named or find_columns_by_name("case", list(table.columns))
        if len(named) == 1 and _match_ids(log_ids, read_case_ids(table[named[0]])[1]).any():
            return named[0]
        fractions = {
            name: _match_ids(log_ids, ids).mean() for name, ids in self._read_unique_columns(table).items()
        }
        if fractions and max(fractions.values()) >= _MIN_MATCHED_FRACTION:
            return max(fractions, key=fractions.__getitem__)
        if len(named) == 1:
            raise UserError(
                f"No value in column {named[0]!r} of {self.file_name} is a case id of the log. "
                "Check the file."
            )
        raise UserError(
            f"Cannot identify the case id column of {self.file_name}. Rename it to {case_column!r}."
        )

    @staticmethod
    def _read_unique_columns(table: pd.DataFrame) -> dict[str, pd.Index]:
        """Return the values of each column that is nearly unique in the first rows of `table`."""
        sample = table.head(_SAMPLE_ROW_COUNT)
        names = [name for name in table if sample[name].nunique() > 0.9 * len(sample)]
        return {
            name: read_case_ids(table[name])[1]
            for name in names
            if not is_date_column(sample[name].head(100))
        }


def _match_ids(ids: pd.Index, other_ids: pd.Index) -> np.ndarray:
    """Return a mask of the `ids` that are in `other_ids`. `Index.isin` loops over strings in Python."""
    return np.asarray(pyarrow.compute.is_in(pyarrow.array(ids.array), pyarrow.array(other_ids.array)))
