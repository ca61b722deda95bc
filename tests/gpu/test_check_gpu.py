"""scripts/check-gpu, the one command for real hardware."""

import shutil
import sys
import tarfile

import pytest
from harness import BUILD, MIB, ON_DOUBLES, ROOT, execute, needs_doubles, words

WITH_CONTEXT = {**ON_DOUBLES, "CUDA_DOUBLE_CONTEXT_MIB": 50}


def check_gpu(*arguments, **options):
    command = [sys.executable, ROOT / "scripts/check-gpu", "--build", BUILD, *arguments]
    return execute(command, **options).stdout


def script(folder, source):
    path = folder / "program"
    path.write_text(f"#!/bin/sh\n{source}\n")
    path.chmod(0o755)
    return path


def test_it_skips_with_a_reason_where_no_gpu_is_visible():
    said = check_gpu(status=77, CUDA_VISIBLE_DEVICES="-1")
    assert said.startswith(("skipped: there is no NVIDIA driver", "skipped: the driver finds no"))


@needs_doubles
def test_it_skips_where_the_driver_has_no_device():
    assert "finds no GPU" in check_gpu(status=77, CUDA_DOUBLE_DEVICES=0, **ON_DOUBLES)


@pytest.mark.heavy
@needs_doubles
def test_the_pack_passes_on_the_doubles_outside_the_checkout(tmp_path):
    archive = tmp_path / "pack.tar.gz"
    check_gpu("--pack", archive)
    with tarfile.open(archive) as files:
        assert sum(member.size for member in files) < 30 * MIB
    shutil.unpack_archive(archive, tmp_path)
    pack = tmp_path / "check-gpu"
    libraries = {path.name.split(".")[0] for path in pack.glob("build/lib/*/*")}
    assert {"libprotobuf-lite", "libdw", "libunwind"} <= libraries and "libc" not in libraries

    # The base interpreter has no framework.
    command = [sys._base_executable, pack / "run", "--doubles", "--out", "kept"]
    said = execute(command, cwd=tmp_path, status=None, CUDA_DOUBLE_CONTEXT_MIB=50).stdout
    assert "36 passed, 0 failed, 12 skipped" in said, said
    assert "says nothing of real hardware" in said
    assert len(list(tmp_path.glob("kept/*/*.tfmt"))) >= 36
    assert (tmp_path / "kept/summary.txt").read_text() == said


@needs_doubles
@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("exec sleep 60", "job was stopped after 3 s"),
        ('[ -z "$LD_PRELOAD" ] || { echo it sees no GPU; exit 77; }', "only when it is traced"),
        ("echo broken >&2; exit 3", "job ended with 3: broken"),
    ],
    ids=["hangs", "loses the GPU", "fails"],
)
def test_it_fails_on_a_job_that(tmp_path, source, complaint):
    arguments = ["--cuda-program", script(tmp_path, source), "--out", tmp_path / "kept"]
    timeout = ["--timeout", 3] if "sleep" in source else []
    said = check_gpu("static/nvml", *arguments, *timeout, status=1, **ON_DOUBLES)
    assert f"FAILED: {complaint}" in said


@needs_doubles
def test_it_fails_on_a_wrong_count(tmp_path):
    """The job prints half of what it held, as if the report had counted twice."""
    python = script(tmp_path, f'{sys.executable} "$@" | sed s/{48 * MIB}/{24 * MIB}/g')
    arguments = ["threads/hooks", "--python", python, "--out", tmp_path / "kept"]
    assert "FAILED: bytes in use and peak" in check_gpu(*arguments, status=1, **ON_DOUBLES)


@pytest.mark.stress
@needs_doubles
def test_it_passes_tensorflow(tmp_path):
    said = check_gpu("tensorflow/*", "--out", tmp_path, **WITH_CONTEXT)
    assert "2 passed, 0 failed" in words(said)
