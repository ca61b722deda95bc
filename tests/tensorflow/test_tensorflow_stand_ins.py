"""The hooks beside libraries that have TensorFlow's symbols and are something else."""

import pytest
from facts import Facts
from harness import MIB, PROGRAMS

FIRST, SECOND, OTHER = (
    PROGRAMS / f"lib{name}.so"
    for name in ("tensorflow_framework_first", "tensorflow_framework_second", "other_framework")
)
RESULTS = {FIRST: 5, SECOND: 50, OTHER: 500}

EXERCISE = """
    import ctypes, os, sys
    libc = ctypes.CDLL(None)
    libc.dlopen.restype = ctypes.c_void_p
    libraries = []
    for path in sys.argv[2:]:
        handle = libc.dlopen(path.encode(), getattr(os, sys.argv[1]))
        assert libc.dlerror() == 0
        libraries.append(ctypes.CDLL(path, handle=handle))
        print(libraries[-1].Exercise())
    print(*[library.Exercise() for library in libraries])
    assert not hasattr(libc, "TFE_Execute")
    libraries[0].AllocateAfterException()
    os._exit(0)
"""


def exercise(job, binding, libraries, **env):
    script = job.script(EXERCISE)
    done = job.python("-u", "-S", script, binding, *libraries, TFMEMTRACE_SAMPLE="exact", **env)
    assert [int(word) for word in done.stdout.split()] == [RESULTS[each] for each in libraries] * 2
    return Facts(job.trace_files()[0])


@pytest.mark.parametrize("binding", ["RTLD_NOW", "RTLD_LAZY"])
@pytest.mark.parametrize("libraries", [(FIRST, SECOND, OTHER), (OTHER, SECOND, FIRST)])
def test_each_copy_reaches_its_own_definitions(job, binding, libraries):
    facts = exercise(job, binding, libraries)
    assert facts.notes("AVAILABLE")["tensorflow"] == "9.0.0"
    for name in ("ops", "stages", "stage_lines", "holders", "sessions"):
        assert f"tensorflow.{name}" in facts.notes("UNAVAILABLE")
    assert "unknown layout" in facts.notes("UNAVAILABLE")["tensorflow.ops"]
    assert not facts.stages and not facts.ops


def test_other_software_is_not_hooked(job):
    facts = exercise(job, "RTLD_NOW", [OTHER])
    notes = facts.notes("AVAILABLE") | facts.notes("UNAVAILABLE")
    assert not [name for name in notes if name.startswith("tensorflow")]


def test_an_exception_ends_the_launch(job):
    site, size = exercise(job, "RTLD_NOW", [FIRST]).live()[0]
    assert size == 8 * MIB
    assert site.python and not site.launch


def test_off_switch(job):
    facts = exercise(job, "RTLD_NOW", [FIRST], TFMEMTRACE_TENSORFLOW=0)
    assert not [name for name in facts.notes("AVAILABLE") if name.startswith("tensorflow")]
    unavailable = facts.notes("UNAVAILABLE")
    assert [name for name in unavailable if name.startswith("tensorflow")] == ["tensorflow"]
    assert "TFMEMTRACE_TENSORFLOW=0" in unavailable["tensorflow"]
