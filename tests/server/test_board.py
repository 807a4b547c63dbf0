"""The phrase board, in a real browser."""

import os
import shutil
import signal

import httpx
import pytest
from playwright.sync_api import expect
from support.serving import BOOK, MARKUP, film, http, mouthing, resting, serving, twitch, wait_until

from lipread.phrases.book import PhraseBook

NEW = "good morning"


def open_board(page, server):
    page.add_init_script("useScriptedCamera()")
    page.goto(f"{server.url}/#phrases")
    expect(page.locator("#phrase-status")).not_to_be_empty()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def record(page, phrase):
    page.get_by_label("A new phrase").fill(phrase)
    page.keyboard.press("Enter")
    expect(page.locator("#phrase-status")).to_contain_text("Get ready")


def mouth(page, sentence):
    film(page, resting(0.5), mouthing(sentence), resting(2))


def stored(server):
    return PhraseBook.read(server.book).phrases


def focused(page):
    return page.locator(":focus")


def test_undo_undoes_a_removal_and_a_rename(page, enrolled):
    before = list(stored(enrolled).items())
    open_board(page, enrolled)
    press(page, "Edit 水をください")
    press(page, "Remove the phrase 水をください")
    expect(focused(page)).to_have_text("Undo")
    press(page, "Edit Thank you")
    page.get_by_label("New wording of Thank you").fill("Thanks")
    page.keyboard.press("Enter")
    expect(focused(page)).to_have_text("Thanks")
    assert list(stored(enrolled).items()) == [("Thanks", before[0][1]), before[2]]
    press(page, "Undo")
    expect(page.locator("#last-change")).to_have_text("Removed “水をください”.")
    press(page, "Undo")
    expect(page.locator("#book .say")).to_have_text(list(BOOK))
    assert list(stored(enrolled).items()) == before


def test_takes_are_watched_and_a_stale_tab_cannot_remove_the_wrong_one(page, enrolled):
    book = PhraseBook.read(enrolled.book)
    takes = [take for (take,) in book.phrases.values()]
    PhraseBook({"Yes": takes}, book.crop, book.frame_rate).write(enrolled.book)
    open_board(page, enrolled)
    press(page, "Edit Yes")

    def still():
        return page.locator(".watch canvas").first.evaluate("(canvas) => canvas.toDataURL()")

    wait_until(lambda: len(still()) > 2000)
    middle = still()
    press(page, "Watch take 1 of Yes")
    wait_until(lambda: still() != middle)
    http.delete(f"{enrolled.url}/v1/phrases", params={"phrase": "Yes", "take_id": takes[0].id})
    press(page, "Remove take 1 of Yes")
    expect(page.locator("#alert")).to_contain_text("already removed")
    expect(page.locator(".watch")).to_have_count(2)
    press(page, "Remove take 1 of Yes")
    expect(page.locator(".watch")).to_have_count(1)
    assert stored(enrolled) == {"Yes": takes[2:]}


def test_a_downloaded_book_loads_elsewhere_and_replaces_nothing(page, enrolled):
    before = PhraseBook.read(enrolled.book)
    open_board(page, enrolled)
    with page.expect_download() as download:
        press(page, "Download the book")
    PhraseBook({"Mine": before.phrases.pop(MARKUP)}, before.crop, before.frame_rate).write(enrolled.book)
    page.set_input_files("#book-file", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"no book"})
    expect(page.locator("#alert")).to_contain_text("a.txt: not a phrase book")
    page.set_input_files("#book-file", download.value.path())
    expect(page.locator("#book .say")).to_have_text(["Mine", *before.phrases])
    assert stored(enrolled).items() >= before.phrases.items()


def test_a_twitch_is_no_take_and_a_refusal_stays(page, enrolled):
    open_board(page, enrolled)
    record(page, "Hello")
    film(page, resting(0.6), twitch(), resting(2))
    expect(page.locator("#phrase-status")).to_contain_text("take it slowly. Mouth “Hello” now")
    film(page, mouthing(NEW), resting(0.2), [0 * frame for frame in resting(1)])
    expect(page.locator("#phrase-status")).to_contain_text("not kept. The face went out of view")
    film(page, resting(0.5), mouthing(), resting(1))
    expect(focused(page)).to_have_text("Record it again")
    page.keyboard.press("Escape")
    expect(page.get_by_label("A new phrase")).to_have_value("Hello")
    assert list(stored(enrolled)) == list(BOOK)


def test_a_slow_save_disturbs_neither_typing_nor_the_next_take(page, enrolled):
    held = []
    page.route("**/v1/phrases?phrase=*", lambda route: route.continue_() if held else held.append(route))
    open_board(page, enrolled)
    record(page, "Hello")
    mouth(page, NEW)
    expect(page.locator("#phrase-status")).to_contain_text("Saving")
    record(page, "Later")
    page.get_by_label("A new phrase").fill("half typed")
    film(page, resting(0.5), mouthing("see you later"))
    held[0].continue_()
    expect(page.locator("#book .say")).to_contain_text(["Hello"])
    film(page, resting(2))
    expect(page.locator("#phrase-status")).to_contain_text("Saved a take of “Later”")
    expect(focused(page)).to_have_value("half typed")
    assert list(stored(enrolled)) == [*BOOK, "Hello", "Later"]


def test_a_take_outlasts_a_hang_a_restart_and_a_reload(page, book_file, tmp_path):
    shutil.copy(book_file, tmp_path / "my.phrases")
    page.on("dialog", lambda dialog: dialog.accept())
    saving = "**/v1/phrases?phrase=*"
    page.route(saving, lambda route: None)
    with serving(tmp_path) as server:
        open_board(page, server)
        record(page, "Hello")
        mouth(page, NEW)
        film(page, resting(0.1))
        os.kill(server.pid, signal.SIGSTOP)
        try:
            film(page, resting(0.1), hangs=True)
            page.evaluate("expireTimers()")
            expect(page.locator("#phrases .hint")).to_contain_text("Reconnecting")
            expect(page.locator("#unsaved")).to_contain_text("“Hello” is not saved yet")
        finally:
            os.kill(server.pid, signal.SIGCONT)
    # Coming back to the tab asks for the list, which waits its turn behind a save that hangs.
    page.evaluate("dispatchEvent(new Event('focus'))")
    wait_until(lambda: page.evaluate("expireTimers(), document.querySelector('#book-status').textContent"))
    expect(page.locator("#book-status")).to_contain_text("could not be loaded")
    expect(page.locator("#book .say")).to_have_text(list(BOOK))
    with serving(tmp_path, "--port", httpx.URL(server.url).port) as server:
        mouth(page, BOOK["Thank you"])
        expect(page.locator("#candidates bdi").first).to_have_text("Thank you")
        assert "Hello" not in stored(server)
        page.unroute(saving)
        page.reload()
        expect(page.locator("#book .say")).to_have_text([*BOOK, "Hello"])
        assert len(stored(server)["Hello"]) == 1


def test_a_take_that_the_server_refuses_is_held(page, enrolled):
    open_board(page, enrolled)
    record(page, "Hello")
    refusal = {"error": {"message": "the book is full"}}
    page.route("**/v1/phrases?phrase=*", lambda route: route.fulfill(status=400, json=refusal), times=1)
    mouth(page, NEW)
    expect(page.locator("#unsaved")).to_contain_text("The book is full.")
    expect(page.locator("#phrase-status")).not_to_contain_text("Saved")
    press(page, "Try again to save Hello")
    expect(page.locator("#phrase-status")).to_contain_text("Saved a take of “Hello”")


@pytest.mark.parametrize("voice", [False, "stuck"])
def test_with_no_working_voice_the_phrase_is_shown_large(page, enrolled, voice):
    open_board(page, enrolled)
    page.evaluate("(voice) => { voiceWorks = voice }", voice)
    press(page, "Thank you")
    page.evaluate("expireTimers()")
    expect(page.locator("#phrase-status")).to_contain_text("nothing was said")
    expect(page.locator("#spoken")).to_have_text("Thank you")
    assert page.locator("#spoken").evaluate("(text) => parseFloat(getComputedStyle(text).fontSize)") >= 36


def test_on_a_small_phone_by_keyboard_all_is_in_view_and_old_answers_go(page, enrolled):
    def assert_in_view(*selectors):
        for selector in ("#phrases video", "#phrase-status", *selectors):
            expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.set_viewport_size({"width": 320, "height": 568})
    open_board(page, enrolled)
    assert page.locator("#book .say").last.bounding_box()["width"] > 240
    page.get_by_role("button", name="Start the camera").press("Enter")
    expect(focused(page)).to_contain_text("Mouth a phrase")
    mouth(page, BOOK[MARKUP])
    expect(focused(page).locator("bdi")).to_have_text(MARKUP)
    expect(page.locator("#candidates button")).to_have_count(3)
    assert_in_view("#candidates", "#phrase-actions")
    assert page.evaluate("spoken") == []
    page.keyboard.press("1")
    expect(page.locator("#phrase-status")).to_have_text("Said aloud.")
    assert page.evaluate("spoken") == [MARKUP]
    mouth(page, "thank you very much")
    expect(page.locator("#spoken")).to_be_empty()
    expect(page.locator("#phrase-actions button")).to_have_text(["None of these"])
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#book > li").first).to_contain_text("2 takes")
    page.get_by_role("button", name=f"Add take of {MARKUP}").press("Enter")
    expect(focused(page)).to_have_text("Cancel the recording")
    assert_in_view("#phrase-actions")
