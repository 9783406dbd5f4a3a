"""A vectorised tokenizer that streams the elements of an XES document in batches.

XML parsers do work for each tag, but nearly all tags of an event log repeat. Here a chunk is split at each
`<` and dictionary-encoded, so only its distinct tags are parsed, and nesting is a cumulative sum. Text
between tags has no meaning in XES, and is ignored.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NoReturn
from xml.parsers import expat

import numpy as np
import pyarrow
import pyarrow.compute as arrow

from harness.logs.readers.size_limits import check_nesting_depth
from zoo import limits
from zoo.data.events import Array
from zoo.errors import UserError

_CHUNK_BYTES = 1 << 22
# Comments, CDATA sections, processing instructions and the document type are the only markup that can contain
# `<`. The group `unterminated` matches one that continues in the next chunk.
_IGNORED_MARKUP_PATTERN = re.compile(
    r"<(?:!--.*?-->|!\[CDATA\[.*?\]\]>|\?.*?\?>|!DOCTYPE[^>\[]*(?:\[.*?\]\s*)?>|(?P<unterminated>[!?]).*)",
    re.DOTALL,
)
_DOCUMENT_END_PATTERN = re.compile(r"</(?:[\w.-]+:)?log\s*>\s*")
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_TAG_PATTERN = (
    r"^<(?P<end>/?)(?:[^\s/>:]+:)?(?P<name>[^\s/>:]+)"
    rf"(?:\s*(?:(?:key|scope)\s*=\s*(?P<key>{_QUOTED})|value\s*=\s*(?P<value>{_QUOTED})"
    rf"|[^\s/>=]+\s*=\s*{_QUOTED}))*\s*(?P<empty>/?)>"
)
# The usual form of an attribute. RE2 matches this one-pass pattern several times faster than `_TAG_PATTERN`.
_VALUE_PATTERN = r'(?s)^(?P<head><\w+ key="[^"]*") value="(?P<value>[^"]*)"(?P<tail>.*)$'
_REFERENCE_PATTERN = re.compile(r"&(?:(lt|gt|amp|quot|apos)|#0*(\d{1,7})|#x0*([0-9a-fA-F]{1,6}));")
_ENTITIES = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}


@dataclass(frozen=True, eq=False)
class ElementBatch:
    """Consecutive elements, in document order. A batch repeats the ancestors of its first new element."""

    #: Each element's index into `names`, `keys` and `values`, shape (n_elements,).
    codes: Array
    #: Each element's number of ancestors, shape (n_elements,).
    depths: Array
    #: The number of leading elements that an earlier batch also has.
    repeated_count: int
    #: The name of each distinct tag, without its namespace prefix.
    names: pyarrow.DictionaryArray
    #: The XML attribute `key` or `scope` of each distinct tag, or null.
    keys: pyarrow.DictionaryArray
    #: The XML attribute `value` of each distinct tag, or null.
    values: pyarrow.Array

    def has_name(self, *names: str) -> Array:
        """Return a mask of the elements whose name is in `names`, shape (n_elements,)."""
        is_match = np.array([name in names for name in self.names.dictionary.to_pylist()])
        return is_match[self.names.indices.to_numpy()][self.codes]


class _MalformedError(Exception):
    """The document has an invalid tag, or its tags are not nested properly."""


def iter_element_batches(stream: BinaryIO, encoding: str, file_name: str) -> Iterator[ElementBatch]:
    """Yield the elements of the XES document in `stream`.

    Raises:
        UserError: If the document is truncated, malformed or nested too deeply.
        UnicodeError: If it is not in `encoding`.
    """
    open_tags: list[bytes] = []
    try:
        for chunk in _iter_chunks(stream, encoding, file_name):
            batch, open_tags = _parse_chunk(chunk, open_tags, file_name)
            yield batch
        if open_tags:
            raise _MalformedError
    except _MalformedError:
        _raise_syntax_error(stream, encoding, file_name)


def _iter_chunks(stream: BinaryIO, encoding: str, file_name: str) -> Iterator[bytes]:
    """Yield the document as UTF-8, in chunks of whole tags, without the markup that is not a tag."""
    decoder, pending = codecs.getincrementaldecoder(encoding)(), ""
    while block := stream.read(_CHUNK_BYTES):
        text, unterminated = _remove_ignored_markup(pending + decoder.decode(block))
        # The last tag may be incomplete, so it starts the next chunk. A final `<` may begin a comment.
        last_start = max(text.rfind("<", 0, -1), 0)
        pending = text[last_start:] + unterminated
        subject = f"The length of a tag or comment in {file_name} is at least"
        limits.check_limit(len(pending), limits.MAX_XML_TAG_CHARACTERS, subject, "Export it again.")
        if 0 <= text.find("<") < last_start:
            yield text[:last_start].encode()
    if not _DOCUMENT_END_PATTERN.fullmatch(pending + decoder.decode(b"", final=True)):
        raise UserError(f"{file_name} does not end with </log>: it is truncated or not XES. Export it again.")
    yield pending.encode()


def _remove_ignored_markup(text: str) -> tuple[str, str]:
    """Return `text` without the matches of `_IGNORED_MARKUP_PATTERN`, and its unterminated match, if any."""
    # Searching for one character is much faster than for the pattern.
    if "!" not in text and "?" not in text:
        return text, ""
    parts, start, unterminated = [], 0, ""
    for match in _IGNORED_MARKUP_PATTERN.finditer(text):
        parts.append(text[start : match.start()])
        start, unterminated = match.end(), match[0] if match["unterminated"] else ""
    return "".join([*parts, text[start:]]), unterminated


def _parse_chunk(chunk: bytes, open_tags: list[bytes], file_name: str) -> tuple[ElementBatch, list[bytes]]:
    """Parse `chunk`, which follows the unclosed start tags `open_tags`. Also return those at its end."""
    tags = _split_tags(b"".join([*open_tags, chunk])).dictionary_encode()
    codes = tags.indices.to_numpy().astype(np.intp)
    # Without its value, a tag is one of a few templates, which the general pattern parses.
    parts = arrow.extract_regex(tags.dictionary, _VALUE_PATTERN)
    head, values, tail = parts.flatten()
    templates = arrow.binary_join_element_wise(head, tail, pyarrow.scalar(b"", head.type))
    templates = arrow.coalesce(templates, tags.dictionary).dictionary_encode()
    fields = arrow.extract_regex(templates.dictionary.cast("large_string"), _TAG_PATTERN)
    if fields.null_count:
        raise _MalformedError
    names = fields.field("name").dictionary_encode().take(templates.indices)
    keys = _unescape(_unquote(fields.field("key"))).dictionary_encode().take(templates.indices)
    values = arrow.coalesce(
        values.cast("large_string"), _unquote(fields.field("value")).take(templates.indices)
    )

    is_end, is_empty = (arrow.binary_length(fields.field(name)).to_numpy() > 0 for name in ("end", "empty"))
    steps = np.where(is_end, -1, ~is_empty).astype(np.int8)[templates.indices.to_numpy()][codes]
    depths = steps.cumsum(dtype=np.int32)
    check_nesting_depth(int(depths.max()), file_name)
    depths -= steps > 0
    open_indices = _match_tags(steps, depths, names.indices.to_numpy()[codes])
    elements = np.flatnonzero(steps >= 0)
    batch = ElementBatch(codes[elements], depths[elements], len(open_tags), names, keys, _unescape(values))
    return batch, tags.take(open_indices).to_pylist()


def _split_tags(content: bytes) -> pyarrow.Array:
    """Split `content` before each `<`, without copying it. Text before the first one is dropped."""
    offsets = np.append(np.flatnonzero(np.frombuffer(content, np.uint8) == ord("<")), len(content))
    buffers = [None, pyarrow.py_buffer(offsets), pyarrow.py_buffer(content)]
    return pyarrow.Array.from_buffers(pyarrow.large_binary(), len(offsets) - 1, buffers)


def _match_tags(steps: Array, depths: Array, name_codes: Array) -> Array:
    """Check that each end tag has the name of its start tag, and return the indices of the unclosed ones.

    Args:
        steps: For each tag, 1 if it is a start tag, -1 if it is an end tag, and 0 if it is self-closing.
        depths: The number of ancestors of each tag's element.
        name_codes: The code of each tag's name.
    """
    if depths.min() < 0:
        raise _MalformedError
    # At one depth, start and end tags alternate.
    order = np.flatnonzero(steps)
    order = order[np.argsort(depths[order].astype(np.uint16), kind="stable")]
    is_start, name_codes = steps[order] > 0, name_codes[order]
    is_closed = np.append(~is_start[1:], False)[: len(order)]
    if (name_codes[is_closed] != name_codes[~is_start]).any():
        raise _MalformedError
    return order[is_start & ~is_closed]


def _unquote(texts: pyarrow.Array) -> pyarrow.Array:
    """Remove the quotes around `texts`. An empty text, from a group that did not match, becomes null."""
    return arrow.if_else(arrow.equal(texts, ""), None, arrow.utf8_slice_codeunits(texts, 1, -1))


def _unescape(texts: pyarrow.Array) -> pyarrow.Array:
    """Replace entity and character references. Any other `&`, which some exporters write, is kept."""
    is_escaped = arrow.match_substring(texts, "&").fill_null(False)
    unescaped = [
        _REFERENCE_PATTERN.sub(_resolve_reference, text) for text in texts.filter(is_escaped).tolist()
    ]
    return arrow.replace_with_mask(texts, is_escaped, pyarrow.array(unescaped, texts.type))


def _resolve_reference(match: re.Match[str]) -> str:
    if match[1]:
        return _ENTITIES[match[1]]
    code_point = int(match[2]) if match[2] else int(match[3], 16)
    return chr(code_point) if 0 < code_point < 0xD800 or 0xE000 <= code_point <= 0x10FFFF else match[0]


def _raise_syntax_error(stream: BinaryIO, encoding: str, file_name: str) -> NoReturn:
    """Raise `UserError` with expat's message for the first syntax error, which has its line and column."""
    stream.seek(0)
    parser, cause = expat.ParserCreate(), "it has an invalid tag"
    try:
        for text in codecs.iterdecode(iter(lambda: stream.read(_CHUNK_BYTES), b""), encoding):
            parser.Parse(text)
        parser.Parse("", True)
    except expat.ExpatError as error:
        cause = str(error)
    raise UserError(f"{file_name} is not valid XES: {cause}. Export it again.") from None
