import pytest
from log_samples import Explain


@pytest.fixture
def explain(tmp_path):
    return Explain(tmp_path)
