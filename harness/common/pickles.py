"""Detection of pickles in saved files, without unpickling them."""

import gzip
import io
import pickletools
import zipfile
import zlib
from contextlib import suppress

_NUMPY_MAGIC, _GZIP_MAGIC, _ZLIB_MAGIC = b"\x93NUMPY", b"\x1f\x8b", b"\x78"
# The headers of protocols 2 to 5. Only the first opcodes are checked, because joblib embeds raw arrays.
_PICKLE_HEADERS = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
_MIN_VALID_OPCODES = 4


def contains_pickle(content: bytes) -> bool:
    """Return whether `content` is a pickle, or embeds one as `torch.save`, NumPy and joblib do."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return any(contains_pickle(archive.read(name)) for name in archive.namelist())
    if content.startswith(_NUMPY_MAGIC):
        return b"|O" in content.partition(b"\n")[0]
    with suppress(zlib.error, OSError, EOFError):
        if content.startswith((_GZIP_MAGIC, _ZLIB_MAGIC)):
            return contains_pickle((gzip if content.startswith(_GZIP_MAGIC) else zlib).decompress(content))
    with suppress(ValueError):
        for opcode_count, (opcode, _, offset) in enumerate(pickletools.genops(content), 1):
            if opcode.name == "STOP":
                return offset == len(content) - 1 and opcode_count > 1
            if content.startswith(_PICKLE_HEADERS) and opcode_count == _MIN_VALID_OPCODES:
                return True
    return False
