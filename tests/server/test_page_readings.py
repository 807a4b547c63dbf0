"""Starting, changing and closing readings on the Video tab, in a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect
from support.page import (
    STARTED,
    answer,
    done,
    labels,
    open_page,
    press,
    seek,
    segment,
    start_scripted,
    uploads,
    wait_for_transcript,
    words,
)
from support.serving import SENTENCE, serving

import lipread
from lipread.media.encode import write_video

HELLO = segment(1, "hello")


@pytest.fixture(scope="module")
def auto(tmp_path_factory):
    """It lists Whisper's languages. No test has it read speech, so nothing is downloaded."""
    with serving(tmp_path_factory.mktemp("auto"), "-m", "auto") as server:
        yield server


def named(*names):
    return [{"name": name, "mimeType": "video/mp4", "buffer": lipread.SAMPLE.read_bytes()} for name in names]


def questions(page, accept):
    """The kind of each question that the page goes on to ask."""
    asked = []
    page.on(
        "dialog", lambda dialog: (asked.append(dialog.type), dialog.accept() if accept else dialog.dismiss())
    )
    return asked


@pytest.mark.parametrize(
    ("change", "field", "value"),
    [
        (lambda page: page.get_by_label("Language").select_option("fr"), "language", "fr"),
        (lambda page: page.get_by_label("Ignore the sound").check(), "modality", "video"),
        (lambda page: page.get_by_label("Model").select_option("grid"), "model", "grid"),
    ],
)
def test_a_change_during_a_reading_starts_it_again_and_keeps_the_names(page, auto, change, field, value):
    start_scripted(page, auto)
    answer(page, STARTED, HELLO, segment(2, "goodbye", voice=0))
    page.get_by_label("Name of face 0").fill("Ann")
    page.get_by_label("Name of off screen").fill("Bo")
    change(page)
    assert (uploads(page, 2)[1][field], page.evaluate("aborted")) == (value, True)
    answer(page, STARTED, {"type": "transcript.progress", "seconds": 1, "duration": 4, "mouths": []})
    expect(page.locator("#reading progress")).to_have_js_property("value", 0.25)
    expect(page.locator("#video video")).to_be_visible()
    answer(page, done(HELLO, segment(2, "goodbye", voice=0)))
    expect(labels(page)).to_have_text(["Ann", "Bo"])
    expect(page.locator("#files button")).to_have_count(0)


def test_going_back_to_a_finished_reading_keeps_the_names_that_were_typed_since(page, auto):
    start_scripted(page, auto)
    answer(page, STARTED, done(HELLO))
    page.get_by_label("Language").select_option("fr")
    uploads(page, 2)
    answer(page, STARTED, HELLO)
    page.get_by_label("Name of face 0").fill("Ann")
    page.get_by_label("Language").select_option("")
    expect(page.locator("#files button")).to_have_count(0)
    expect(labels(page)).to_have_text(["Ann"])


def test_stepping_through_the_languages_leaves_one_reading_whose_settings_show(page, auto):
    start_scripted(page, auto)
    answer(page, STARTED, done(HELLO))
    language, files = page.get_by_label("Language"), page.locator("#files button")
    language.focus()
    # Three steps in one instant, as a key that is held down makes them.
    language.evaluate("""(menu) => [1, 2, 3].forEach((index) => {
        menu.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown" }));
        menu.selectedIndex = index;
        menu.dispatchEvent(new Event("change"));
    })""")
    assert [each.get("language") for each in uploads(page, 2)] == [None, "am"]
    answer(page, STARTED, done(HELLO))
    wait_for_transcript(page)
    page.keyboard.press("ArrowDown")
    assert uploads(page, 3)[2]["language"] == "ar"
    answer(page, STARTED, done(HELLO))
    expect(files).to_have_text([f"{lipread.SAMPLE.name}, auto", f"{lipread.SAMPLE.name}, auto, Arabic"])
    files.first.click()
    expect(language).to_have_value("")
    language.select_option("ar")
    expect(files.last).to_have_attribute("aria-current", "true")
    assert len(uploads(page, 3)) == 3


def test_names_and_jargon_are_sent_when_they_are_asked_for(page, auto):
    start_scripted(page, auto)
    answer(page, STARTED, done(HELLO))
    page.set_viewport_size({"width": 320, "height": 568})
    page.get_by_label("Names and jargon").fill("Okonkwo")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    press(page, "Read with these")
    assert [each.get("prompt") for each in uploads(page, 2)] == [None, "Okonkwo"]
    page.locator("#files button").first.click()
    expect(page.get_by_label("Names and jargon")).to_have_value("")


def test_the_sample_leaves_the_default_model_chosen(page, auto):
    open_page(page, auto)
    press(page, "Try the drawn sample")
    expect(page.locator("#video-status")).to_have_text("The drawn sample, read by grid")
    expect(page.get_by_label("Model")).to_have_value("auto")


def test_a_reload_brings_back_the_reading_and_the_queue(page, server):
    start_scripted(page, server, named("one.mp4", "two.mp4"))
    answer(page, STARTED, HELLO)
    page.get_by_label("Name of face 0").fill("Ann")
    asked = questions(page, accept=True)
    page.reload()
    assert (uploads(page, 1)[0]["file"], asked) == ("one.mp4", ["beforeunload"])
    expect(page.locator("#files button")).to_have_text(["one.mp4 (reading)", "two.mp4 (waiting)"])
    expect(page.locator("#video video")).to_be_visible()
    answer(page, STARTED, done(HELLO))
    expect(labels(page)).to_have_text(["Ann"])
    assert uploads(page, 2)[1]["file"] == "two.mp4"


def test_a_reload_keeps_words_that_were_corrected_during_the_reading(page, server):
    start_scripted(page, server)
    answer(page, STARTED, HELLO)
    words(page).fill("hullo")
    questions(page, accept=True)
    page.reload()
    expect(words(page)).to_have_value("hullo")
    press(page, "Read it again")
    uploads(page, 1)


def test_closing_the_tab_asks_only_if_something_would_be_lost(page, server):
    start_scripted(page, server)
    answer(page, STARTED, done(HELLO))
    asked = questions(page, accept=False)
    words(page).click()
    page.reload()
    words(page).click()
    page.keyboard.type("!")
    with page.expect_event("dialog"):
        page.close(run_before_unload=True)
    assert (asked, page.is_closed()) == (["beforeunload"], False)


def test_a_double_click_closes_one_transcript(page, server):
    open_page(page, server)
    page.set_input_files("#file", named("one.mp4", "two.mp4", "three.mp4"))
    expect(page.locator("#files button")).to_have_text(["one.mp4", "two.mp4", "three.mp4"])
    page.locator("#close").dblclick()
    expect(page.locator("#files button")).to_have_text(["two.mp4", "three.mp4"])


@pytest.mark.parametrize(("fault", "message"), [("text", "not a video"), ("blank", "no face was found")])
def test_a_bad_file_moves_nothing(page, server, tmp_path, fault, message):
    (tmp_path / "text.mp4").write_text("no video")
    write_video(tmp_path / "blank.mp4", np.zeros((30, 64, 64), np.uint8), 25)
    open_page(page, server)
    page.set_input_files("#file", named("one.mp4", "two.mp4"))
    expect(page.locator("#files button")).to_have_text(["one.mp4", "two.mp4"])
    seek(page, 1.5)
    page.eval_on_selector("#video video", "(video) => { video.onemptied = () => window.emptied = true }")
    page.set_input_files("#file", tmp_path / f"{fault}.mp4")
    expect(page.locator("#alert")).to_contain_text(message)
    expect(page.locator("#video-status")).to_contain_text("one.mp4")
    expect(words(page)).to_have_value(SENTENCE)
    assert page.evaluate("window.emptied") is None
    press(page, "two.mp4")
    press(page, "one.mp4")
    expect(page.locator("#video video")).to_have_js_property("currentTime", 1.5)


def test_live_says_in_its_own_words_that_whisper_needs_sound(page, auto):
    page.add_init_script("useScriptedCamera()")
    open_page(page, auto, "live")
    page.get_by_label("Model").select_option("whisper-base")
    press(page, "Start the camera")
    expect(page.locator("#live .problem")).to_have_text(
        "Live captions read only the lips, and whisper-base needs sound. Choose another model."
    )
