import shutil

import pytest
from playwright.sync_api import sync_playwright
from report_pages import Tab


@pytest.fixture(scope="session")
def shared_tab():
    chromium = shutil.which("chromium")
    assert chromium, "install the chromium package, as scripts/packages.txt lists it"
    with sync_playwright() as playwright:
        yield Tab(playwright.chromium.launch(executable_path=chromium).new_page())


@pytest.fixture
def tab(shared_tab):
    """Fails the test if a page logs, asks or requests anything."""
    shared_tab.complaints.clear()
    yield shared_tab
    assert shared_tab.complaints == []
