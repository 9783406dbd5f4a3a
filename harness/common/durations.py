"""Formats durations for messages, notes and the report, without scientific notation."""

from zoo.data.events import SECOND, UNITS


def format_duration(microseconds: float, subsecond_text: str = "no time") -> str:
    """Format a duration in the largest unit in which it is at least 1.5 or exactly 1, as in `12 minutes`.

    Below one second the result is `subsecond_text`.
    """
    if microseconds < SECOND:
        return subsecond_text
    unit = next(
        (
            name
            for name, length in reversed(UNITS.items())
            if microseconds >= 1.5 * length or microseconds == length
        ),
        "seconds",
    )
    number = format_rounded(microseconds / UNITS[unit])
    return f"{number} {unit.removesuffix('s') if number == '1' else unit}"


def format_rounded(value: float) -> str:
    """Format `value` with one decimal below 20, and otherwise as an integer with thousands separators."""
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}".removesuffix(".0")
