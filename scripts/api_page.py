"""Generate `docs/reference/api.md` from the docstrings and signatures of the public names."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from harness import api

PAGE_PATH = Path(__file__).resolve().parent.parent / "docs/reference/api.md"
_CLASSES = ["harness.api:Reading", "harness.api.fitted_model:FittedModel", "harness.api.summary:Summary"]
_MODEL_CONTRACT = ("Model", "Training", "Labels", "Examples", "Waits", "Target", "Runtime")
#: Members that other packages call, but that are not part of the public contract.
_INTERNAL_MEMBERS = {
    "apply_class_weights",
    "categorical_columns",
    "compute_label",
    "print_results",
    "repeat_sequences",
    "row_indices",
    "strip_whitespace",
    "with_metric",
}
SECTIONS = {
    "Functions": [f"harness.api:{name}" for name in api.__all__ if inspect.isfunction(getattr(api, name))],
    "Their arguments and results": _CLASSES,
    "Writing a task or a metric": ["harness.api:Task", "harness.api:Label", "harness.api:Metric"],
    "Writing a model": [
        *(f"zoo.model:{name}" for name in _MODEL_CONTRACT),
        *(f"zoo.settings:{name}" for name in ("Fixed", "Range", "Choice")),
        *(f"zoo.data.events:{name}" for name in ("Events", "Categories")),
        "zoo.features.encoder:Encoder",
        "zoo.models.inputs:Inputs",
        "zoo.models.inputs:RowEmbedding",
        "zoo.models.stopping:EarlyStopping",
        "zoo.devices:resolve_device",
    ],
}


def _format_signature(name: str, function: Any) -> str:
    """Format `name(parameters)` with default values but without type annotations."""
    signature = inspect.signature(function)
    public_parameters = [value for key, value in signature.parameters.items() if key != "self"]
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in public_parameters]
    return f"{name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}"


def _convert_docstring(docstring: str) -> str:
    """Convert a docstring to Markdown: `Args` to a table, `Returns` to a sentence, `Example` to a code
    block.
    """
    text, *sections = re.split(r"^(Args|Returns|Example):\n", docstring, flags=re.MULTILINE)
    parts = [text.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        lines = inspect.cleandoc("\n" + body)
        if title == "Args":
            rows = [entry.partition(": ") for entry in re.sub(r"\n +", " ", lines).splitlines()]
            table_rows = [f"| `{name}` | {meaning} |" for name, _, meaning in rows]
            parts.append("\n".join(["| Argument | Meaning |", "|---|---|", *table_rows]))
        elif title == "Returns":
            parts.append(f"Returns {lines[0].lower()}{lines[1:]}")
        else:
            parts.append(f"```python\n{lines}\n```")
    return "\n\n".join(parts)


def _format_attributes(documented_class: type) -> list[str]:
    """Format the class attributes that have a `#:` comment."""
    matches = re.findall(r"((?:^    #: .*\n)+)    (\w+)", inspect.getsource(documented_class), re.MULTILINE)
    return [f"**`{name}`**: {' '.join(comment.replace('#:', '').split())}" for comment, name in matches]


def _format_members(documented_class: type) -> list[str]:
    """Format the public methods and properties that have a docstring."""
    entries = []
    for name, member in vars(documented_class).items():
        is_public = not name.startswith("_") and name not in _INTERNAL_MEMBERS
        if is_public and hasattr(member, "__get__") and member.__doc__:
            attribute = getattr(documented_class, name)
            heading = _format_signature(name, attribute) if callable(attribute) else name
            entries.append(f"**`{heading}`**: {_convert_docstring(inspect.cleandoc(member.__doc__))}")
    return entries


def _format_entry(path: str) -> list[str]:
    """Return the Markdown blocks that document the object at `path` (`module:name`)."""
    module, _, name = path.partition(":")
    public_object = resolve_name(path)
    parts = [f"### {name}"]
    if module == "harness.api":
        parts.append(f"`{_format_signature('api.' + name, public_object)}`")
    elif module.startswith("zoo"):
        parts.append(f"`from {module} import {name}`")
    parts.append(_convert_docstring(inspect.getdoc(public_object) or ""))
    if inspect.isclass(public_object):
        parts += _format_attributes(public_object) + _format_members(public_object)
    return parts


def render_page() -> str:
    """Return the API reference as Markdown."""
    note = "`python scripts/api_page.py` writes this page from the docstrings."
    parts = ["# API reference", inspect.getdoc(api) or "", note]
    for title, paths in SECTIONS.items():
        parts += [f"## {title}", *(part for path in paths for part in _format_entry(path))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page(), encoding="utf-8")
