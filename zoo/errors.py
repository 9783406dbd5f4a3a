"""The exception for invalid user input, and helpers that format its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """Invalid input or options. The message names the cause and the remedy."""


def format_list(items: Iterable[object], max_items: int = 40) -> str:
    """Join the first `max_items` of `items` with commas, and append the count of the omitted items."""
    labels = [str(item) for item in items]
    suffix = f" and {len(labels) - max_items} more" if len(labels) > max_items else ""
    return ", ".join(labels[:max_items]) + suffix


def make_unknown_name_error(category: str, name: str, valid_names: Iterable[str]) -> UserError:
    """Build the error for an unknown `name` of a `category` such as `model`, with the closest valid name."""
    options = list(valid_names)
    close_matches = get_close_matches(name, options, n=1)
    suggestion = f" Did you mean {close_matches[0]!r}?" if close_matches else ""
    remedy = f"Choose from: {format_list(options)}." if options else "There are none to choose from."
    return UserError(f"There is no {category} {name!r}.{suggestion} {remedy}")
