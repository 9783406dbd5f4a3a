"""Encodes the data of a component for an HTML attribute."""

import gzip
from base64 import b64encode

from pydantic_core import to_json


def encode_payload(record: object) -> str:
    """Serialise `record` as JSON, gzip and base64. The result has no character that HTML interprets."""
    return b64encode(gzip.compress(to_json(record, inf_nan_mode="null"), compresslevel=4, mtime=0)).decode()
