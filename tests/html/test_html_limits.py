"""The page of traces that are huge, tiny or out of memory, and where it is written."""

import os
import pty
import subprocess

import pytest
from harness import COMMAND, ENV, ON_DOUBLES, Job, needs_doubles, tfmemtrace
from playwright.sync_api import expect
from report_pages import SCRIPTS, data_of, write_page


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("tiny"))
    job.run("sort", "/dev/null", TFMEMTRACE_SAMPLE="exact")
    return job


def test_a_huge_run_is_folded_and_loses_no_byte(job, tab):
    job.python("-S", SCRIPTS / "sprawl.py", TFMEMTRACE_SAMPLE="exact")
    path = write_page(job)
    assert 1_000_000 < path.stat().st_size < 5_000_000
    page = tab.open(path)
    data, report = data_of(page), job.report()
    assert len(data["processes"]) < data["processCount"] == len(report["processes"])

    parent = data["processes"][0]
    [chart] = parent["timeline"]["charts"]
    assert chart["owners"][-1]["folded"]
    end = parent["timeline"]["end"] + 1
    by_owner, by_subsystem = (
        sum(sum(part["series"][:end]) for part in chart[by]) for by in ["owners", "subsystems"]
    )
    roots = {graph["view"]: graph["boxes"][0][2] for graph in parent["flames"]}
    assert by_owner == by_subsystem == roots["end"] > 1000 * 4096

    other = data["processes"][1]["label"]
    page.get_by_label("Process", exact=True).select_option(label=other)
    expect(page.locator("#timeline h2")).to_contain_text(other)
    expect(page.locator("#flame h2")).to_contain_text(other)


@pytest.mark.parametrize("arguments", [[], ["--from", "1h"]])
def test_a_run_with_next_to_nothing_in_it(tiny, tab, arguments):
    page = tab.open(write_page(tiny, *arguments))
    expect(page.locator("h1")).to_have_text("Inconclusive")
    expect(page.locator("#pipelines")).to_be_hidden()
    page.locator(".plot").click()
    page.keyboard.press("Shift+End")
    assert "NaN" not in page.locator("main").inner_html()


@needs_doubles
def test_a_failed_allocation_comes_first(job, tab):
    job.python("-S", SCRIPTS / "fill_device.py", **ON_DOUBLES)
    page = tab.open(write_page(job))
    [failure] = job.report()["out_of_memory"]
    expect(page.locator("h1")).to_contain_text("Out of memory")
    card = page.locator(".card").first
    expect(card.locator("h3")).to_contain_text("cuda:0 could not allocate 500 MiB at fill_device")
    expect(card.locator("tr")).to_contain_text("700 MiB")
    for text in [failure["explanation"], *failure["advice"], "return cuda_malloc("]:
        expect(card).to_contain_text(text)
    expect(page.locator("#timeline [aria-pressed=true]").first).to_have_text("cuda:0")
    expect(page.locator("text.event")).to_have_text("out of memory")
    expect(page.locator(".line.limit")).to_have_count(1)
    expect(page.locator("#totals .asides")).to_contain_text("peak 700 MiB")


def test_a_pipe_gets_the_page_and_a_terminal_a_file(tiny):
    piped = tfmemtrace("report", tiny.traces, "--format", "html").stdout
    assert piped.startswith("<!doctype html>")
    reader, terminal = pty.openpty()
    command = [COMMAND, "report", tiny.traces, "--format", "html"]
    done = subprocess.run(
        command,
        cwd=tiny.folder,
        env=ENV,
        stdout=terminal,
        stderr=subprocess.PIPE,
        text=True,
        timeout=60,
    )
    os.close(reader)
    os.close(terminal)
    assert done.returncode == 0 and "tfmemtrace-report.html" in done.stderr
    assert (tiny.folder / "tfmemtrace-report.html").read_text() == piped
