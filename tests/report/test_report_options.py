"""What a report shows, and how it behaves on a terminal."""

import contextlib
import os
import pty
import re
import subprocess
import termios

import pytest
from handwritten import (
    LEAK_LINE,
    LEVEL_LINE,
    definitions,
    growing_lines,
    leaky,
    levels,
    named_everywhere,
    report,
    run_of,
    steady,
    tick,
)
from harness import COMMAND, ENV, MIB, growing, refusal, tfmemtrace

COLOUR = re.compile(r"\x1b\[\d+m")
ESCAPES = b"\x1b]0;title\x07\x1b[2J\r\x08\x9b\xc2\x9b\xe2\x80\xae\xff\n\x7f"


def on_terminal(*arguments, columns=100, **env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, columns))
    env = {**ENV, "TERM": "xterm", "NO_COLOR": "", **env}
    shown = b""
    with subprocess.Popen([COMMAND, *arguments], stdout=theirs, env=env) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
            while part := screen.read(65536):
                shown += part
    assert process.returncode == 0
    return shown.decode().replace("\r\n", "\n")


def test_a_leak_gets_its_size_rate_line_and_time_to_the_limit(trace):
    result = report(trace(leaky()))
    (finding,) = growing(result)
    assert finding["location"] == {"file": "/job/train.py", "line": LEAK_LINE, "function": "train"}
    assert (finding["memory"], finding["subsystem"]) == ("host", "python")
    assert finding["bytes"] == 100 * MIB
    assert finding["bytes_per_second"] == pytest.approx(10 * MIB)
    assert result["seconds_to_limit"] == pytest.approx((1024 - 150) / 10)
    assert (result["verdict"], result["complete"], result["warnings"]) == ("growing", True, [])


@pytest.mark.parametrize("form", ["text", "json"])
def test_no_name_reaches_a_terminal_as_a_control(trace, form):
    names = [f"{ESCAPES.decode(errors='surrogateescape')}{n}.tfmt" for n in (1, 2)]
    paths = [trace(named_everywhere(ESCAPES), name) for name in names]
    for chosen in (paths[:1], paths):
        command = [COMMAND, "report", *chosen, "--stacks", "--peak", "--format", form]
        done = subprocess.run(command, capture_output=True, check=True, env=ENV)
        shown = (done.stdout + done.stderr).decode()
        assert "]0;title" in shown and shown.replace("\n", "").isprintable()
    assert tfmemtrace("pack", *paths).stderr.replace("\n", "").isprintable()


@pytest.mark.parametrize("columns", [40, 60, 80, 120])
def test_text_fits_the_terminal(trace, columns):
    path = trace(named_everywhere(b"a name of many words, " * 8))
    shown = COLOUR.sub("", on_terminal("report", path, "--stacks", "--peak", columns=columns))
    assert columns - 10 < max(map(len, shown.splitlines())) <= columns


def test_colour_is_only_for_a_terminal_that_wants_it(trace, tmp_path):
    path = trace(leaky())
    plain = tfmemtrace("report", path, COLUMNS=100).stdout
    coloured = on_terminal("report", path)
    assert coloured != plain == COLOUR.sub("", coloured)
    assert on_terminal("report", path, NO_COLOR="1") == plain
    assert on_terminal("report", path, TERM="dumb") == plain
    assert on_terminal("report", path, "-o", tmp_path / "report.txt") == ""
    assert (tmp_path / "report.txt").read_text() == plain


@pytest.mark.parametrize(
    "options, lines, peak",
    [
        (["--to", "4s"], [LEVEL_LINE], 40),
        (["--from", "0:06"], [LEAK_LINE], 80),
        (["--from", "4", "--to", "6000ms"], [], 40),
    ],
)
def test_a_time_range_is_judged_by_itself(trace, options, lines, peak):
    chunks = run_of(lambda n: {1: max(n - 60, 0) * MIB, 2: min(n, 40) * MIB})
    result = report(trace(chunks), *options)
    assert (growing_lines(result), result["peaks"][0]["bytes"]) == (lines, peak * MIB)
    assert result["complete"]


def test_a_time_range_that_misses_the_run_gives_no_verdict(trace):
    assert report(trace(leaky()), "--from", "1h")["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    "options",
    [["--from", "soon"], ["--from", "5", "--to", "5"], ["--top", "-1"], ["--format", "pdf"]],
)
def test_a_bad_option_gets_one_line(trace, options):
    refusal(tfmemtrace("report", trace(leaky()), *options, status=None))


def test_top_shows_the_largest(trace):
    first = definitions()
    for id in range(10, 18):
        first.frames.add(id=id, line=100 + id, file=first.frames[0].file)
        first.sites.add(id=id, python=id)
    path = trace(run_of(lambda n: {id: n * id * MIB // 16 for id in range(10, 18)}, first))
    for options, count in [([], 5), (["--top", 2], 2), (["--top", 0], 8)]:
        shown = tfmemtrace("report", path, *options).stdout
        assert re.findall(r"^ {3}train.py:(\d+)", shown, re.M) == [
            str(117 - n) for n in range(count)
        ]
        assert (f"{8 - count} smaller" in shown) == (count < 8)
    assert growing_lines(report(path, "--top", 2)) == [117, 116]
    assert len(growing(report(path))) == 8


def test_stacks_are_shown_on_request(trace):
    path = trace(leaky())
    outermost = "<module> (/job/train.py:99)"
    assert outermost not in tfmemtrace("report", path).stdout
    assert outermost in tfmemtrace("report", path, "--stacks").stdout
    (finding,) = growing(report(path, "--stacks"))
    assert [frame["line"] for frame in finding["stacks"]["python"]] == [LEAK_LINE, 99]


def test_a_peak_between_ticks_has_what_was_held_at_that_moment(trace):
    # Site 1 goes up to 300 MiB and down again. Only then is site 2 freed.
    spike = dict(time=5050, levels=levels({1: 300 * MIB}))
    chunks = steady()
    chunks[52] = tick(51, {2: 0}, peaks=[spike])
    path = trace(chunks)
    (peak,) = report(path)["peaks"]
    holders = [(holder["location"]["line"], holder["bytes"] / MIB) for holder in peak["holders"]]
    assert holders == [(LEAK_LINE, 300), (LEVEL_LINE, 50)]
    assert (peak["bytes"], peak["seconds"]) == (350 * MIB, 5.05)
    assert "350 MiB in host at 0:05" in tfmemtrace("report", path, "--peak").stdout
    assert "in host at" not in tfmemtrace("report", path).stdout


def test_output_never_replaces_a_trace(trace, tmp_path):
    path = trace(leaky())
    before = path.read_bytes()
    (tmp_path / "link.txt").symlink_to(path)
    for output in (path, tmp_path / "link.txt", tmp_path / "missing/report.txt", tmp_path):
        assert str(output) in refusal(tfmemtrace("report", path, "-o", output, status=None))
    assert path.read_bytes() == before
    assert tfmemtrace("report", path, "-o", "-").stdout.startswith("GROWING")
