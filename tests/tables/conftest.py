import pytest

from covey.tables import delimited, text
from covey.tables.read import load_table


@pytest.fixture
def load(tmp_path):
    """Saves text or bytes as a file, and reads it."""

    def save_and_load(content, saved_as="utf-8", name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(saved_as))
        return load_table(path, **options)

    return save_and_load


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few kilobytes take the path of a large one."""
    monkeypatch.setattr(text, "CHUNK_BYTES", 400)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 400)
    monkeypatch.setattr(text, "BLOCK_BYTES", 1500)
