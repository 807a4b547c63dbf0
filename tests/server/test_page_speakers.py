"""Putting speakers right on the Video tab, and the labels of what it downloads, in a real browser."""

import av
import pysubs2
import pytest
from playwright.sync_api import expect
from support.page import (
    STARTED,
    answer,
    done,
    download,
    downloaded,
    labels,
    press,
    seek,
    segment,
    start_scripted,
    words,
)
from support.serving import MARKUP

import lipread

TALK = [
    segment(0, "One.", seconds=0.7),
    segment(1, "Two.", seconds=0.7, voice=0),
    segment(2, "Three.", seconds=0.7, voice=1),
]


@pytest.fixture
def talk(page, server):
    """A face and two voices speak, and a second face listens."""
    start_scripted(page, server)
    answer(page, STARTED, *TALK, done(*TALK, face_count=2))
    expect(labels(page)).to_have_text(["Face 0", "Voice 2", "Voice 3"])


def txt(page):
    return downloaded(page, "txt")[1].splitlines()


@pytest.mark.usefixtures("talk")
def test_the_labels_are_the_same_on_the_screen_and_in_every_download(page):
    page.get_by_label("Name of voice 3").fill(" Bo ")
    expected = ["Face 0", "Voice 2", "Bo"]
    expect(labels(page)).to_have_text(expected)
    lines = ["Face 0: One.", "Voice 2: Two.", "Bo: Three."]
    assert txt(page) == lines
    cues = pysubs2.SSAFile.from_string(downloaded(page, "srt")[1])
    assert [cue.plaintext for cue in cues] == lines
    assert [cue.name for cue in pysubs2.SSAFile.from_string(downloaded(page, "ass")[1])] == expected
    assert all(f"<v {label}>" in downloaded(page, "vtt")[1] for label in expected)
    for cue, label in zip(cues, expected, strict=True):
        seek(page, cue.end / 1000 - 0.05 if label != "Bo" else 2.5)
        expect(page.locator("#player .caption .name")).to_have_text(label)
    video = download(page, "Video with a subtitle track")
    assert video.suggested_filename == f"{lipread.SAMPLE.stem}-subtitled.mp4"
    with av.open(video.path()) as file:
        texts = [bytes(packet)[2:].decode() for packet in file.demux(subtitles=0)]
    assert list(filter(None, texts)) == lines


def test_a_lone_speaker_has_no_label_anywhere(page, server):
    start_scripted(page, server)
    answer(page, STARTED, done(TALK[0], face_count=2))
    seek(page, 0.3)
    expect(page.locator("#player .caption")).to_have_text("One.")
    assert (
        "Face" not in page.inner_text("#segments") + downloaded(page, "vtt")[1] + downloaded(page, "txt")[1]
    )


@pytest.mark.usefixtures("talk")
def test_captions_can_be_drawn_on_the_video(page):
    def first_frame(path):
        with av.open(path) as file:
            assert not file.streams.subtitles
            return next(file.decode(video=0)).to_ndarray(format="gray").astype(int)

    burnt = first_frame(download(page, "Video with captions drawn on").path())
    changed = abs(burnt - first_frame(lipread.SAMPLE)) > 60
    assert changed[len(changed) // 2 :].sum() > 100 > changed[: len(changed) // 2].sum()


@pytest.mark.usefixtures("talk")
def test_a_sentence_is_moved_by_mouse_and_by_keyboard(page):
    labels(page).nth(1).click()
    page.get_by_role("dialog").get_by_role("button", name="Face 1").click()
    expect(labels(page)).to_have_text(["Face 0", "Face 1", "Off screen"])
    words(page).first.focus()
    for key in ("Tab", "Enter", "Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type(f"{MARKUP}\n")
    expect(labels(page)).to_have_text([MARKUP, "Face 1", "Voice 3"])
    expect(labels(page).first).to_be_focused()
    assert txt(page) == [f"{MARKUP}: One.", "Face 1: Two.", "Voice 3: Three."]


def test_a_sentence_is_moved_by_touch(browser, server):
    with browser.new_context(viewport={"width": 360, "height": 640}, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        start_scripted(page, server)
        answer(page, STARTED, done(*TALK))
        labels(page).first.tap()
        page.get_by_role("dialog").get_by_role("button", name="Voice 2").tap()
        expect(labels(page)).to_have_text(["Voice 2", "Voice 1", "Voice 2"])
        assert page.evaluate("document.documentElement.scrollWidth <= 360")


@pytest.mark.usefixtures("talk")
def test_two_speakers_are_merged_and_that_can_be_undone(page):
    page.get_by_label("Name of voice 2").fill("Ann")
    for keep in (False, True):
        press(page, "Merge Ann with another speaker")
        page.get_by_role("dialog").get_by_role("button", name="Face 0").click()
        expect(labels(page)).to_have_text(["Ann", "Ann", "Off screen"])
        expect(page.locator("#speakers li")).to_have_count(2)
        expect(page.locator("#silent summary")).to_have_text("1 more, with nothing to say")
        if not keep:
            page.keyboard.press("Enter")
            expect(labels(page)).to_have_text(["Face 0", "Ann", "Voice 3"])
    page.once("dialog", lambda dialog: dialog.accept())
    page.reload()
    assert txt(page) == ["Ann: One.", "Ann: Two.", "Off screen: Three."]


def test_the_end_of_the_file_settles_the_speakers_and_keeps_what_was_typed(page, server):
    early = [
        segment(0, "a b", seconds=1, voice=0),
        segment(1, "c", seconds=1, voice=0),
        segment(2, "d", voice=1),
    ]
    start_scripted(page, server)
    answer(page, STARTED, *early)
    page.get_by_label("Name of voice 1").fill("Bo")
    words(page).first.fill("A B")
    words(page).last.focus()
    # The first voice turns out to be a face's, and its words are cut elsewhere.
    settled = [segment(0, "a", seconds=0.5), segment(0.5, "b c", seconds=1.5), segment(2, "d", voice=0)]
    answer(page, done(*settled))
    expect(labels(page)).to_have_text(["Face 0", "Face 0", "Bo"])
    expect(words(page).last).to_be_focused()
    assert txt(page) == ["Face 0: A B", "Face 0: c", "Bo: d"]


def test_many_speakers_all_show_in_colours_of_their_own_which_are_those_of_the_subtitles(page, server):
    start_scripted(page, server)
    answer(
        page, STARTED, done(*(segment(18 - face, "hello", face=face) for face in range(18)), face_count=18)
    )
    portraits = page.locator("#speakers .portrait")
    expect(portraits).to_have_count(18)
    shown = portraits.evaluate_all("(all) => all.map((at) => getComputedStyle(at).borderColor)")
    file = pysubs2.SSAFile.from_string(downloaded(page, "ass")[1])
    colours = [file.styles[cue.style].primarycolor for cue in reversed(file)]
    assert shown == [f"rgb({each.r}, {each.g}, {each.b})" for each in colours] and len(set(shown)) == 18
    assert page.eval_on_selector("#speakers", "(list) => list.scrollHeight <= list.clientHeight")


def test_the_downloads_keep_two_frames_between_cues_of_slow_video(page, server):
    start_scripted(page, server)
    answer(page, STARTED, done(*TALK, face_count=2) | {"frame_rate": 10})
    first, second, _ = pysubs2.SSAFile.from_string(downloaded(page, "srt")[1])
    assert second.start - first.end == 200
