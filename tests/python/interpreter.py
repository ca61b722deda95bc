"""What the Python under test can do. scripts/python-matrix tests several."""

import pytest
from harness import PYTHON, execute

MINOR = int(execute([PYTHON, "-c", "import sys; print(sys.version_info[1])"]).stdout)
needs_walks = pytest.mark.skipif(MINOR < 9, reason="the walk needs Python 3.9")
