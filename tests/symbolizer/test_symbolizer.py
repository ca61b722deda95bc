"""The symbolizer on real files: built in many ways, then stripped, changed or damaged."""

import importlib.util
import os
import random
import re
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, execute, lines_marked

SOURCE = Path(__file__).parent / "programs/calls.cpp"
COMPILERS = ["g++"] + ["clang++"] * bool(shutil.which("clang++"))


def at(function, mark):
    return (function, str(SOURCE), *lines_marked(SOURCE, mark))


INLINED = [
    at("shop::Shelf<int>::Put", "PUT"),
    at("shop::(anonymous namespace)::Restock", "RESTOCK"),
    at("shop::Open", "OPEN"),
]
NAME_ONLY = [("shop::Open", "", 0)]


def identity(path):
    found = re.search(r"Build ID: (\w+)", execute(["readelf", "-n", path], LC_ALL="C").stdout)
    return [found[1] if found else "", path.stat().st_size, path.stat().st_mtime_ns]


def resolve(path, addresses, seen_as=None):
    """The symbols for each address, and the module's problem."""
    done = execute(
        [PROGRAMS / "symbolize", path, *(seen_as or identity(path))],
        stdin=" ".join(f"{address:x}" for address in addresses),
        timeout=30,
    )
    symbols = [[] for _ in addresses]
    for row in done.stdout.split("\n")[:-1]:
        if match := re.fullmatch(r"(\d+)\t(.*)\t(.*)\t(\d+)", row):
            symbols[int(match[1])].append((match[2], match[3], int(match[4])))
    return symbols, done.stderr


def build(folder, *flags, compiler="g++"):
    """Returns the program and the addresses that it prints."""
    program = folder / "calls"
    options = ["-g", "-O2", "-fno-optimize-sibling-calls", "-Wl,--build-id", *flags]
    # A relative source path, which must come out absolute.
    execute([compiler, *options, "../programs/calls.cpp", "-o", program], cwd=SOURCE.parent)
    return program, [int(word, 16) for word in execute([program]).stdout.split()]


def split_debug_file(program, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    execute(["objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug])
    execute(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program])


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("flags", [["-pie", "-fPIE"], ["-no-pie", "-gdwarf-4"], ["-O0"]])
def test_names_lines_and_inlined_calls(tmp_path, compiler, flags):
    program, addresses = build(tmp_path, *flags, compiler=compiler)
    execute(["objcopy", "--remove-section=.debug_aranges", program])
    inlined, in_lambda, in_main = addresses
    symbols, problem = resolve(program, [in_main, inlined, in_lambda, in_main])
    lambda_name = "{lambda#1}" if compiler == "g++" else "$_0"
    main = [at("main", "MAIN")]
    assert symbols == [
        main,
        INLINED,
        [at(f"shop::Open::{lambda_name}::operator()", "LAMBDA")],
        main,
    ]
    assert not problem


def test_names_end_where_their_symbols_do(tmp_path):
    program, _ = build(tmp_path, "-g0")
    start, size = re.search(r"(\w+) (\w+) T main\n", execute(["nm", "-S", program]).stdout).groups()
    start, end = int(start, 16), int(start, 16) + int(size, 16)
    symbols, _ = resolve(program, [start, end - 1, start - 1, end, 0, 2**64 - 1])
    assert symbols[0] == symbols[1] == [("main", "", 0)]
    assert symbols[0] not in symbols[2:4]
    assert symbols[4:] == [[], []]


def test_stripped_file_names_only_what_it_exports(tmp_path):
    program, (inlined, in_lambda, _) = build(tmp_path, "-rdynamic", "-s")
    assert resolve(program, [inlined, in_lambda]) == ([NAME_ONLY, []], "")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("place", ["calls.debug", ".debug/calls.debug", ".debug/calls"])
def test_debug_link_is_followed_only_to_the_matching_file(tmp_path, build_id, place):
    program, addresses = build(tmp_path, f"-Wl,--build-id={build_id}")
    split_debug_file(program, tmp_path / place)
    assert resolve(program, addresses[:1])[0] == [INLINED]

    (tmp_path / "other").mkdir()
    other, _ = build(tmp_path / "other", f"-Wl,--build-id={build_id}", "-O1")
    other.replace(tmp_path / place)
    assert resolve(program, addresses[:1])[0] == [[]]


def test_debug_files_under_the_system_folder(tmp_path):
    program, _ = build(tmp_path)
    root = tmp_path / "root"
    find = [PROGRAMS / "symbolize", "--debug-file", program, root]
    by_path = root / tmp_path.relative_to("/") / "calls.debug"
    split_debug_file(program, by_path)
    assert execute(find).stdout == str(by_path)

    build_id = identity(program)[0]
    by_id = root / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    by_id.parent.mkdir(parents=True)
    by_path.replace(by_id)
    assert execute(find).stdout == str(by_id)

    shutil.copy(PROGRAMS / "symbolize", by_id)
    assert execute(find).stdout == ""


def test_shared_debug_file_is_checked_before_libdw_opens_it(tmp_path):
    program, addresses = build(tmp_path)
    shutil.copy(program, tmp_path / "twin")
    shared = tmp_path / "shared.debug"
    execute(["dwz", "--multifile", shared, program, tmp_path / "twin"])
    assert resolve(program, addresses[:1])[0] == [INLINED]
    shared.unlink()
    os.mkfifo(shared)
    assert resolve(program, addresses[:1])[0] == [NAME_ONLY]


def test_build_id_decides_whether_a_file_has_changed(tmp_path):
    program, addresses = build(tmp_path)
    seen_as = identity(program)
    os.utime(program, ns=(0, 0))
    assert resolve(program, addresses[:1], seen_as) == ([INLINED], "")
    build(tmp_path, "-O1")
    assert resolve(program, addresses[:1], seen_as) == ([[]], "it has changed since the run")


def test_size_and_time_decide_without_a_build_id(tmp_path):
    program, addresses = build(tmp_path, "-Wl,--build-id=none")
    _, size, time = identity(program)
    assert resolve(program, addresses[:1], ["", size, time]) == ([INLINED], "")
    for seen_as in (["", size + 1, time], ["", size, time + 1]):
        assert resolve(program, addresses[:1], seen_as) == ([[]], "it has changed since the run")
    assert "does not say" in resolve(program, addresses[:1], ["", 0, 0])[1]


def test_paths_that_are_not_modules(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "empty").touch()
    for path, problem in [
        (tmp_path / "fifo", "it is not a regular file"),
        (tmp_path, "it is not a regular file"),
        (tmp_path / "missing", "it does not exist here"),
        (tmp_path / "empty", "it is not a 64-bit ELF file"),
        (SOURCE, "it is not a 64-bit ELF file"),
    ]:
        assert resolve(path, [0x1000], ["abcd", 1, 1]) == ([[]], problem)


def test_damaged_files_neither_crash_nor_hang(tmp_path):
    program, addresses = build(tmp_path)
    whole = program.read_bytes()
    rng = random.Random(1)
    for _ in range(100):
        damaged = bytearray(whole)
        for _ in range(rng.choice([1, 10, 100])):
            damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        program.write_bytes(damaged[: rng.choice([None, None, rng.randrange(1, len(whole))])])
        resolve(program, addresses, ["", program.stat().st_size, program.stat().st_mtime_ns])


def test_tensorflow_library():
    folder = Path(importlib.util.find_spec("tensorflow").origin).parent
    library = folder / "libtensorflow_framework.so.2"
    symbols = execute(["nm", "-D", "--no-sort", "--defined-only", library]).stdout
    address = re.search(r"^(\w+) T _ZN10tensorflow6TensorD1Ev\b", symbols, re.MULTILINE)[1]
    found, _ = resolve(library, [int(address, 16) + 1])
    assert found == [[("tensorflow::Tensor::~Tensor", "", 0)]]
