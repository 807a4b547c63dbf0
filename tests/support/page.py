"""Using the page in a browser, with the server's own answers or with scripted ones."""

import json

from playwright.sync_api import expect
from support.serving import wait_until

import lipread

INK = "(canvas) => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"
# The answer to the latest upload is whatever the test passes to `answer`. `uploads` has each one's fields.
SCRIPTED_ANSWER = """
    const realFetch = fetch;
    window.uploads = [];
    window.fetch = (path, options) => !path.endsWith("transcriptions") ? realFetch(path, options) :
        Promise.resolve(new Response(new ReadableStream({ start(stream) {
            uploads.push({ ...Object.fromEntries(options.body), file: options.body.get("file").name });
            window.answer = (text) => stream.enqueue(new TextEncoder().encode(text));
            options.signal.onabort = () => { window.aborted = true; stream.error(options.signal.reason); };
        } })));
"""
STARTED = {"type": "transcript.started", "model": "grid", "video_codec": "h264", "audio_codec": "aac"}


def open_page(page, server, tab="video"):
    page.goto(f"{server.url}/#{tab}")
    expect(page.locator("#model option").first).to_be_attached()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def words(page):
    return page.locator("#segments textarea")


def labels(page):
    return page.locator("#segments .name")


def wait_for_transcript(page):
    expect(page.locator("#close")).to_be_visible()


def seek(page, seconds):
    wait_until(lambda: page.eval_on_selector("#video video", "(video) => video.readyState > 0"))
    page.eval_on_selector(
        "#video video", "(video, time) => { video.pause(); video.currentTime = time }", seconds
    )


def download(page, name):
    with page.expect_download() as event:
        press(page, name)
    return event.value


def downloaded(page, kind):
    file = download(page, f"Download .{kind}")
    return file.suggested_filename, file.path().read_text(encoding="utf-8")


def start_scripted(page, server, files=lipread.SAMPLE):
    page.add_init_script(SCRIPTED_ANSWER)
    open_page(page, server)
    page.set_input_files("#file", files)
    uploads(page, 1)


def uploads(page, count):
    """The fields of each upload, once there have been this many."""
    wait_until(lambda: page.evaluate("uploads.length") >= count)
    return page.evaluate("uploads")


def answer(page, *events):
    page.evaluate("(text) => answer(text)", "".join(f"data: {json.dumps(event)}\n\n" for event in events))


def segment(start, text, sure=True, seconds=0.1, **speaker):
    fields = {
        "start": start,
        "end": start + seconds,
        "text": text,
        "confidence": 0.9,
        "sure": sure,
        "words": [],
    }
    return {
        "type": "transcript.segment",
        "segment": fields | {"face": None if "voice" in speaker else 0} | speaker,
    }


def done(*events, face_count=1):
    """The last event, with the segments of these."""
    fields = {"model": "grid", "warnings": [], "face_count": face_count}
    return {"type": "transcript.text.done", "segments": [each["segment"] for each in events], **fields}
