import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file, letter for letter, and returns its path."""

    def to_file(content, name="input.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return to_file
