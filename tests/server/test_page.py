"""The Video and Live tabs, in a real browser."""

import os
import re
import shutil
import subprocess

import av
import numpy as np
import pytest
from playwright.sync_api import expect
from support.page import (
    INK,
    answer,
    downloaded,
    labels,
    open_page,
    press,
    seek,
    segment,
    start_scripted,
    wait_for_transcript,
    words,
)
from support.serving import (
    FROM_CAMERA,
    FROM_LIPS,
    MARKUP,
    SENTENCE,
    clip,
    film,
    mouthing,
    resting,
    serving,
    wait_until,
)

import lipread
from lipread.media.encode import write_video

DROP = """async (names) => {
    const [dataTransfer, sample] = [new DataTransfer(), await (await fetch("sample.mp4")).blob()];
    for (const name of names) dataTransfer.items.add(new File([sample], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_a_corrected_transcript_outlasts_a_wrong_file_and_a_reload(page, server):
    open_page(page, server)
    page.evaluate(DROP, ["talk.mp4"])
    wait_for_transcript(page)
    expect(words(page)).to_have_value(SENTENCE)
    words(page).fill("set purple with m four please")
    page.set_input_files("#file", {"name": MARKUP, "mimeType": "video/mp4", "buffer": b"no video"})
    expect(page.locator("#alert")).to_contain_text(f"{MARKUP}: not a video")
    expect(words(page)).to_have_value("set purple with m four please")
    page.once("dialog", lambda dialog: dialog.accept())
    page.reload()
    green = clip().words[1]
    seek(page, (green.start + green.end) / 2)
    expect(page.locator("#video .caption mark")).to_have_text("purple")
    assert page.eval_on_selector("#video canvas", INK)
    name, text = downloaded(page, "srt")
    assert (name, text.splitlines()[2]) == ("talk.srt", "set purple with m four please")


def test_reading_a_file_another_way_keeps_the_first_transcript(page, server):
    open_page(page, server)
    press(page, "Try the drawn sample")
    wait_for_transcript(page)
    page.get_by_label("Ignore the sound").check()
    expect(page.locator("#files button")).to_have_text(
        ["The drawn sample, grid", "The drawn sample, grid, lips only"]
    )
    expect(words(page)).to_have_value(FROM_LIPS)
    press(page, "The drawn sample, grid")
    expect(page.get_by_label("Ignore the sound")).not_to_be_checked()


def test_the_sample_plays_by_itself(page, server):
    open_page(page, server)
    press(page, "Try the drawn sample")
    expect(page.locator("#video video")).to_have_js_property("ended", True)


def test_every_dropped_file_is_read(page, server):
    open_page(page, server, "live")
    page.evaluate(DROP, ["one.mp4", "two.mp4"])
    expect(page.locator("#files button")).to_have_text(["one.mp4", "two.mp4"])
    press(page, "two.mp4")
    assert downloaded(page, "txt") == ("two.txt", SENTENCE + "\n")
    press(page, "Close")
    expect(page.locator("#video-status")).to_contain_text("one.mp4")


def test_two_faces_at_once_are_named_everywhere_and_captioned_in_full_screen(page, server, tmp_path):
    frames = clip().frames[:, :, 80:-80]
    write_video(tmp_path / "two.mp4", np.concatenate([frames, frames], axis=2), 25)
    open_page(page, server)
    page.set_input_files("#file", tmp_path / "two.mp4")
    wait_for_transcript(page)
    seek(page, clip().words[2].start)
    expect(page.locator("#video .caption p")).to_have_count(2)
    unnamed = page.eval_on_selector("#video canvas", "(canvas) => canvas.toDataURL()")
    page.get_by_label("Name of face 0").fill("Ann")
    page.get_by_label("Name of face 1").fill("Bo")
    expect(labels(page).filter(has_text=re.compile("Ann|Bo"))).to_have_count(2)
    assert page.eval_on_selector("#video canvas", "(canvas) => canvas.toDataURL()") != unnamed
    portraits = page.locator("#speakers canvas")
    wait_until(lambda: all(each.evaluate(INK) for each in portraits.all()))
    # The middle of each is skin, and not the pale background.
    middle = "(canvas) => [...canvas.getContext('2d').getImageData(64, 64, 1, 1).data]"
    assert [red > blue + 30 for red, _, blue, _ in (each.evaluate(middle) for each in portraits.all())] == [
        True
    ] * 2
    colours = (
        "(all) => Object.fromEntries(all.map((at) => [at.textContent, getComputedStyle(at).background]))"
    )
    captioned, listed = (
        page.eval_on_selector_all(f"{part} .name", colours) for part in ("#player", "#segments")
    )
    assert captioned == listed
    assert listed["Ann"] != listed["Bo"]
    for kind in ("srt", "vtt", "txt"):
        _, text = downloaded(page, kind)
        assert ("Ann" in text, "Bo" in text, "Face" in text) == (True, True, False)
    press(page, "Full screen")
    expect(page.locator(":fullscreen .caption p").last).to_be_in_viewport(ratio=1)
    page.eval_on_selector("#video video", "(video) => video.requestFullscreen()")
    shown = "({ textTracks: [it] }) => it.mode === 'showing' ? [...it.cues].map((cue) => cue.text) : []"
    wait_until(lambda: page.eval_on_selector("#video video", shown))
    assert sorted(
        re.search(r"^(\w+): set", cue)[1] for cue in page.eval_on_selector("#video video", shown)
    ) == ["Ann", "Bo"]


@pytest.mark.parametrize(("name", "codec"), [("old.mpg", "mpeg1video"), ("part2.mp4", "mpeg4")])
def test_a_file_that_the_browser_cannot_play_gets_a_preview(page, server, tmp_path, name, codec):
    with av.open(tmp_path / name, "w") as file:
        stream = file.add_stream(codec, 25, width=240, height=180)
        for frame in clip().frames[:25]:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        file.mux(stream.encode())
    open_page(page, server)
    page.set_input_files("#file", tmp_path / name)
    expect(page.locator("#video video")).to_have_js_property("videoWidth", 240)
    expect(page.locator("#video video")).to_be_visible()


def test_advice_can_be_followed_on_the_page(page, server, tmp_path):
    height, width = clip().frames.shape[1:3]
    mouth = clip().frames[:, round(0.61 * height) - 40 :, width // 2 - 40 :][:, :80, :80]
    write_video(tmp_path / "mouth.mp4", mouth, 25)
    open_page(page, server)
    page.set_input_files("#file", tmp_path / "mouth.mp4")
    expect(page.locator("#alert")).to_contain_text("no face was found")
    expect(page.locator("#alert")).not_to_contain_text("cropped")
    press(page, "Read it as a mouth")
    wait_for_transcript(page)
    expect(words(page).first).not_to_have_value("")


def test_a_long_reading_shows_its_progress_and_can_be_cancelled(page, server):
    start_scripted(page, server)
    bar = page.locator("#reading progress")
    answer(page, {"type": "transcript.download", "name": "whisper-base", "bytes": 20e6, "total": 80e6})
    expect(page.locator("#reading")).to_contain_text("20 of 80 MB")
    progress = {"type": "transcript.progress", "seconds": 300, "duration": 600, "mouths": []}
    answer(page, segment(1, "first"), segment(2, "a guess", sure=False), progress)
    expect(bar).to_have_js_property("value", 0.5)
    expect(words(page)).to_have_count(2)
    press(page, "Cancel")
    expect(page.locator("#video-status")).to_contain_text("stopped before the end")
    assert page.evaluate("aborted")
    assert downloaded(page, "txt")[1] == "first\n"
    press(page, "Accept the guess at 0:02.0")
    assert downloaded(page, "txt")[1] == "first\na guess\n"


def test_the_transcript_follows_the_video_and_a_jump_shows_it(page, server):
    page.set_viewport_size({"width": 320, "height": 568})
    start_scripted(page, server)
    answer(page, *(segment(number / 10, f"sentence {number}") for number in range(28)))
    seek(page, 2.55)
    expect(page.locator("#segments [aria-current] textarea")).to_have_value("sentence 25")
    page.locator("#segments").scroll_into_view_if_needed()
    expect(page.locator("#segments [aria-current]")).to_be_in_viewport(ratio=0.9)
    expect(page.locator("#video video")).not_to_be_in_viewport()
    press(page, "Play from 0:02.5")
    expect(page.locator("#video video")).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_live_lists_what_can_be_said_and_captions_it(page, server):
    page.add_init_script("useScriptedCamera()")
    open_page(page, server)
    page.get_by_role("tab", name="Video").focus()
    for key in ("ArrowRight", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#vocabulary li").first.locator("bdi")).to_have_text(["bin", "lay", "place", "set"])
    film(page, resting(0.7), mouthing(), resting(1.5))
    expect(page.get_by_role("log")).to_contain_text(FROM_CAMERA)
    assert page.eval_on_selector("#live canvas", INK)
    page.get_by_role("tab", name="Video").click()
    server.wait_for(streams=0)


def test_the_browsers_own_camera_is_read_once_it_is_allowed(page, server):
    page.context.clear_permissions()
    open_page(page, server, "live")
    press(page, "Start the camera")
    expect(page.locator("#live .problem")).to_contain_text("The camera is blocked")
    expect(page.get_by_role("link", name="read a video file")).to_be_visible()
    page.context.grant_permissions(["camera"])
    press(page, "Try the camera again")
    # Chromium's test pattern has no face.
    expect(page.locator("#live .hint")).to_contain_text("No face in view")


def test_a_proxys_error_is_shown_plainly_and_the_models_are_asked_for_again(page, server):
    page.route("**/v1/**", lambda route: route.fulfill(status=502, content_type="text/html", body=MARKUP))
    page.goto(server.url)
    expect(page.locator("#connection")).to_contain_text("The server answered 502 Bad Gateway.")
    press(page, "Try the drawn sample")
    expect(page.locator("#alert")).to_contain_text("sample.mp4: The server answered 502 Bad Gateway.")
    page.unroute("**/v1/**")
    expect(page.locator("#model option")).to_have_text(["grid", "phrases"])
    press(page, "Try again")
    expect(words(page)).to_have_value(SENTENCE)


def test_a_wrong_token_is_cleared_and_another_site_may_use_the_right_one(page, server, tmp_path):
    with serving(tmp_path, "--token", "s3cret/+=", "--allow-origin", server.url) as guarded:
        page.add_init_script("useScriptedCamera()")
        page.goto(f"{guarded.url}/#live")
        token = page.get_by_role("textbox", name="Token")
        token.fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#sign-in")).to_contain_text("That is not the token")
        expect(token).to_have_value("")
        assert page.evaluate("sessionStorage.token") is None
        token.fill("s3cret/+= ")
        page.keyboard.press("Enter")
        press(page, "Start the camera")
        film(page, resting(0.3))
        assert page.eval_on_selector("#live canvas", INK)

        page.route("**/front-end", lambda route: route.fulfill(content_type="text/html", body="<p>"))
        page.goto(f"{server.url}/front-end")
        page.context.grant_permissions(["local-network-access"])
        status = "async ([url, headers]) => (await fetch(url, { headers })).status"
        for key, expected in [("s3cret/+=", 200), ("wrong", 401)]:
            assert (
                page.evaluate(status, [f"{guarded.url}/v1/models", {"Authorization": f"Bearer {key}"}])
                == expected
            )


def test_the_reference_has_the_routes_their_answers_and_the_token(page, server):
    page.goto(f"{server.url}/docs")
    route = page.locator("section", has_text="POST /v1/audio/transcriptions")
    route.get_by_role("link", name="DiarizedTranscription").click()
    expect(page.locator(":target")).to_contain_text("list of DiarizedSegment")
    expect(page.locator("#token")).to_contain_text("Authorization: Bearer")
    expect(route.get_by_role("row").filter(has_text="Required").locator("th")).to_have_text(["file"])
    page.get_by_role("navigation").get_by_role("link", name="Limits").click()
    expect(page.locator(":target")).to_contain_text("200 MB and 60 minutes")


@pytest.mark.skipif(not (shutil.which("curl") and os.name == "posix"), reason="needs curl and a POSIX shell")
def test_the_references_examples_run(page, server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(lipread.SAMPLE, "talk.mp4")
    page.goto(f"{server.url}/docs")
    expect(page.locator("#curl")).to_contain_text(f"curl {server.url}/v1/")
    exec(page.inner_text("#python"), {})
    assert capsys.readouterr().out == f"Ann {SENTENCE}\n"
    assert f"Ann: {SENTENCE}" in subprocess.check_output(page.inner_text("#curl"), shell=True, text=True)
