"""Files that are missing, foreign, cut or damaged, and which traces of a folder are read."""

import itertools
import os
import struct

import pytest
from facts import Chunk
from handwritten import (
    CHUNK_MAGIC,
    HEADER,
    LEAK_LINE,
    MAGIC,
    definitions,
    framed,
    growing_lines,
    leaky,
    report,
    steady,
)
from harness import MIB, refusal, tfmemtrace

UNREADABLE = {
    "missing": (lambda path: None, "No such file"),
    "empty": (lambda path: path.write_bytes(b""), "it is empty"),
    "foreign": (lambda path: path.write_text("loss: 0.2\n" * 9), "not a tfmemtrace trace"),
    "pipe": (os.mkfifo, "not a file"),
    "loop of links": (lambda path: path.symlink_to(path), "symbolic links"),
    "empty folder": (os.mkdir, "no traces in"),
    "newer": (lambda path: path.write_bytes(MAGIC + struct.pack("<I", 2)), "version is 2"),
}


def test_a_folder_with_no_traces_says_how_to_get_some(tmp_path):
    assert "'tfmemtrace run' or LD_PRELOAD" in refusal(tfmemtrace("report", tmp_path, status=None))


@pytest.mark.parametrize("command", ["report", "pack"])
@pytest.mark.parametrize("kind", UNREADABLE)
def test_unreadable_input_gets_one_line(tmp_path, command, kind):
    make, reason = UNREADABLE[kind]
    path = tmp_path / "input.tfmt"
    make(path)
    line = refusal(tfmemtrace(command, path, status=None, timeout=60))
    assert str(path) in line and reason in line


def test_fields_of_a_later_release_are_ignored(trace):
    chunks = leaky()
    chunks[0].notes.add(kind=77, name=b"news")
    chunks[5].ticks[0].counts.add(kind=77, change=1)
    unknown_field = b"\xa2\x06\x03new"
    result = report(trace([chunk.SerializeToString() + unknown_field for chunk in chunks]))
    assert (growing_lines(result), result["warnings"]) == ([LEAK_LINE], [])


def test_a_pulse_counts_only_if_nothing_follows_it(trace):
    def pulse(after):
        return Chunk(pulse=dict(time=after.ticks[0].time + 50, system=dict(rss=900 << 10)))

    first, *ticks = leaky(exits=False)
    pulsed = [first, *itertools.chain.from_iterable((tick, pulse(tick)) for tick in ticks)]
    plain = report(trace([first, *ticks]))
    assert report(trace(pulsed[:-1])) == plain
    ended = report(trace(pulsed))
    assert (ended["processes"][0]["seconds"], growing_lines(ended)) == (10.05, [LEAK_LINE])
    assert ended["footprint"]["peak_bytes"] == 900 * MIB > plain["footprint"]["peak_bytes"]
    assert report(trace([*pulsed, Chunk(end={})]))["complete"]


def test_a_trace_cut_at_any_byte_gives_a_report_of_its_whole_chunks(tmp_path):
    expected = {}
    for size in itertools.count(1):
        chunks = leaky(definitions(pid=size))  # Or they would count as copies of one trace.
        parts = [HEADER, *(framed(chunk) for chunk in [*chunks[:4], chunks[-1]])]
        if size >= len(b"".join(parts)):
            break
        (tmp_path / str(size)).write_bytes(b"".join(parts)[:size])
        ticks = sum(size >= len(b"".join(parts[:count])) for count in (4, 5))
        expected[str(size)] = ("died", ticks / 10)
    processes = report(*expected, cwd=tmp_path)["processes"]
    assert {one["trace"]: (one["ending"], one["seconds"]) for one in processes} == expected


def test_a_chunk_is_read_even_if_its_first_byte_completes_one_that_was_cut(tmp_path):
    marks = (Chunk(notes=[dict(kind="MARK", name=b"%d" % number)]) for number in itertools.count())
    cut = next(frame for frame in map(framed, marks) if frame.endswith(CHUNK_MAGIC[:1]))[:-1]
    *before, end = map(framed, steady())
    (tmp_path / "a.tfmt").write_bytes(b"".join([HEADER, *before, cut, end]))
    assert report(tmp_path / "a.tfmt")["complete"]


def test_a_leak_is_found_in_what_is_left_of_a_cut_trace(trace):
    path = trace(leaky())
    os.truncate(path, path.stat().st_size * 2 // 3)
    result = report(path)
    assert (growing_lines(result), result["complete"]) == ([LEAK_LINE], False)


def test_damage_to_any_byte_of_a_chunk_is_told_or_changes_nothing(tmp_path):
    chunks = leaky()
    after = framed(chunks[2]) + framed(chunks[-1])
    chunks[1].ticks[0].system.rss = 99 << 10
    victim = framed(chunks[1])
    for at in range(len(victim)):
        before = HEADER + framed(definitions(pid=at + 1))
        damaged = victim[:at] + bytes([victim[at] ^ 0x55]) + victim[at + 1 :]
        (tmp_path / str(at)).write_bytes(before + damaged + after)
    result = report(*range(len(victim)), cwd=tmp_path)
    told = {warning.split(": ")[0] for warning in result["warnings"] if "damaged" in warning}
    assert len(result["processes"]) == len(victim) and not result["complete"]
    for process in result["processes"]:
        assert (process["label"] in told) != (process["peak_rss_bytes"] == 99 * MIB)


def with_damage(path, chunks, damaged):
    parts = [framed(chunk) for chunk in chunks]
    for number in damaged:
        parts[number] = bytes(len(parts[number]))
    path.write_bytes(HEADER + b"".join(parts))
    return path


@pytest.mark.parametrize(
    "chunks, damaged, verdict, lines",
    [
        (leaky, [40, 41, 70], "growing", [LEAK_LINE]),
        (leaky, [0], "growing", [None]),
        (steady, [40], "steady", []),
        (steady, range(30, 80), "inconclusive", []),
    ],
)
def test_damage_gives_a_warning_and_the_rest_is_read(tmp_path, chunks, damaged, verdict, lines):
    result = report(with_damage(tmp_path / "a.tfmt", chunks(), damaged))
    assert (result["verdict"], growing_lines(result), result["complete"]) == (verdict, lines, False)
    (warning,) = result["warnings"]
    assert "damaged" in warning


def test_damage_is_told_even_if_only_a_pulse_follows_it(tmp_path):
    chunks = [*steady(exits=False), Chunk(pulse=dict(time=10_200))]
    result = report(with_damage(tmp_path / "a.tfmt", chunks, range(50, 102)))
    assert result["verdict"] == "inconclusive"
    assert not growing_lines(result) and not result["complete"]
    (warning,) = [warning for warning in result["warnings"] if "process died" not in warning]
    assert "damaged" in warning


@pytest.mark.parametrize("lost, verdict", [(MIB, "steady"), (40 * MIB, "inconclusive")])
def test_lost_events_are_shown_and_weaken_the_verdict(trace, lost, verdict):
    chunks = steady()
    tick = chunks[50].ticks[0]
    tick.lost_allocations, tick.lost_bytes, tick.lost_other = 123, lost, 45
    shown = tfmemtrace("report", trace(chunks)).stdout
    assert shown.startswith(verdict.upper())
    assert "123 recorded allocations" in shown and "45 other events" in shown


@pytest.mark.parametrize("step, usage, blames_memory", [(MIB, 15, False), (9 * MIB, 93, True)])
def test_a_death_is_told_with_how_near_the_limit_it_came(trace, step, usage, blames_memory):
    result = report(trace(leaky(step=step, exits=False)))
    (warning,) = result["warnings"]
    assert "died" in warning and f"1.0 GiB memory limit in use ({usage}%)" in warning
    assert ("killed for memory" in warning) == blames_memory
    assert (growing_lines(result), result["complete"]) == ([LEAK_LINE], False)


def test_a_size_cap_is_no_death(trace):
    result = report(trace([*steady(exits=False), Chunk(end={"reason": "SIZE_CAP"})]))
    (warning,) = result["warnings"]
    assert "size cap" in warning and not result["complete"]


def test_a_folder_stands_for_all_traces_of_its_latest_run(tmp_path, trace):
    folder = tmp_path / "tfmemtrace-traces"
    for pid in (1, 2):
        trace(steady(definitions(run="a", start=2000, pid=pid)), folder / f"a.{pid}.tfmt")
    older = trace(leaky(definitions(run="b", start=1000)), folder / "b.7.tfmt")
    (folder / "notes.txt").write_text("not a trace")
    (folder / "c.1.tfmt").write_text("nor this")
    for arguments, options in [([folder], {}), ([], {"cwd": tmp_path})]:
        assert [one["pid"] for one in report(*arguments, **options)["processes"]] == [1, 2]
    assert report(TFMEMTRACE_DIR=folder)["run"] == "a"
    assert len(report(older, older)["processes"]) == 1
    warning, choice = tfmemtrace("report", folder).stderr.splitlines()
    assert "c.1.tfmt" in warning and "run a, the latest of 2" in choice


def test_an_older_run_does_not_pass_for_one_whose_first_chunk_is_lost(tmp_path, trace):
    trace(steady(definitions(run="old")), "old.7.tfmt")
    with_damage(tmp_path / "new.7.tfmt", leaky(), [0])
    done = tfmemtrace("report", tmp_path)
    assert done.stdout.startswith("GROWING") and "run new, the latest of 2" in done.stderr


@pytest.mark.parametrize("name", ["with space", "it's $HOME {}", "caf\udce9", "new\nline", "-x"])
def test_odd_paths_work(tmp_path, trace, name):
    trace(leaky(), f"{name}/{name}.tfmt")
    tfmemtrace("pack", "--", name, cwd=tmp_path)
    assert growing_lines(report("--", name, cwd=tmp_path)) == [LEAK_LINE]
    tfmemtrace("report", "-o", f"./{name}.txt", "--", f"{name}/{name}.tfmt", cwd=tmp_path)
    assert (tmp_path / f"{name}.txt").read_text().startswith("GROWING")
    refusal(tfmemtrace("report", "--", name + "!", cwd=tmp_path, status=None))
