"""Limits on uncompressed size and XML depth, checked before a parser can exhaust memory or its stack."""

import numpy as np

from zoo import limits

# The arrays derived from a block of this size fit in the CPU cache.
_BLOCK_BYTES = 1 << 18


def check_uncompressed_size(byte_count: int, file_name: str) -> None:
    """Raise `UserError` if `byte_count` exceeds `limits.MAX_UNCOMPRESSED_BYTES`."""
    subject = f"The uncompressed size of {file_name} in bytes is"
    limits.check_limit(
        byte_count, limits.MAX_UNCOMPRESSED_BYTES, subject, "Export fewer columns or a shorter period."
    )


def check_document_size(byte_count: int, file_name: str) -> None:
    """Raise `UserError` if `byte_count` exceeds `limits.MAX_DOCUMENT_BYTES`."""
    subject = f"The uncompressed size of {file_name} in bytes is"
    limits.check_limit(byte_count, limits.MAX_DOCUMENT_BYTES, subject, "Convert it to CSV or Parquet.")


def check_nesting_depth(depth: int, file_name: str) -> None:
    """Raise `UserError` if `depth`, a number of nested XML elements, exceeds `limits.MAX_XML_DEPTH`."""
    subject = f"The XML nesting depth of {file_name} is"
    limits.check_limit(depth, limits.MAX_XML_DEPTH, subject, "Export it again.")


def check_xml_depth(document: bytes, file_name: str) -> None:
    """Raise `UserError` if the nesting depth of the XML `document` exceeds `limits.MAX_XML_DEPTH`."""
    content, depth = np.frombuffer(document, np.uint8), 0
    for start in range(0, len(content), _BLOCK_BYTES):
        # `<` and `>` differ only in bit 1, so one comparison finds both.
        bracket_indices = start + np.flatnonzero((content[start : start + _BLOCK_BYTES] | 2) == ord(">"))
        is_left_bracket = content[bracket_indices] == ord("<")
        inner_bytes = content.take(bracket_indices + np.where(is_left_bracket, 1, -1), mode="clip")
        is_end_tag = inner_bytes == ord("/")
        is_start_tag = is_left_bracket & ~is_end_tag & (inner_bytes != ord("?")) & (inner_bytes != ord("!"))
        depths = depth + (is_start_tag.view(np.int8) - is_end_tag.view(np.int8)).cumsum()
        check_nesting_depth(int(depths.max(initial=0)), file_name)
        depth = int(depths[-1]) if len(depths) else depth
