"""Input size limits.

For comparison, BPIC 2018, the largest public log in the field, has 2.5 million events, 170 activities and
cases of up to 3,000 events.
"""

from zoo.errors import UserError

#: The default benchmark needs the most memory per event: see `benchmarks/speed/memory.py`.
MAX_EVENTS = 4_000_000
MAX_ACTIVITIES = 2_000
MAX_CASE_EVENTS = 100_000
MAX_COLUMNS = 5_000
#: The number of events times the number of columns.
MAX_CELLS = 200_000_000
MAX_XML_DEPTH = 100
MAX_XML_TAG_CHARACTERS = 50_000_000
MAX_REQUEST_ROWS = 1_000_000
MAX_UNCOMPRESSED_BYTES = 4 * 2**30
#: For the formats that are parsed to Python objects: JSON, OCEL and workbooks.
MAX_DOCUMENT_BYTES = 2**30
#: The total length of all suffixes of a log, which is quadratic in the case length.
MAX_SUFFIX_ACTIVITIES = 1_000_000_000


def check_limit(count: int, limit: int, label: str, remedy: str) -> None:
    """Raise a `UserError` if `count` exceeds `limit`. Its message is `label`, both numbers, and `remedy`."""
    if count > limit:
        raise UserError(f"{label} {count:,}, and the limit is {limit:,}. {remedy}")


def check_table_size(row_count: int, column_count: int, name: str) -> None:
    """Raise `UserError` if the log `name` has more events, columns or cells than the limits allow."""
    remedy = "Export a shorter period."
    check_limit(row_count, MAX_EVENTS, f"The number of events in {name} is", remedy)
    subject = f"The column count of {name} is"
    check_limit(column_count, MAX_COLUMNS, subject, "Export fewer columns.")
    subject = f"The number of cells in {name} ({row_count:,} events, {column_count:,} columns) is"
    remedy = "Export fewer columns or a shorter period."
    check_limit(row_count * column_count, MAX_CELLS, subject, remedy)
