import pytest

from tests.planted import planted_detector


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder, but for the model that `command.scan` uses."""
    monkeypatch.chdir(tmp_path)
    planted_detector().save("mark.bitspot")
    return tmp_path
