"""What the tests of the HTML report share."""

import json
from pathlib import Path

from harness import tfmemtrace
from playwright.sync_api import expect

PATIENCE_MS = 120_000  # For loaded machines.
expect.set_options(timeout=PATIENCE_MS)

SCRIPTS = Path(__file__).parent / "programs"
HOSTILE_NAME = "<img src=x onerror=alert(1)>.py"


class Tab:
    """A browser's tab, and all that a page in it should never do."""

    def __init__(self, page):
        page.set_default_timeout(PATIENCE_MS)
        self.page = page
        self.url = None
        self.complaints = []
        complain = self.complaints.append
        page.on("console", lambda message: complain(message.text))
        page.on("pageerror", lambda error: complain(error.stack))
        page.on("dialog", lambda dialog: (complain(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == self.url or complain(request.url))

    def open(self, path):
        self.url = path.as_uri()
        self.page.set_viewport_size({"width": 1200, "height": 900})
        self.page.emulate_media(color_scheme="light")
        self.page.goto(self.url)
        return self.page


def write_page(job, *arguments, name="report.html"):
    path = job.folder / name
    tfmemtrace("report", job.traces, "--format", "html", "-o", path, *arguments)
    return path


def data_of(page):
    return json.loads(page.locator("#data").text_content())


def parse_bytes(text):
    """Of a figure that starts as "+1.5 MiB" does."""
    number, unit = text.replace("−", "-").split()[:2]
    return float(number) * 1024 ** ["B", "KiB", "MiB", "GiB"].index(unit.rstrip(","))
