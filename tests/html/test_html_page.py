"""The page of a real TensorFlow job, used in Chromium as a reader would use it."""

import re

import pytest
from harness import FIXED_INTERVAL, Job, lines_marked, tfmemtrace, words
from playwright.sync_api import expect
from report_pages import HOSTILE_NAME, SCRIPTS, parse_bytes, write_page

LEAK = f"{HOSTILE_NAME}:{lines_marked(SCRIPTS / 'training.py')[0]}"


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("training"))
    script = job.script((SCRIPTS / "training.py").read_text(), HOSTILE_NAME)
    job.python(script, CUDA_VISIBLE_DEVICES=-1, **FIXED_INTERVAL)
    return job


@pytest.fixture(scope="module")
def page_file(training):
    return write_page(training)


@pytest.fixture(scope="module")
def report(training):
    return training.report()


@pytest.fixture
def page(tab, page_file):
    return tab.open(page_file)


def test_says_what_the_other_formats_say(page, training, report):
    text = tfmemtrace("report", training.traces).stdout
    expect(page.locator("h1")).to_have_text("Growing")
    assert page.locator(".headline").text_content() == report["summary"]
    card = page.locator(".finding.growing").first
    expect(card.locator("h3")).to_contain_text(report["findings"][0]["title"])
    for figure in card.locator(".size, .rate").all_text_contents():
        assert figure in text
    # The page writes these figures itself.
    rss = page.locator("#totals .card", has_text="RSS at the end")
    parts = [words(row) for row in rss.locator("tr").all_inner_texts()]
    assert f"{rss.locator('.size').inner_text()} = {' + '.join(parts)}" in words(text)


def test_names_stay_text(page):
    expect(page.locator(".finding.growing .source b").first).to_have_text(LEAK)
    expect(page.locator(".finding.growing pre").first).to_contain_text("<script>alert(2)</script>")
    expect(page.locator("#timeline .legend")).to_contain_text(LEAK)
    page.locator(".plot").press("End")
    expect(page.locator(".tip")).to_contain_text(r"after <b>epoch</b> \xff2")
    expect(page.locator(".stage.growing .where")).to_have_text(LEAK)
    expect(page.locator(".flames")).to_contain_text(LEAK)
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2


def test_policy_forbids_requests_and_markup(page, tab):
    assert page.evaluate("fetch('data:,').then(() => 'sent', () => 'refused')") == "refused"
    # A message that came late would count against the next test.
    with page.expect_console_message(lambda message: "TrustedHTML" in message.text):
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<p>'")
    assert any("default-src 'none'" in complaint for complaint in tab.complaints)
    tab.complaints.clear()


def drag(page, start, end):
    plot = page.locator(".plot")
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(start, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(end, box["y"] + 100, steps=3)
    page.mouse.up()


def test_dragging_shows_what_grew_and_zooms(page):
    first, _, last = (mark.bounding_box()["x"] for mark in page.locator("line.mark").all())
    drag(page, last, first)
    row = page.locator(".changes tbody tr").first
    expect(row).to_contain_text(f"tf.data Cache, {LEAK}")
    cached_between_marks = 200 * 8 * 64 * 64 * 3 * 4
    change = row.locator(".change").inner_text()
    assert parse_bytes(change) == pytest.approx(cached_between_marks, rel=0.3)

    whole_run = page.locator(".plot .layer").last.get_attribute("points")
    page.get_by_role("button", name="Zoom in").click()
    assert len(page.locator(".plot .layer").last.get_attribute("points")) < len(whole_run)
    expect(row.locator(".change")).to_have_text(change)
    page.get_by_role("button", name="Reset").click()
    expect(page.locator(".plot .layer").last).to_have_attribute("points", whole_run)

    page.get_by_role("button", name="By subsystem").click()
    expect(page.locator("#timeline .legend li", has_text=re.compile("^tf.data$"))).to_be_visible()


def test_a_finding_and_the_keyboard_select_a_range(page):
    page.get_by_role("button", name="Show on the timeline").first.press("Enter")
    expect(page.locator(".selection")).to_have_count(1)
    expect(page.locator(".changes tbody tr").first).to_contain_text(LEAK)
    page.keyboard.press("Escape")
    expect(page.locator(".selection")).to_have_count(0)
    for key in ["Home", "Shift+ArrowRight", "Shift+ArrowRight"]:
        page.keyboard.press(key)
    expect(page.locator(".selection")).to_have_count(1)
    expect(page.locator(".tip")).to_contain_text("RSS")
    expect(page.locator(".changes")).not_to_contain_text(LEAK)


def test_pipeline_shows_which_stage_holds_the_bytes(page, report):
    names = page.locator(".pipeline").first.locator("b").all_text_contents()
    assert [name.removeprefix("Parallel") for name in names[:5]] == (
        "Range Map Repeat Cache Batch".split()
    )
    held = parse_bytes(page.locator(".stage.growing .bytes").inner_text())
    assert held == pytest.approx(report["findings"][0]["bytes"], rel=0.1)


def test_flame_graph_zooms_folds_and_searches(page, report):
    flames, summary = page.locator(".flames"), page.locator("#flame .summary")
    page.get_by_role("button", name="At the end").click()
    live = sum(total["bytes"] for total in report["subsystems"])
    assert parse_bytes(summary.locator("b").inner_text()) == pytest.approx(live, rel=0.005)

    cache = flames.get_by_role("button", name=f"{LEAK} tf.data Cache").first
    full = flames.get_by_role("button", name="all,").first.bounding_box()["width"]
    assert cache.bounding_box()["width"] < 0.9 * full
    cache.click()
    assert cache.bounding_box()["width"] == full
    for key in ["Escape", "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    expect(flames.locator(".above")).to_have_count(1)
    page.keyboard.press("Escape")

    # A search also finds the frames within a folded box.
    inner = flames.get_by_role("button", name="_next_internal")
    expect(inner).to_have_count(0)
    page.get_by_role("searchbox").fill("_NEXT_internal")
    expect(flames.locator(".found").first).to_contain_text("__next__ …")
    matches = parse_bytes(summary.inner_text().split("Matches: ")[1])
    assert matches == pytest.approx(report["findings"][0]["bytes"], rel=0.1)
    page.get_by_label("Fold framework frames").uncheck()
    expect(inner.first).to_be_visible()
    expect(flames.locator(".library").first).to_be_visible()


def test_follows_the_theme_and_fits_a_phone(page):
    body = page.locator("body")
    light = body.evaluate("body => getComputedStyle(body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(body).not_to_have_css("background-color", light)
    page.get_by_role("button", name="Light theme").click()
    expect(body).to_have_css("background-color", light)
    page.set_viewport_size({"width": 380, "height": 700})
    expect(page.locator("html")).to_have_js_property("scrollWidth", 380)  # Once it has redrawn.


def test_source_can_be_left_out(training, page_file):
    assert "images.cache()" in page_file.read_text()
    assert "images" not in write_page(training, "--no-source", name="bare.html").read_text()


def test_text_report_draws_the_leak(training):
    lines = tfmemtrace("report", training.traces, COLUMNS=120).stdout.splitlines()
    start = next(n for n, line in enumerate(lines) if line.startswith("Timeline"))
    rows = lines[start : lines.index("", start)]
    assert "  RSS, up to" in rows[0] and rows[-1].split()[0] == "0:00"
    assert all(len(row) <= 120 for row in rows)
    leak = next(row for row in rows if "  1. <img" in row)
    rise = leak[: leak.index("▇") + 1].strip()
    assert list(rise) == sorted(rise) and len(set(rise)) >= 2
