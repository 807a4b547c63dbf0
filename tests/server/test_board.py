"""The phrase board, in a real browser."""

import json
import os
import shutil
import signal

import httpx
import pytest
from playwright.sync_api import expect
from support.serving import BOOK, MARKUP, film, http, mouthing, resting, serving, twitch, wait_until

from lipread.phrases.book import PhraseBook, Removal

NEW = "good morning"


def open_board(page, server):
    page.add_init_script("useScriptedCamera()")
    page.goto(f"{server.url}/#phrases")
    expect(status(page)).not_to_be_empty()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def record(page, phrase):
    page.get_by_label("A new phrase").fill(phrase)
    page.keyboard.press("Enter")
    expect(status(page)).to_contain_text("Get ready")


def mouth(page, sentence):
    film(page, resting(0.5), mouthing(sentence), resting(2))


def stored(server):
    return PhraseBook.read(server.book).phrases


def focused(page):
    return page.locator(":focus")


def status(page):
    return page.locator("#phrase-status")


def reword(server, *phrases):
    """Give the three enrolled phrases these wordings."""
    PhraseBook(dict(zip(phrases, stored(server).values(), strict=True))).write(server.book)


def rename(page, phrase, to):
    press(page, f"Edit {phrase}")
    page.get_by_label(f"New wording of {phrase}").fill(to)
    page.keyboard.press("Enter")


def test_undo_undoes_a_removal_and_a_rename(page, enrolled):
    before = list(stored(enrolled).items())
    open_board(page, enrolled)
    press(page, "Edit 水をください")
    press(page, "Remove the phrase 水をください")
    expect(focused(page)).to_have_text("Undo")
    page.keyboard.press("Enter")
    expect(page.locator("#book .say")).to_have_text(list(BOOK))
    rename(page, "Thank you", "Thanks")
    expect(focused(page)).to_have_text("Thanks")
    assert list(stored(enrolled).items()) == [("Thanks", before[0][1]), *before[1:]]
    press(page, "Undo")
    expect(page.locator("#book .say")).to_have_text(list(BOOK))
    assert list(stored(enrolled).items()) == before


def test_a_retried_take_is_the_one_that_is_undone_however_often(page, enrolled):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    open_board(page, enrolled)
    record(page, "Hello")
    mouth(page, NEW)
    expect(status(page)).to_contain_text("Saved")
    before = stored(enrolled)
    page.route("**/v1/phrases?phrase=*", lose_the_answer, times=1)
    press(page, "Add take of Thank you")
    expect(status(page)).to_contain_text("Get ready")
    mouth(page, BOOK["水をください"])
    expect(status(page)).to_contain_text("but it looks like “水をください”")
    page.locator("#undo").dblclick()
    expect(status(page)).to_have_text("That take of “Thank you” was moved to the bin.")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Remove this take").press("Enter")
    expect(page.locator("#last-change")).to_contain_text("Undone: Added a take of “Thank you”.")
    book = PhraseBook.read(enrolled.book)
    assert (book.phrases, [each.phrase for each in book.bin]) == (before, ["Thank you"])


def test_a_double_click_removes_one_take(page, enrolled):
    takes = [take for (take,) in stored(enrolled).values()]
    PhraseBook({"Yes": takes}).write(enrolled.book)
    open_board(page, enrolled)
    press(page, "Edit Yes")
    press(page, "Remove take 1 of Yes")
    expect(page.locator(".watch")).to_have_count(2)
    # The second click comes when the next take has moved into the place of the first.
    page.get_by_label("Remove take 1 of Yes").dispatch_event("click", {"detail": 2})
    press(page, "Undo")
    expect(page.locator("#last-change")).to_contain_text("Undone")
    assert stored(enrolled) == {"Yes": takes}


def test_the_bin_outlasts_a_reload_and_newer_takes(page, enrolled):
    before = stored(enrolled)
    open_board(page, enrolled)
    for phrase in ("Thank you", MARKUP):
        press(page, f"Edit {phrase}")
        press(page, f"Remove the phrase {phrase}")
        expect(focused(page)).to_have_text("Undo")
    expect(page.locator("#book .say")).to_have_count(1)
    page.reload()
    record(page, "Hello")
    mouth(page, NEW)
    expect(status(page)).to_contain_text("Saved")
    page.get_by_text("Bin: 2 takes").click()
    press(page, "Restore 1 take of Thank you")
    expect(page.locator("#book .say")).to_have_text(["水をください", "Hello", "Thank you"])
    assert stored(enrolled)["Thank you"] == before["Thank you"]
    press(page, "Empty the bin")
    page.keyboard.press("Enter")
    assert PhraseBook.read(enrolled.book).bin == [Removal(MARKUP, before[MARKUP])]
    press(page, "Empty the bin")
    press(page, "Delete for good")
    expect(page.locator("#bin")).to_be_hidden()
    assert before[MARKUP][0].jpeg not in enrolled.book.read_bytes()


def test_the_card_follows_a_new_wording_even_one_from_elsewhere(page, enrolled):
    open_board(page, enrolled)
    record(page, "Helo")
    mouth(page, NEW)
    expect(status(page)).to_contain_text("Saved")
    rename(page, "Helo", "Hello")
    expect(status(page)).to_have_text("Saved a take of “Hello”.")
    press(page, "Record another take")
    expect(status(page)).to_contain_text("Get ready for “Hello”")
    film(page, resting(0.5), mouthing(NEW)[::2], resting(2))
    expect(page.locator("#book > li").last).to_contain_text("2 takes")
    press(page, "Done")
    mouth(page, BOOK["Thank you"])
    page.keyboard.press("1")
    http.patch(f"{enrolled.url}/v1/phrases", params={"phrase": "Thank you", "to": "Thanks"})
    press(page, "Keep as another take")
    expect(status(page)).to_contain_text("Saved a take of “Thanks”")
    counts = {phrase: len(takes) for phrase, takes in stored(enrolled).items()}
    assert counts == {"Thanks": 2, "水をください": 1, MARKUP: 1, "Hello": 2}


def test_renaming_to_another_phrase_offers_to_merge_beside_the_field(page, enrolled):
    before = stored(enrolled)
    page.set_viewport_size({"width": 360, "height": 500})
    open_board(page, enrolled)
    rename(page, MARKUP, "thank you")
    expect(page.locator(".editor .fault").last).to_contain_text("You already have")
    expect(focused(page)).to_have_value("thank you")
    expect(focused(page)).to_be_in_viewport()
    press(page, "Merge the two")
    expect(focused(page)).to_have_text("Thank you")
    assert stored(enrolled)["Thank you"] == before["Thank you"] + before[MARKUP]
    press(page, "Undo")
    expect(page.locator("#book .say")).to_have_text(list(BOOK))
    assert stored(enrolled) == before


def test_a_phrase_with_a_pause_is_one_match_though_its_first_half_is_a_phrase(page, enrolled):
    def mouth_with_a_pause(seconds):
        film(page, resting(0.5), mouthing(BOOK["Thank you"]), resting(seconds), mouthing(NEW), resting(2))

    open_board(page, enrolled)
    record(page, "Thanks, and hello")
    mouth_with_a_pause(1)
    expect(status(page)).to_contain_text("Saved")
    press(page, "Done")
    mouth_with_a_pause(1.1)
    expect(status(page)).to_have_text("Choose one to say it.")
    expect(focused(page).locator("bdi")).to_have_text("Thanks, and hello")
    page.keyboard.press("Enter")
    press(page, "Keep as another take")
    expect(status(page)).to_contain_text("Saved")
    first, second = (len(take.crops()) for take in stored(enrolled)["Thanks, and hello"])
    assert second == pytest.approx(first, abs=4)


def test_moving_lips_leave_a_warning_and_a_large_phrase_alone(page, enrolled):
    open_board(page, enrolled)
    press(page, "Add take of Thank you")
    expect(status(page)).to_contain_text("Get ready")
    mouth(page, BOOK["水をください"])
    expect(status(page)).to_contain_text("looks like")
    page.get_by_role("button", name="Remove this take").focus()
    mouth(page, BOOK[MARKUP])
    expect(page.locator("#waiting")).to_be_visible()
    page.keyboard.press("Enter")
    expect(status(page)).to_contain_text("moved to the bin")
    page.evaluate("voiceWorks = false")
    press(page, "Thank you")
    mouth(page, BOOK[MARKUP])
    expect(page.locator("#spoken")).to_have_text("Thank you")
    expect(focused(page)).to_have_text("Say it again")
    press(page, "Show what I just mouthed")
    expect(focused(page).locator("bdi")).to_have_text(MARKUP)


# Voices cannot be made by a script, so utterances are plain objects too.
VOICES = """
window.voices = %s.map(([lang, localService]) => (
  { lang, localService, name: lang, voiceURI: lang, default: lang === "en-US" }
));
speechSynthesis.getVoices = () => voices;
window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
const speak = speechSynthesis.speak;
window.used = [];
speechSynthesis.speak = (utterance) => used.push(utterance.voice.lang) && speak(utterance);
"""


def open_with_voices(page, server, on_device, online=()):
    page.add_init_script(VOICES % json.dumps([(lang, lang in on_device) for lang in (*on_device, *online)]))
    open_board(page, server)


def test_each_phrase_gets_a_voice_of_its_language_or_the_one_chosen_for_it(page, enrolled):
    reword(enrolled, "Merci", "水をください", "¿Dónde está?")
    open_with_voices(page, enrolled, ["zh-CN", "fr-FR", "en-US", "ja_JP", "es-ES"])
    for phrase in stored(enrolled):
        press(page, phrase)
    assert page.evaluate("used") == ["en-US", "ja_JP", "es-ES"]
    press(page, "Edit Merci")
    page.get_by_label("Voice of Merci").select_option("fr-FR")
    http.patch(f"{enrolled.url}/v1/phrases", params={"phrase": "Merci", "to": "Merci bien"})
    page.reload()
    press(page, "Merci bien")
    assert page.evaluate("used") == ["fr-FR"]


def test_a_phrase_goes_to_no_wrong_voice_and_to_no_online_one_unasked(page, enrolled):
    reword(enrolled, "شكرا", "水をください", "I like π")
    open_with_voices(page, enrolled, ["en-US"], online=["ja-JP"])
    press(page, "I like π")
    for phrase in ("شكرا", "水をください"):
        press(page, phrase)
        expect(status(page)).to_contain_text("No voice on this device speaks this language")
        expect(page.locator("#spoken")).to_have_text(phrase)
    press(page, "Say it with ja-JP (ja-JP, online)")
    press(page, "水をください")
    assert page.evaluate("used") == ["en-US", "ja-JP", "ja-JP"]


def test_long_candidates_that_begin_alike_are_shown_whole(page, enrolled):
    opening = "I would be very grateful if, when you next have a free moment, you could please come and "
    reword(enrolled, f"{opening}open the window", f"{opening}shut the door", "Yes")
    page.set_viewport_size({"width": 360, "height": 740})
    open_board(page, enrolled)
    press(page, "Start the camera")
    mouth(page, BOOK["Thank you"])
    expect(page.locator("#candidates bdi").first).to_contain_text("open the window")
    expect(page.locator("#candidates")).to_be_in_viewport(ratio=0.99)
    for text in page.locator("#candidates bdi").all():
        assert text.evaluate("(text) => text.scrollHeight <= text.clientHeight + 2")


def test_a_backup_replaces_a_damaged_book_which_is_kept(page, book_file, tmp_path):
    damaged = book_file.read_bytes()[:-40]
    (tmp_path / "my.phrases").write_bytes(damaged)
    with serving(tmp_path) as server:
        page.goto(f"{server.url}/#phrases")
        expect(page.locator("#book-status")).to_contain_text("load a backup")
        assert str(tmp_path) not in page.locator("body").inner_text()
        assert http.get(f"{server.url}/v1/models").status_code == 200
        page.set_input_files("#book-file", book_file)
        expect(page.locator("#book .say")).to_have_text(list(BOOK))
        expect(page.locator("#last-change")).to_contain_text("as my.phrases.damaged-1")
    assert (tmp_path / "my.phrases.damaged-1").read_bytes() == damaged


def test_a_long_paste_is_not_cut_and_arabic_keeps_its_direction(page, enrolled):
    open_board(page, enrolled)
    page.get_by_label("A new phrase").focus()
    page.keyboard.insert_text("x" * 230)
    page.keyboard.press("Enter")
    expect(page.locator("#new-phrase-problem")).to_contain_text("200 characters, and this has 230")
    expect(focused(page)).to_have_value("x" * 230)
    record(page, "ساعدني!")
    left_of_each = """(phrase) => [0, 6].map((at) => {
      const range = new Range();
      range.setStart(phrase.firstChild, at), range.setEnd(phrase.firstChild, at + 1);
      return range.getBoundingClientRect().left;
    })"""
    first_letter, exclamation = status(page).locator("bdi").evaluate(left_of_each)
    assert exclamation < first_letter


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
    expect(status(page)).to_contain_text("take it slowly. Mouth “Hello” now")
    film(page, mouthing(NEW), resting(0.2), [0 * frame for frame in resting(1)])
    expect(status(page)).to_contain_text("not kept. The face went out of view")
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
    expect(status(page)).to_contain_text("Saving")
    record(page, "Later")
    page.get_by_label("A new phrase").fill("half typed")
    film(page, resting(0.5), mouthing("see you later"))
    held[0].continue_()
    expect(page.locator("#book .say")).to_contain_text(["Hello"])
    film(page, resting(2))
    expect(status(page)).to_contain_text("Saved a take of “Later”")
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
    expect(status(page)).not_to_contain_text("Saved")
    with page.expect_download() as download:
        press(page, "Download the book")
    assert list(PhraseBook.read(download.value.path()).phrases) == [*BOOK, "Hello"]
    assert "Hello" not in stored(enrolled)
    press(page, "Try again to save Hello")
    expect(status(page)).to_contain_text("Saved a take of “Hello”")


@pytest.mark.parametrize("voice", [False, "stuck"])
def test_with_no_working_voice_the_phrase_is_shown_large(page, enrolled, voice):
    open_board(page, enrolled)
    page.evaluate("(voice) => { voiceWorks = voice }", voice)
    press(page, "Thank you")
    page.evaluate("expireTimers()")
    expect(status(page)).to_contain_text("nothing was said")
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
    expect(status(page)).to_have_text("Said aloud.")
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
