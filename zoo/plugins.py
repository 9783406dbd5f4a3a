"""Discovery and loading of plug-ins through entry points."""

import sys
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any

from zoo.errors import UserError


def find_entry_points(plugin_type: str) -> dict[str, EntryPoint]:
    """Return the entry points of the group `ppm_zoo.<plugin_type>` by name, without importing them."""
    entries = _scan_entry_points(tuple(sys.path)).select(group=f"ppm_zoo.{plugin_type}")
    return {entry_point.name: entry_point for entry_point in entries}


@cache
def _scan_entry_points(import_path: tuple[str, ...]) -> EntryPoints:
    """Read the entry points of all distributions. This is slow, so it is cached per `import_path`."""
    return entry_points()


def describe_origin(entry_point: EntryPoint) -> str:
    """Return `from <distribution>` for `entry_point`, or `from <module>` if it has no distribution."""
    return f"from {entry_point.dist.name if entry_point.dist else entry_point.module}"


def load_entry_point(entry_point: EntryPoint, expected_type: type) -> Any:
    """Import the object of `entry_point`. Raise a `UserError` if that fails or it is no `expected_type`."""
    label = f"The plug-in {entry_point.name!r} ({entry_point.group}, {describe_origin(entry_point)})"
    try:
        plugin = entry_point.load()
    except Exception as error:
        raise UserError(f"{label} cannot be loaded: {error!r}. Fix or uninstall it.") from error
    if not isinstance(plugin, expected_type):
        actual = f"{entry_point.value} has type {type(plugin).__name__}"
        raise UserError(f"{label} must name a {expected_type.__name__}, but {actual}.")
    return plugin
