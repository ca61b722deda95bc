"""scripts/check-gpu, the one command for real hardware."""

import sys

from doubles import ON_DOUBLES, needs_doubles
from harness import BUILD, ROOT, execute


def check_gpu(*arguments, **options):
    command = [sys.executable, ROOT / "scripts/check-gpu", "--build", BUILD, *arguments]
    return execute(command, **options).stdout


def test_it_skips_with_a_reason_where_no_gpu_is_visible():
    said = check_gpu(status=77, CUDA_VISIBLE_DEVICES="-1")
    assert said.startswith(("skipped: there is no NVIDIA driver", "skipped: the driver finds no"))


@needs_doubles
def test_it_skips_where_the_driver_has_no_device():
    assert "finds no GPU" in check_gpu(status=77, CUDA_DOUBLE_DEVICES=0, **ON_DOUBLES)
