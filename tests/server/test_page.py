import os

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from support.browser import MISSING, launch
from support.serving import FROM_LIPS, MARKUP, PATIENCE, SENTENCE, clip, serving

from lipread.phrases.book import PhraseBook

expect.set_options(timeout=PATIENCE * 1000)

RECORD_SPEECH = "window.spoken = []; speechSynthesis.speak = (utterance) => spoken.push(utterance.text)"
# The camera and the page's clock both run slow, so that a busy machine drops no frames.
SLOWDOWN = 4
SLOW_CLOCK = f"""
    const request = HTMLVideoElement.prototype.requestVideoFrameCallback;
    HTMLVideoElement.prototype.requestVideoFrameCallback = function (callback) {{
        const slowly = (now, frame) => callback(now, {{ captureTime: frame.captureTime / {SLOWDOWN} }});
        return request.call(this, slowly);
    }};
"""
INK = "(canvas) => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its camera shows the drawn face, which rests and says one sentence, again and again."""
    camera = tmp_path_factory.mktemp("camera") / "face.y4m"
    frames = clip().frames
    with camera.open("wb") as file:
        file.write(
            f"YUV4MPEG2 W{frames.shape[2]} H{frames.shape[1]} F25:{SLOWDOWN} Ip A1:1 C420jpeg\n".encode()
        )
        for frame in np.concatenate([frames[[0] * 15], frames]):
            file.write(b"FRAME\n" + cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420).tobytes())
    flags = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    with sync_playwright() as playwright:
        if (chromium := launch(playwright, flags)) is None:
            (pytest.fail if os.environ.get("LIPREAD_REQUIRE_BROWSER") else pytest.skip)(MISSING)
        yield chromium


@pytest.fixture
def page(browser):
    """A page that may ask nothing of other sites, throw nothing, and run no injected script."""
    faults = []
    with browser.new_context(viewport={"width": 900, "height": 700}, permissions=["camera"]) as context:
        context.set_default_timeout(PATIENCE * 1000)
        context.add_init_script(RECORD_SPEECH)
        context.add_init_script(SLOW_CLOCK)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
        assert page.locator("img:not([src='icon.svg'])").count() == 0
    assert faults == []


def test_a_dropped_video_plays_with_captions_and_gives_subtitles(page, server):
    page.goto(server.url)
    expect(page.locator("#video")).to_be_visible()
    dropped = page.evaluate_handle(
        """async (name) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([await (await fetch("sample.mp4")).blob()], name));
            return transfer;
        }""",
        "talk.mp4",
    )
    page.dispatch_event("#video .screen", "drop", {"dataTransfer": dropped})
    expect(page.locator("#segments bdi")).to_have_text([SENTENCE])
    green = clip().words[1]
    page.eval_on_selector(
        "#video video",
        "(video, time) => { video.pause(); video.currentTime = time }",
        (green.start + green.end) / 2,
    )
    expect(page.locator("#video .caption mark")).to_have_text("green")
    assert page.eval_on_selector("#video canvas", INK)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download .srt").click()
    assert download.value.suggested_filename == "talk.srt"
    assert SENTENCE in download.value.path().read_text()


def test_a_bad_file_gets_its_reason(page, server):
    page.goto(server.url)
    expect(page.locator("#video")).to_be_visible()
    page.set_input_files("#file", {"name": MARKUP, "mimeType": "video/mp4", "buffer": b"no video"})
    expect(page.get_by_role("alert")).to_contain_text(f"{MARKUP}: not a video")


def test_live_captions_by_keyboard(page, server):
    page.goto(server.url)
    expect(page.locator("#video")).to_be_visible()
    for key in ("Tab", "ArrowRight", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("log")).to_contain_text(FROM_LIPS)
    assert page.eval_on_selector("#live canvas", INK)
    page.get_by_role("tab", name="Video").click()
    server.wait_for(streams=0)


def test_a_blocked_camera_gets_a_message(page, server):
    page.context.clear_permissions()
    page.goto(f"{server.url}/#live")
    page.get_by_role("button", name="Start the camera").click()
    expect(page.get_by_role("alert")).to_contain_text("camera")


def test_on_a_phone_a_phrase_is_recorded_mouthed_spoken_and_kept(page, cli, tmp_path):
    for phrase, sentence in [("../x", "thank you very much"), ("水をください", "mizu o kudasai")]:
        clip(sentence).write(tmp_path / "take.mp4")
        assert cli("phrases", "add", tmp_path / "my.phrases", phrase, tmp_path / "take.mp4").status == 0
    page.set_viewport_size({"width": 360, "height": 740})
    with serving(tmp_path, "--token", "s3cret/+=") as server:
        page.goto(f"{server.url}/#phrases")
        for token in ("wrong", "s3cret/+="):
            page.get_by_role("textbox", name="Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("#sign-in")).to_contain_text("That is not the token")
        page.get_by_label("A new phrase").fill(MARKUP)
        page.keyboard.press("Enter")
        expect(page.locator("#book bdi")).to_have_text(["../x", "水をください", MARKUP])
        expect(page.locator("#candidates .primary bdi")).to_have_text(MARKUP)
        expect(page.locator("#candidates button")).to_have_count(3)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth && !spoken.length")
        page.keyboard.press("1")
        assert page.evaluate("spoken") == [MARKUP]
        page.get_by_role("button", name="Keep as another take").click()
        expect(page.locator("#book li").last).to_contain_text("2 takes")
        assert len(PhraseBook.read(server.book).phrases[MARKUP]) == 2


def test_the_reference_lists_the_routes(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.get_by_role("heading", name="POST /v1/audio/transcriptions")).to_be_visible()
