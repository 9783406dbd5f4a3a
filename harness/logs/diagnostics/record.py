"""The diagnostics that are collected while a log is read."""

from dataclasses import dataclass, field


@dataclass
class ReadDiagnostics:
    """Warnings and detected file properties. Each stage of reading adds to the same instance."""

    #: Messages that state an assumption or exclusion, and the option that overrides it.
    warnings: list[str] = field(default_factory=list)
    #: Columns that cannot be used, each with the reason.
    unusable_columns: dict[str, str] = field(default_factory=dict)
    #: Columns that hold values as of the export, each with the reason. `--keep` overrides their exclusion.
    leaky_columns: dict[str, str] = field(default_factory=dict)
    #: For a converted table, the input rows of its first events, as strings by column.
    example_rows: list[dict[str, str | None]] = field(default_factory=list)
    #: The encoding of a text file, and the sheet of a workbook.
    encoding: str | None = None
    sheet: str | None = None
