"""scripts/check-gpu, the one command for real hardware."""

import sys
import venv

import pytest
from harness import BUILD, ON_DOUBLES, PROGRAMS, ROOT, execute, needs_doubles


def check_gpu(*arguments, **options):
    command = [sys.executable, ROOT / "scripts/check-gpu", "--build", BUILD, *arguments]
    return execute(command, **options).stdout


def test_it_skips_with_a_reason_where_no_gpu_is_visible():
    said = check_gpu(status=77, CUDA_VISIBLE_DEVICES="-1")
    assert said.startswith(("skipped: there is no NVIDIA driver", "skipped: the driver finds no"))


@needs_doubles
def test_it_skips_where_the_driver_has_no_device():
    assert "finds no GPU" in check_gpu(status=77, CUDA_DOUBLE_DEVICES=0, **ON_DOUBLES)


@needs_doubles
def test_it_finds_the_leak_behind_a_static_runtime(tmp_path):
    venv.create(tmp_path)  # It has no framework, and no CUPTI to come before the double.
    python = tmp_path / "bin/python"
    said = check_gpu("--cuda-program", PROGRAMS / "cuda_leak", "--python", python, **ON_DOUBLES)
    assert said.split()[:2] == ["cuda", "passed"]
    assert said.count("skipped: it is not installed") == 3


@pytest.mark.stress
@needs_doubles
def test_it_fails_on_a_program_that_does_not_leak_and_passes_tensorflow():
    said = check_gpu("--cuda-program", "/bin/true", status=1, **ON_DOUBLES)
    assert "cuda        FAILED" in said and "tensorflow  passed" in said
