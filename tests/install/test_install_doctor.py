"""tfmemtrace doctor. Its GPU checks run on the CUDA doubles."""

import sys

import pytest
from harness import ON_DOUBLES, PROGRAMS, execute, needs_doubles, refusal, tfmemtrace, words

CUPTI = "the CUDA calls that only CUPTI sees"
TENSORFLOW = "TensorFlow's ops, stages, pools and counts"


def doctor(python, **env):
    """The state of each capability, and the text without its line breaks."""
    text = tfmemtrace("doctor", "--python", python, **env).stdout
    rows = [row for row in text.split("\n\n")[1].splitlines() if not row.startswith(" ")]
    return {row[12:]: row[:12].strip() for row in rows}, words(text)


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    execute([sys.executable, "-m", "venv", "--without-pip", folder])
    return folder / "bin/python"


def wrapper(folder, line):
    path = folder / "python"
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
    return path


def test_real_tensorflow_has_every_hook(tmp_path):
    states, text = doctor(sys.executable, cwd=tmp_path, TMPDIR=tmp_path)
    del states["CUDA allocations"], states[CUPTI]
    assert list(states.values()) == ["captured"] * 14, text
    assert not list(tmp_path.glob("tfmemtrace*"))


def test_without_tensorflow_or_gpu(bare_python):
    states, text = doctor(bare_python, CUDA_VISIBLE_DEVICES="-1")
    assert states["heap blocks"] == states["native stacks"] == states["Python lines"] == "captured"
    assert states[TENSORFLOW] == states["CUDA allocations"] == "not tried"
    assert "No module named 'tensorflow'" in text and "--python" in text


def test_unknown_python_loses_only_its_lines(tmp_path):
    # A stand-in, which reports its pid as the probe would.
    python = wrapper(tmp_path, f'echo pid $$ >"$3/notes"; exec "{PROGRAMS}/unknown_python"')
    states, text = doctor(python, VERSION="3.99.0 (main)")
    assert (states["Python lines"], states["native stacks"]) == ("MISSING", "captured")
    assert "Python 3.99.0 is not a version" in text and "docs/compatibility.md" in text


def test_crash_in_tensorflow_is_reported(bare_python, tmp_path):
    (tmp_path / "tensorflow.py").write_text("import os\nos.write(2, b'no \\x1b[AVX')\nos._exit(7)")
    states, text = doctor(bare_python, PYTHONPATH=tmp_path)
    assert (states[TENSORFLOW], states["heap blocks"]) == ("MISSING", "captured")
    assert "status 7" in text and "AVX" in text and "\x1b" not in text


def test_wrapper_that_drops_the_preload(bare_python, tmp_path):
    states, text = doctor(wrapper(tmp_path, f'LD_PRELOAD= "{bare_python}" "$@"'))
    assert states == {"heap blocks": "MISSING"} and "clears LD_PRELOAD" in text


@pytest.mark.parametrize("python", ["true", "/no/such/python"])
def test_what_is_no_python_is_bad_input(python):
    assert python in refusal(tfmemtrace("doctor", "--python", python, status=2))


@needs_doubles
def test_cupti_is_started_on_a_gpu(bare_python):
    states, text = doctor(bare_python, CUDA_DOUBLE_DEVICES=3, **ON_DOUBLES)
    assert (states[CUPTI], states["CUDA allocations"]) == ("captured", "not tried"), text
    assert "GPUs 3" in text
