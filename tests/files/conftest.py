import pytest

from covey.files import delimited, text


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few kilobytes take the path of a large one."""
    monkeypatch.setattr(text, "CHUNK_BYTES", 400)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 400)
    monkeypatch.setattr(text, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(text, "BLOCK_LINES", 1)
