import pytest


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes bytes or encoded text to a temporary file, and returns its path."""

    def write_content(name, content, encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return tmp_path / name

    return write_content
