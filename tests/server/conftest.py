import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support.browser import MISSING, launch
from support.serving import BOOK, PATIENCE, clip, serving

from lipread.phrases.book import PhraseBook
from lipread.phrases.enrolment import read_take

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), "--workers", 2, "--streams", 8) as running:
        yield running


@pytest.fixture(scope="session")
def book_file(tmp_path_factory):
    """One take of each phrase of BOOK, by the drawn face."""
    folder, book = tmp_path_factory.mktemp("book"), PhraseBook()
    for phrase, sentence in BOOK.items():
        clip(sentence).write(folder / "take.mp4", sound=False)
        book.add(phrase, read_take(folder / "take.mp4", book))
    book.write(folder / "drawn.phrases")
    return folder / "drawn.phrases"


@pytest.fixture
def enrolled(server, book_file):
    """The shared server, with a fresh copy of that book."""
    shutil.copy(book_file, server.book)
    yield server
    server.book.unlink(missing_ok=True)


# Playwright keeps an event loop running, which other modules' tests must not find.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        if (chromium := launch(playwright, ["--use-fake-device-for-media-stream"])) is None:
            (pytest.fail if os.environ.get("LIPREAD_REQUIRE_BROWSER") else pytest.skip)(MISSING)
        yield chromium


@pytest.fixture
def page(browser):
    """A page that may ask nothing of other sites, throw nothing, and run no injected script."""
    faults = []
    with browser.new_context(viewport={"width": 1000, "height": 700}, permissions=["camera"]) as context:
        context.set_default_timeout(PATIENCE * 1000)
        context.add_init_script(path=Path(__file__).with_name("stand_ins.js"))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on(
            "console", lambda line: "Content Security Policy" in line.text and faults.append(line.text)
        )
        context.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        page = context.new_page()
        yield page
        assert page.locator("img:not([src='icon.svg'])").count() == 0
    assert faults == []
