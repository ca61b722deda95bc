"""Python stacks and small objects, on one interpreter. scripts/python-matrix tries the others."""

import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from facts import Facts
from harness import PROGRAMS, execute, lines_marked

PYTHON = os.environ.get("TFMEMTRACE_TEST_PYTHON", sys.executable)
SCRIPTS = Path(__file__).parent / "programs"
HOSTILE_CASES = [
    "recursion",
    "generators",
    "coroutines",
    "greenlets",
    "new_code",
    "nested_containers",
    "signals_and_forks",
    "daemon_threads",
]


@pytest.fixture(scope="module")
def config():
    """How the interpreter was built."""
    code = """if True:
        import json, platform, sys, sysconfig
        print(json.dumps(dict(sysconfig.get_config_vars(), version=platform.python_version(),
                              minor=sys.version_info[1], home=sys.base_prefix)))"""
    return json.loads(execute([PYTHON, "-c", code]).stdout)


def only_trace(job):
    (path,) = job.trace_files()
    return Facts(path)


def bytes_by_line(facts, file):
    sizes = Counter()
    for site, size in facts.live():
        sizes[facts.line_in(site.python, file)] += size
    return sizes


def test_layout_agrees_with_the_headers(config):
    layout = execute([PROGRAMS / "print_layout", config["minor"]]).stdout.split()
    includes = [f"-I{config['INCLUDEPY']}{folder}" for folder in ("", "/internal")]
    execute(["cc", "-fsyntax-only", "-w", *includes, *layout, SCRIPTS / "check_layout.c"])


def test_stacks_are_those_that_python_reports(job, config):
    done = job.run(PYTHON, SCRIPTS / "stacks.py", TFMEMTRACE_SAMPLE="exact")
    expected = Counter(tuple(map(tuple, stack)) for stack in json.loads(done.stdout))
    facts = only_trace(job)
    found = Counter()
    for site, size in facts.live():
        if size % 1009 == 0 and (stack := facts.stack(site.python)):
            found[tuple(map(tuple, stack))] += (size // 1009) * (stack[0].function == "probe")
    assert expected.total() > 300
    assert +found == expected
    assert facts.notes("AVAILABLE")["python.stacks"] == config["version"]
    assert "python.objects" in facts.notes("AVAILABLE")


def test_an_import_is_two_frames(job):
    job.script("kept = bytes(100_019)", "inner.py")
    script = job.script("import inner, os\nos._exit(0)")
    job.run(PYTHON, "-S", script, TFMEMTRACE_SAMPLE="exact")
    facts = only_trace(job)
    (site,) = (site for site, size in facts.live() if size == 100_019 + sys.getsizeof(b""))
    functions = [frame.function for frame in facts.stack(site.python)]
    assert functions == ["<module>", "exec_module", "_find_and_load", "<module>"]


def test_a_native_stack_ends_where_python_frames_take_over(job):
    script = job.script("""
        import os
        def through_c(depth, size):
            return next(map(through_c, [depth - 1], [size])) if depth else bytes(size)
        kept = through_c(1, 100_019), through_c(40, 200_019)
        os._exit(0)
    """)
    job.run(PYTHON, "-S", script, TFMEMTRACE_SAMPLE="exact")
    facts = only_trace(job)
    deep, shallow = (site for site, size in facts.live() if size in (100_052, 200_052))
    assert (len(facts.stack(deep.python)), len(facts.stack(shallow.python))) == (42, 3)
    assert 0 < len(deep.addresses) == len(shallow.addresses) < 12


@pytest.mark.parametrize("sample, rounds", [("exact", 2000), ("64K", 30_000)])
def test_frames_are_written_when_they_are_needed(job, sample, rounds):
    # Each stack is first seen with a block that dies at once, and only later keeps one.
    script = job.script(f"""
        import os
        kept = []
        def allocate(keep):
            kept.append(bytes(70_001))
            keep or kept.pop()
        made = [eval(compile("lambda k: allocate(k)", str(n), "eval")) for n in range({rounds})]
        for keep, functions in (False, made), (True, made[::100]):
            for number, function in enumerate(functions):
                function(keep)
                if number % 500 == 0:
                    try:
                        os.execv("/", ["/"])  # Waits for the writer.
                    except OSError:
                        pass
        os._exit(0)
    """)
    job.run(PYTHON, "-S", script, TFMEMTRACE_SAMPLE=sample)
    facts = only_trace(job)
    stacks = [facts.stack(site.python) for site, size in facts.live() if size == 70_034]
    assert sorted(int(stack[1].file) for stack in stacks) == list(range(0, rounds, 100))
    assert {len(stack) for stack in stacks} == {3}
    written = [facts.texts[frame.function] for frame in facts.frames.values()]
    assert sample != "exact" or written.count("allocate") < rounds / 10


def check_objects(job, config, output, *, tolerance):
    expected = json.loads(output)
    if config["minor"] == 9:  # It hides its free list of key tables.
        del expected["DICT"]
    script = SCRIPTS / "objects.py"
    sizes = bytes_by_line(only_trace(job), script)
    for mark, size in expected.items():
        found = sum(sizes.pop(line, 0) for line in lines_marked(script, mark))
        assert found == pytest.approx(size, rel=tolerance), mark
    return sizes


@pytest.mark.parametrize("allocator", ["", "pymalloc", "malloc"])
def test_small_objects_land_on_the_line_that_makes_them(job, config, allocator):
    arguments = [SCRIPTS / "objects.py", 3000, "restart-tracemalloc"]
    done = job.run(PYTHON, *arguments, TFMEMTRACE_SAMPLE="exact", PYTHONMALLOC=allocator)
    others = check_objects(job, config, done.stdout, tolerance=0.02)
    # Neither temporaries nor arenas count.
    churn = range(12, lines_marked(arguments[0], "DICT")[0])
    assert config["minor"] == 9 or sum(others[line] for line in churn) < 10_000


def test_small_objects_under_debug_hooks(job, config):
    done = job.run(PYTHON, "-Xdev", SCRIPTS / "objects.py", 1200, TFMEMTRACE_SAMPLE="exact")
    check_objects(job, config, done.stdout, tolerance=0.06)  # Large blocks count with padding.


def test_small_objects_under_tracemalloc(job):
    script = job.script("""
        import os, tracemalloc
        kept = [bytes(367) for _ in range(1000)]
        assert tracemalloc.get_object_traceback(kept[0])[0].lineno == 3
        tracemalloc.stop()
        os._exit(0)
    """)
    job.run(PYTHON, "-Xtracemalloc", script, TFMEMTRACE_SAMPLE="exact")
    assert 400_000 < bytes_by_line(only_trace(job), script)[3] < 412_000


def test_small_objects_when_sampled(job, config):
    done = job.run(PYTHON, SCRIPTS / "objects.py", 60000, TFMEMTRACE_SAMPLE="2K")
    check_objects(job, config, done.stdout, tolerance=0.15)  # Over five standard errors.


@pytest.mark.parametrize("kind", ["float", "tuple", "list", "dict"])
def test_a_leak_that_starts_after_a_level_spell_lands_on_its_line(job, config, kind):
    if (config["minor"], kind) == (9, "dict"):
        pytest.skip("3.9 hides its free list of key tables")
    script = SCRIPTS / "late_leak.py"
    hooks = json.loads(job.run(PYTHON, script, kind).stdout)
    assert hooks["growing"] != hooks["level"] == "Python's"
    facts, sizes = only_trace(job), Counter()
    for site, size in facts.live():
        for caller in facts.stack(site.python)[1:2]:
            sizes[caller.line] += size
    (leak,), (temporary,) = (lines_marked(script, mark) for mark in ("LEAK", "TEMPORARY"))
    assert sizes[leak] > 24_000_000
    assert sizes[temporary] < sizes[leak] / 4


def test_a_frameworks_import_does_not_move_the_jobs_collections(job, tmp_path):
    package = tmp_path / "site-packages/keras"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(
        "kept = [[] for _ in range(2000)]\n"
        "for _ in range(100):\n"
        "    brief = [(n, n) for n in range(1500)]\n"
        "    del brief\n"
    )
    source = "import gc, keras; print(gc.get_stats()[0]['collections'])"
    command, path = [PYTHON, "-S", "-c", source], {"PYTHONPATH": str(package.parent)}
    bare = int(execute(command, **path).stdout)
    assert int(job.run(*command, **path).stdout) == pytest.approx(bare, abs=5)


def test_python_can_be_left_alone(job):
    script = job.script("""
        import ctypes, os
        def address(name):
            return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
        words = (ctypes.c_size_t * 5)()
        kinds = [list, tuple, dict, float, type(address.__code__)]
        pointers = [ctypes.c_size_t.from_address(id(kind) + 48).value for kind in kinds]
        ctypes.pythonapi.PyObject_GetArenaAllocator(words)
        pointers += words[1:3]
        for domain in range(3):
            ctypes.pythonapi.PyMem_GetAllocator(domain, words)
            pointers += words[1:]
        ours = [row.split()[0].split("-") for row in open("/proc/self/maps") if "libtfmem" in row]
        print(sum(int(low, 16) <= at < int(high, 16) for at in pointers for low, high in ours))
        kept = bytes(9 << 20)
        os.sys.stdout.flush()
        os._exit(0)
    """)
    assert job.run(PYTHON, script, TFMEMTRACE_PYTHON=0).stdout == "0\n"
    facts = only_trace(job)
    assert "TFMEMTRACE_PYTHON=0" in facts.notes("UNAVAILABLE")["python.stacks"]
    assert not facts.frames and any(size >= 9 << 20 for _, size in facts.live())
    assert int(job.run(PYTHON, script).stdout) >= 11


@pytest.mark.parametrize("allocator", ["", "debug"])
def test_python_that_is_started_again(job, config, allocator):
    program = job.folder / "restart"
    folder = config["LIBDIR"]
    link = [f"-L{folder}", f"-Wl,-rpath,{folder}", f"-lpython{config['LDVERSION']}"]
    execute(["cc", f"-I{config['INCLUDEPY']}", SCRIPTS / "restart.c", "-o", program, *link])
    # Files, since "<string>" is also the name of whatever an installation's .pth files run.
    first = job.script("kept = [{'n': str(n)} for n in range(1000)]", "first.py")
    last = job.script("kept = [None] * 10000\nfor n in range(10000):\n  kept[n] = bytes(367)")
    options = dict(PYTHONHOME=config["home"], PYTHONMALLOC=allocator, TFMEMTRACE_SAMPLE="exact")
    job.run(program, first, last, **options)
    found = bytes_by_line(only_trace(job), last)[3]
    assert found == pytest.approx(10000 * sys.getsizeof(bytes(367)), rel=0.01)


@pytest.mark.parametrize("scale", [2, pytest.param(50, marks=pytest.mark.stress)])
@pytest.mark.parametrize("case", HOSTILE_CASES)
def test_the_job_is_unharmed(job, case, scale):
    command = [PYTHON, "-Wignore", SCRIPTS / "hostile.py", case, scale]
    plain = execute(command, status=7)
    assert job.run(*command, status=7, TFMEMTRACE_SAMPLE="exact").stdout == plain.stdout
    frames = [frame for path in job.trace_files() for frame in Facts(path).chunk.frames]
    assert len(frames) > 100


@pytest.mark.stress
@pytest.mark.parametrize("allocator", ["", "debug", "malloc_debug"])
def test_many_shutdowns_with_daemon_threads(job, allocator):
    for _ in range(10):
        options = dict(status=7, TFMEMTRACE_SAMPLE="exact", PYTHONMALLOC=allocator)
        job.run(PYTHON, SCRIPTS / "hostile.py", "daemon_threads", 0, **options)


@pytest.mark.parametrize(
    "version, problem",
    [
        ("3.99.0", "is not a version that this build knows"),
        ("2.7.18", "is not a version that this build knows"),
        ("3.13.0b1", "is not a version that this build knows"),
        ("3.12.1", "does not export its symbols"),
    ],
)
def test_unreadable_interpreter_gets_a_note(job, version, problem):
    job.run(PROGRAMS / "unknown_python", VERSION=f"{version} (main)", TFMEMTRACE_SAMPLE="exact")
    facts = only_trace(job)
    assert facts.notes("UNAVAILABLE")["python.stacks"] == f"Python {version} {problem}"
    assert 1000 in [size for site, size in facts.live() if site.addresses]


@pytest.mark.parametrize("name, noted", [("python3.11", True), ("other", False)])
def test_program_without_symbols_gets_a_note_only_if_named_python(job, name, noted):
    program = shutil.copy(PROGRAMS / "print_layout", job.folder / name)
    job.run(program, 11, TFMEMTRACE_SAMPLE="exact")
    facts = only_trace(job)
    assert ("python.stacks" in facts.notes("UNAVAILABLE")) == noted
    assert "python.stacks" not in facts.notes("AVAILABLE")


def test_a_frameworks_import_is_one_line_and_the_users_own_is_whole(job):
    source = "def load():\n    return bytearray(2**22)\nkept = load()\n"
    for package in ["site-packages/keras", "site-packages/mine", "project/torch"]:
        (job.folder / package).mkdir(parents=True)
        (job.folder / package / "__init__.py").write_text(source)
    path = f"{job.folder}/site-packages:{job.folder}/project"
    job.run(PYTHON, "-c", "import keras, mine, torch, os; os._exit(0)", PYTHONPATH=path)
    [facts] = map(Facts, job.trace_files())
    found = {}
    for site, size in facts.live():
        if size >= 2**22:
            frame = facts.stack(site.python)[0]
            found[Path(frame.file).parent.name] = (frame.line, min(len(site.addresses), 2))
    assert found == {"keras": (3, 1), "mine": (2, 2), "torch": (2, 2)}
