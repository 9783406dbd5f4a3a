"""Chunking of rows, to bound the memory of per-row computations."""

_CHUNK_ROWS = 8192


def split_into_chunks(row_count: int) -> list[slice]:
    """Split `row_count` rows into slices of up to 8,192 rows.

    Zero rows give one empty slice, so that the results of the chunks can always be concatenated.
    """
    return [slice(start, start + _CHUNK_ROWS) for start in range(0, max(row_count, 1), _CHUNK_ROWS)]
