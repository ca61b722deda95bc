"""Traces from earlier releases keep opening, and keep their findings."""

from pathlib import Path

import pytest
from handwritten import growing, report
from harness import MIB

SAMPLES = Path(__file__).parent / "samples"


def test_version_1():
    result = report(SAMPLES / "version-1.tfmt", "--stacks")
    assert (result["verdict"], result["complete"], result["warnings"]) == ("growing", True, [])
    (finding,) = growing(result)
    location = {"file": "/job/kept_predictions.py", "line": 16, "function": "evaluate"}
    assert (finding["location"], finding["subsystem"]) == (location, "eager")
    assert finding["cause"] == "tensors-kept" and "made by: op Sigmoid" in finding["evidence"]
    # The 200 tensors, and samples of what their first op set up.
    assert finding["bytes"] == pytest.approx(222 * MIB, rel=0.02)
    assert any("tensorflow::" in (call["function"] or "") for call in finding["stacks"]["native"])
