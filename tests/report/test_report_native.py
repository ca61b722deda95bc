"""Real traces of C++ programs: source lines, exact sizes, and pack."""

import os
import shutil
from pathlib import Path

import pytest
from handwritten import CHUNK_MAGIC, report
from harness import COMMAND, MIB, PROGRAMS, Job, execute, growing, lines_marked, refusal, tfmemtrace
from numbered import run_script

SOURCE = Path(__file__).parent / "programs/lose.cc"
LIBRARY_NAME = "liblose_First.so"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("leaky"))
    shutil.copy(PROGRAMS / LIBRARY_NAME, job.folder)
    job.run(PROGRAMS / "leaky", LD_LIBRARY_PATH=job.folder, TFMEMTRACE_SAMPLE="exact")
    return job


@pytest.fixture
def library(recorded):
    """The library that the trace refers to, as it was in the run."""
    return Path(shutil.copy(PROGRAMS / LIBRARY_NAME, recorded.folder))


@pytest.fixture
def copy(recorded, tmp_path):
    (trace,) = recorded.trace_files()
    return Path(shutil.copy(trace, tmp_path))


def has_its_line(trace):
    (finding,) = growing(report(trace))
    location = finding["location"]
    assert Path(location["file"]).name == SOURCE.name and [location["line"]] == lines_marked(SOURCE)
    assert "FirstVersion" in location["function"] and finding["subsystem"] == "native"


def test_a_leak_in_cpp_gets_its_source_line(copy, library):
    has_its_line(copy)
    assert "return malloc(1 << 20);" in tfmemtrace("report", copy).stdout


@pytest.mark.parametrize("change", ["deleted", "rebuilt"])
def test_a_changed_library_gives_no_name_and_a_warning(copy, library, change):
    library.unlink()
    if change == "rebuilt":
        shutil.copy(PROGRAMS / "liblose_Other.so", library)
    for _ in ("before pack", "after pack"):
        shown = tfmemtrace("report", copy, "--stacks").stdout
        assert "Version" not in shown and SOURCE.name not in shown
        assert "No symbols for" in shown and f"{LIBRARY_NAME}+0x" in shown
        assert f"No symbols for {library}" in tfmemtrace("pack", copy).stderr


@pytest.mark.parametrize("cut", [0, 1, 20])
def test_packed_names_outlive_the_library(copy, library, cut):
    if cut == 1 and copy.read_bytes().endswith(CHUNK_MAGIC[:1]):
        cut = 2  # Or packing would happen to mend the trace.
    os.truncate(copy, copy.stat().st_size - cut)
    before, unpacked = report(copy, "--stacks"), copy.read_bytes()
    tfmemtrace("pack", copy)
    packed = copy.read_bytes()
    assert packed.startswith(unpacked) and packed != unpacked
    tfmemtrace("pack", copy)
    assert copy.read_bytes() == packed
    shutil.copy(PROGRAMS / "liblose_Other.so", library)
    assert report(copy, "--stacks") == before and before["complete"] == (cut == 0)
    library.unlink()
    has_its_line(copy)


def test_a_pack_that_was_cut_short_can_be_repeated(copy, library):
    tfmemtrace("pack", copy)
    os.truncate(copy, copy.stat().st_size - 5)
    tfmemtrace("pack", copy)
    library.unlink()
    has_its_line(copy)
    assert report(copy)["complete"]


def test_pack_says_when_it_cannot_write(copy, library):
    full = ["sh", "-c", f'trap "" XFSZ; exec prlimit --fsize={copy.stat().st_size} "$@"', "sh"]
    assert "cannot pack" in refusal(execute([*full, COMMAND, "pack", copy], status=None))


def test_exact_mode_gives_a_leak_to_the_byte(copy, library):
    result = report(copy)
    (finding,) = growing(result)
    assert finding["bytes"] % MIB == 0 and finding["bytes_error"] == 0
    assert result["peaks"][0]["holders"][0]["bytes"] == 120 * MIB


def test_exact_mode_gives_a_brief_peak_to_the_byte(job):
    held, later = 3 * MIB + 1, 5 * MIB + 3
    spike = ["malloc 2 1 1000 7001", "free 0 1001", f"malloc 3 0 1 {later}"]
    run_script(job, f"malloc 1 0 1 {held}", "sync", *spike, TFMEMTRACE_SAMPLE="exact")
    (peak,) = job.report()["peaks"]
    assert peak["holders"][0]["bytes"] == held + 1000 * 7001
    assert peak["bytes"] == sum(holder["bytes"] for holder in peak["holders"])


def test_a_stack_goes_through_a_program_with_gaps_between_its_segments(job):
    job.run(PROGRAMS / "leaky_with_gaps", TFMEMTRACE_SAMPLE="exact")
    assert "__libc_start_main" in tfmemtrace("report", "--stacks", *job.trace_files()).stdout
