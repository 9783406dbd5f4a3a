"""Loads a page's inline scripts, and builds the Content-Security-Policy that allows them."""

from base64 import b64encode
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files

from harness.common.directories import get_cache_directory
from zoo.errors import UserError
from zoo.files import write_atomically

# The files of one module, in execution order. They share its scope, and an entry point follows them.
_COMPONENT_FILES = (
    "charts.js",
    *(f"worklist/{name}.js" for name in ("text", "columns", "details", "filters", "table", "forecast")),
)


def load_scripts(entry_point: str) -> list[str]:
    """Return the source code of Vega, DataTables, and the components with the template file `entry_point`."""
    licence, library = _read_file("vendor/datatables.LICENSE.txt"), _read_file("vendor/datatables.min.js")
    module = "\n".join(_read_file(f"templates/{name}") for name in (*_COMPONENT_FILES, entry_point))
    return [_load_vega_bundle(), f"/*\n{licence}*/\n{library}", module]


def _read_file(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


@cache
def _load_vega_bundle() -> str:
    """Load the Vega-Embed bundle of `vl_convert`. It takes seconds to build, so it is cached on disk."""
    path = get_cache_directory() / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError, UnicodeError):
        if "window.vegaEmbed" in (cached_bundle := path.read_text(encoding="utf-8")):
            return cached_bundle

    import vl_convert

    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]  # Its stub lacks the default.
    with suppress(OSError, UserError), write_atomically(path) as temporary_path:
        temporary_path.write_text(bundle, encoding="utf-8")
    return bundle


def build_content_security_policy(scripts: list[str]) -> str:
    """Build a policy that allows only `scripts`, by their SHA-256 hashes, and blocks all network requests."""
    digests = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts)
    hashes = " ".join(f"'sha256-{digest}'" for digest in digests)
    return f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {hashes}"
