"""A leak on real TensorFlow, from the job to its report."""

import pytest
from harness import MIB, ROOT, growing, lines_marked

EXAMPLE = ROOT / "examples/kept_predictions.py"
ENDING = "    return max("
# The pause is for the writer, on a loaded machine.
KILL = "    time.sleep(0.3); __import__('os').kill(__import__('os').getpid(), 9)\n"


@pytest.mark.parametrize("killed", [False, True])
def test_kept_predictions_are_found_on_their_line(job, killed):
    source = EXAMPLE.read_text()
    assert ENDING in source
    script = job.script(source.replace(ENDING, KILL + ENDING) if killed else source)
    job.python(script, status=-9 if killed else 0)
    result = job.report()
    (finding,) = growing(result)
    assert [finding["location"]["line"]] == lines_marked(EXAMPLE)
    assert finding["bytes"] == pytest.approx(200 * MIB, rel=0.1)
    assert result["complete"] != killed
