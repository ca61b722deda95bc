"""Traces from earlier releases keep opening, and keep their findings."""

import gzip
from pathlib import Path

import pytest
from handwritten import report
from harness import MIB, growing, tfmemtrace

SAMPLES = Path(__file__).parent / "samples"


def test_version_1():
    result = report(SAMPLES / "version-1.tfmt", "--stacks")
    assert (result["verdict"], result["complete"], result["warnings"]) == ("growing", True, [])
    (finding,) = growing(result)
    location = {"file": "/job/kept_predictions.py", "line": 17, "function": "evaluate"}
    assert (finding["location"], finding["subsystem"]) == (location, "eager")
    assert finding["cause"] == "tensors-kept" and "made by: op Sigmoid" in finding["evidence"]
    assert finding["bytes"] == pytest.approx(200 * MIB, rel=0.02)
    assert any("tensorflow::" in (call["function"] or "") for call in finding["stacks"]["native"])


@pytest.mark.parametrize(
    "command, form",
    [("report", "text"), ("report", "html"), ("export", "folded"), ("export", "pprof")],
)
def test_version_1_in_every_format(tmp_path, command, form):
    tfmemtrace(command, SAMPLES / "version-1.tfmt", "--format", form, "-o", tmp_path / "out")
    written = (tmp_path / "out").read_bytes()
    assert b"kept_predictions.py" in (gzip.decompress(written) if form == "pprof" else written)
