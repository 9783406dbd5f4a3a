"""Build the Markdown descriptions that the MLflow UI shows, preserving text that users append."""

import re
from urllib.parse import quote

#: An HTML comment, invisible in the UI, that separates generated text (above) from user text (below).
_END_MARKER = "<!-- ppm-zoo rewrites all that is above this line -->"
#: The size of the registry's description columns, in characters.
MAX_DESCRIPTION_LENGTH = 5000
# Characters that GitHub-flavoured Markdown interprets: markup, HTML, mentions, emoji and autolinks.
_MARKUP = re.compile(r"[\\`*\[\]<>&#|~@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\S+:)|(?<=www)\.", re.IGNORECASE)


def escape_markdown(text: str) -> str:
    """Collapse whitespace and replace Markdown syntax with HTML entities, so that `text` renders
    literally.
    """
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def format_code_block(text: str) -> str:
    """Format `text` as an indented code block. A fenced block could be closed by `text` itself."""
    return "\n".join(f"    {line}" for line in text.splitlines())


def get_model_route(name: str) -> str:
    """Return the URL fragment of the registered model `name`, whose page shows its current aliases."""
    return f"#/models/{quote(name, safe='')}"


def get_generated_section(description: str | None) -> str:
    """Return the text above the end marker, or `""` if `description` has no marker."""
    generated_text, marker, _ = (description or "").partition(_END_MARKER)
    return generated_text.strip() if marker else ""


def replace_generated_section(
    description: str | None, generated_text: str, max_length: int = MAX_DESCRIPTION_LENGTH
) -> str:
    """Replace the text above the end marker with `generated_text`, preserving the user's text below it.

    Trailing lines of `generated_text` are dropped until the result has at most `max_length` characters.
    """
    user_text = (description or "").split(_END_MARKER, 1)[-1].strip()
    suffix = f"\n\n{_END_MARKER}\n\n{user_text}".rstrip()
    lines = generated_text.splitlines()
    while lines and len("\n".join(lines)) + len(suffix) > max_length:
        lines.pop()
    return "\n".join(lines) + suffix if lines else user_text
