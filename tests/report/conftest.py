import pytest
from handwritten import write


@pytest.fixture
def trace(tmp_path):
    """Writes chunks to a file, and returns its path."""
    return lambda chunks, name="first.7.tfmt": write(tmp_path / name, chunks)
