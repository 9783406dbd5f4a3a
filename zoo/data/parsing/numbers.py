"""Parsing of localised numbers. Each string is parsed independently of the rest of its column."""

import re
import unicodedata

import numpy as np

from zoo.data.events import Array

# The thousands separators for each decimal mark.
_SEPARATORS = {".": ",'\u2019 \u00a0\u202f", ",": ".'\u2019 \u00a0\u202f"}
_NUMBER_PATTERNS = {
    decimal_mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+|\d+)(?:[{decimal_mark}]\d*)?"
        rf"|[{decimal_mark}]\d+)(?:e[+-]?\d+)?",
        re.ASCII,
    )
    for decimal_mark, separators in _SEPARATORS.items()
}
_TRANSLATION_TABLES = {mark: str.maketrans(mark, ".", separators) for mark, separators in _SEPARATORS.items()}
_UNIT_PATTERN = re.compile(r"^(?:[€$£¥]|eur |usd |gbp |chf )\s*|\s*(?:[€$£¥%]| eur| usd| gbp| chf)$")
# Matches -$12, SAP's trailing minus 12- and the accounting format (12).
_NEGATIVE_PATTERN = re.compile(r"[-\u2212]\s*([^-+]+)|([^-+]+?)\s*-|\(([^-+]+)\)")
_LITERALS = {"true": 1.0, "false": 0.0, "inf": np.inf, "-inf": -np.inf}


def parse_numbers(texts: list[str], decimal_mark: str, try_other_decimal_mark: bool = False) -> Array:
    """Parse `texts` to float64, with NaN for invalid strings, and 1 and 0 for `true` and `false`.

    Args:
        texts: Numbers with optional thousands separators, currency symbols and percent signs.
        decimal_mark: `"."` or `","`.
        try_other_decimal_mark: Whether to parse the invalid strings again with the other decimal mark.
    """
    numbers = np.array([_parse_number(text.lower(), decimal_mark) for text in texts], dtype=np.float64)
    if try_other_decimal_mark and len(unparsed := np.flatnonzero(np.isnan(numbers))):
        fallback_mark = "," if decimal_mark == "." else "."
        numbers[unparsed] = parse_numbers([texts[index] for index in unparsed], fallback_mark)
    return numbers


def _parse_number(text: str, decimal_mark: str) -> float:
    if _NUMBER_PATTERNS[decimal_mark].fullmatch(text):
        return float(text.translate(_TRANSLATION_TABLES[decimal_mark]))
    text, sign = _UNIT_PATTERN.sub("", unicodedata.normalize("NFKC", text)), 1
    if negative_match := _NEGATIVE_PATTERN.fullmatch(text):
        text, sign = _UNIT_PATTERN.sub("", "".join(negative_match.groups(""))), -1
    if _NUMBER_PATTERNS[decimal_mark].fullmatch(text):
        return sign * float(text.translate(_TRANSLATION_TABLES[decimal_mark]))
    return _LITERALS.get(text, np.nan) if sign > 0 else np.nan
