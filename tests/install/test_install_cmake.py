"""cmake --install, and what CMake says when a dependency is missing."""

import shutil
import sys

import pytest
from harness import BUILD, ROOT, execute
from installed import check_finds_leak

NO_PROGRAMS = "-DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=ONLY"


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    execute(["cmake", "--install", BUILD, "--prefix", folder / "first"])
    return (folder / "first").rename(folder / "moved")


def test_installs_only_the_product(moved):
    files = {str(path.relative_to(moved)) for path in moved.rglob("*") if path.is_file()}
    libraries = {f"lib/{path.name}" for path in BUILD.glob("lib/libtfmemtrace*.so")}
    notices = {"share/doc/tfmemtrace/LICENSE", "share/doc/tfmemtrace/NOTICE"}
    assert files == {"bin/tfmemtrace", *libraries, *notices}


def test_lib_path_follows_a_link_to_a_moved_installation(moved, tmp_path):
    link = tmp_path / "tfmemtrace"
    link.symlink_to(moved / "bin/tfmemtrace")
    done = execute([link, "lib-path"])
    assert (done.stdout, done.stderr) == (f"{moved}/lib/libtfmemtrace.so\n", "")


def test_bare_name_preloads_from_the_search_path(moved, job):
    env = {"LD_PRELOAD": "libtfmemtrace.so", "LD_LIBRARY_PATH": moved / "lib"}
    job.run(sys.executable, "-S", "-c", "", TFMEMTRACE_SAMPLE="exact", **env)
    assert len(job.trace_files()) == 1


def test_prefix_with_a_space_finds_a_leak(moved, tmp_path):
    command = shutil.copytree(moved, tmp_path / "my tools") / "bin/tfmemtrace"
    check_finds_leak(command, tmp_path)
    assert "LD_PRELOAD cannot take" in execute([command, "lib-path"]).stderr


def test_command_without_its_library_says_so(moved, tmp_path):
    command = shutil.copytree(moved / "bin", tmp_path / "bin") / "tfmemtrace"
    done = execute([command, "lib-path"], status=2)
    assert not done.stdout and f"cannot find {tmp_path}/lib/libtfmemtrace.so" in done.stderr


def install_line(folder, *options):
    done = execute(["cmake", "-S", ROOT, "-B", folder, *options], status=1, CXX="")
    [line] = [line for line in done.stderr.splitlines() if "apt-get" in line]
    return line.strip()


def test_missing_libraries_are_named_together(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("CLI11", "nlohmann_json")]
    line = install_line(tmp_path, *hidden)
    assert line == "sudo apt-get install libcli11-dev nlohmann-json3-dev"


def test_missing_compiler_names_every_build_package(tmp_path):
    packages = install_line(tmp_path, f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", NO_PROGRAMS).split()
    assert {"g++", "make", "libdw-dev", "zlib1g-dev"} < set(packages)
    assert not {"#", "Debian", "catch2"} & set(packages)
