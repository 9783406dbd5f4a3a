"""Parsing of specifications such as `lightgbm:leaves=31,l2=1`, and digests and slugs for identifiers."""

import hashlib
import json
import re

from zoo.errors import UserError


def split_settings(text: str) -> tuple[str, dict[str, str]]:
    """Parse `name:key=value,key=value` into the name and its settings.

    A value may contain commas and colons: a new setting starts only at `,key=`.
    """
    name, colon, settings_text = text.partition(":")
    settings: dict[str, str] = {}
    for assignment in re.split(r",(?=\s*[\w-]+\s*=)", settings_text) if colon else []:
        key, equals_sign, value = assignment.partition("=")
        if not equals_sign:
            raise UserError(f"Invalid setting {assignment!r} in {text!r}. Use {name}:key=value,key=value.")
        settings[key.strip().replace("-", "_")] = value.strip()
    return name.strip(), settings


def append_setting(text: str, key: str, value: str) -> str:
    """Append `key=value` to `text`, a name with or without settings."""
    return f"{text}{',' if ':' in text else ':'}{key}={value}"


def compute_digest(*values: object) -> str:
    """Compute the first 20 hexadecimal digits of the SHA-256 digest of `values`, serialised as JSON."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def make_slug(text: str) -> str:
    """Convert `text` to a valid file or registered-model name.

    If that changes the text, a digest is appended so that different texts get different slugs.
    """
    slug = re.sub(r"[^\w-]+", "-", text).strip("-")[:80]
    return text if slug == text else f"{slug}-{compute_digest(text)[:6]}"
