import asyncio
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import numpy as np
import openai
import psutil
import pysubs2
import pytest
from support.serving import FROM_LIPS, MARKUP, PATIENCE, SENTENCE, clip, frame_message, serving, wait_until
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

import lipread
from lipread.errors import LipreadError
from lipread.media.encode import write_video
from lipread.server.app import create_app
from lipread.server.phrase_store import PhraseStore
from lipread.server.service import Service
from lipread.server.settings import ServerSettings

SAMPLE = lipread.SAMPLE.read_bytes()
TOKEN = "s3cret/+="
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="anything", max_retries=0) as stock:
        yield stock


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = ["--workers", 1, "--queue", 1, "--streams", 1, "--max-upload", 1, "--max-minutes", 0.1]
    with serving(
        tmp_path_factory.mktemp("strict"), "--token", TOKEN, "--allow-host", "proxy.test", *limits
    ) as server:
        yield server


def transcribe(client, model="whisper-1", **options):
    return client.audio.transcriptions.create(model=model, file=lipread.SAMPLE, **options)


@contextmanager
def sending(server, content, share, headers=None):
    """A connection on which this share of an upload has been sent."""
    request = httpx.Request("POST", server.url, files={"file": ("a.mp4", content)}, headers=headers)
    head = "".join(f"{key}: {value}\r\n" for key, value in request.headers.items())
    body = request.read()
    with socket.create_connection((request.url.host, request.url.port), PATIENCE) as connection:
        connection.sendall(f"POST /v1/audio/transcriptions HTTP/1.1\r\n{head}\r\n".encode())
        connection.sendall(body[: int(len(body) * share)])
        yield connection


def play(server, query, sentence=SENTENCE):
    with connect(server.live(query), max_queue=None) as live:
        for number, frame in enumerate(clip(sentence).frames):
            live.send(frame_message(frame, 100 + number / 25))
        live.send("finish")
        return list(iter(lambda: json.loads(live.recv(PATIENCE)), {"type": "finished"}))


def finals(events):
    return [event for event in events if event["type"] == "caption" and event["final"]]


def test_the_stock_client_gets_every_format(client):
    assert transcribe(client, language="en", temperature=0).text == SENTENCE
    assert transcribe(client, "grid", response_format="text") == SENTENCE + "\n"
    for kind in ("srt", "vtt"):
        (cue,) = pysubs2.SSAFile.from_string(transcribe(client, response_format=kind), kind)
        assert (cue.plaintext, cue.start) == (SENTENCE, pytest.approx(clip().words[0].start * 1000, abs=200))
    assert [model.id for model in client.models.list()] == ["grid"]


def test_verbose_json_fits_the_stock_clients_types(client):
    answer = transcribe(client, response_format="verbose_json", timestamp_granularities=["word", "segment"])
    checked = openai.types.audio.TranscriptionVerbose.model_validate(answer.to_dict())
    assert [word.word for word in checked.words] == SENTENCE.split()
    assert (checked.segments[0].text, checked.duration) == (SENTENCE, pytest.approx(3, abs=0.1))


@pytest.mark.parametrize("model", ["gird", str(lipread.SAMPLE.with_name("grid")), "../grid"])
def test_only_served_models_can_be_named(client, model):
    with pytest.raises(openai.NotFoundError) as refusal:
        transcribe(client, model)
    assert (refusal.value.code, refusal.value.param) == ("model_not_found", "model")


@pytest.mark.parametrize(
    ("content", "fields", "message"),
    [
        (b"", {}, "../mine.mp4: the file is empty"),
        (b"plain text" * 50, {}, "../mine.mp4: not a video"),
        (b"#EXTM3U\n#EXTINF:3,\nother.mp4\n", {}, "../mine.mp4: a playlist"),
        (b"x", {"response_format": "xml"}, "response_format: "),
        (b"x", {"face": "-1"}, "face: "),
        (b"x", {"stream": "true"}, "a file's transcript is not streamed"),
    ],
)
def test_a_bad_upload_is_told_why(server, content, fields, message):
    response = server.upload(content, "../mine.mp4", **fields)
    assert response.status_code == 400
    assert response.json()["error"]["message"].startswith(message)


@pytest.mark.parametrize(
    "body",
    [
        {"json": {"file": "a.mp4"}},
        {"data": {"file": "a.mp4"}},
        {"files": [("file", b"a"), ("file", b"b")]},
        {"content": b"rubbish", "headers": {"Content-Type": "multipart/form-data; boundary=x"}},
    ],
)
def test_a_malformed_request_gets_openais_error_shape(server, body):
    response = httpx.post(f"{server.url}/v1/audio/transcriptions", **body)
    assert (response.status_code, set(response.json()["error"])) == (
        400,
        {"message", "type", "param", "code"},
    )


def test_damage_is_reported_to_the_client(server, tmp_path):
    clip().write(tmp_path / "whole.mkv", sound=False)
    whole = (tmp_path / "whole.mkv").read_bytes()
    answer = server.upload(whole[: len(whole) // 2], "half.mkv", response_format="verbose_json").json()
    assert answer["warnings"][0].startswith("half.mkv: the file breaks off")


def test_the_api_describes_itself(server):
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    form = paths["/v1/audio/transcriptions"]["post"]["requestBody"]["content"]["multipart/form-data"]
    assert {"file", "model", "response_format"} <= set(form["schema"]["properties"])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "rebound.test"}, 403),
        ({"Host": "localhost.rebound.test", "Origin": "http://localhost.rebound.test"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_sites_are_refused(server, headers, status):
    assert httpx.get(f"{server.url}/v1/phrases", headers=headers).status_code == status


def test_other_sites_cannot_open_the_websocket(server):
    with pytest.raises(InvalidStatus, match="403"), connect(server.live(), origin="http://other.test"):
        pass


@pytest.mark.parametrize(
    "settings", [{"host": "0.0.0.0"}, {"host": ""}, {"allowed_hosts": ("proxy.test",)}, {"token": ""}]
)
def test_being_reachable_from_elsewhere_needs_a_token(settings):
    with pytest.raises(LipreadError, match="token"):
        ServerSettings(**settings)


def test_a_port_in_use_is_one_line(server, cli, tmp_path):
    outcome = cli("serve", "--port", httpx.URL(server.url).port, "--phrases", tmp_path / "book")
    assert (outcome.status, "cannot listen on 127.0.0.1" in outcome.err) == (1, True)


def test_the_token_guards_the_api_but_not_the_page(strict):
    assert httpx.get(f"{strict.url}/", headers={"Host": "proxy.test"}).status_code == 200
    assert strict.upload(SAMPLE, headers=BEARER).json() == {"text": SENTENCE}
    with (
        openai.OpenAI(base_url=f"{strict.url}/v1", api_key="wrong") as client,
        pytest.raises(openai.AuthenticationError),
    ):
        transcribe(client)
    assert httpx.get(f"{strict.url}/v1/phrases").status_code == 401
    with (
        pytest.raises(InvalidStatus, match="403"),
        connect(strict.live(), subprotocols=["lipread", "token.00"]),
    ):
        pass


def test_too_large_and_too_long_are_refused(strict, tmp_path):
    with sending(strict, bytes(2 << 20), 0, BEARER) as connection:
        assert b" 413 " in connection.recv(20)
    chunked = iter([b"--x\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\n", bytes(2 << 20)])
    headers = {**BEARER, "Content-Type": "multipart/form-data; boundary=x"}
    assert (
        httpx.post(f"{strict.url}/v1/audio/transcriptions", content=chunked, headers=headers).status_code
        == 413
    )
    write_video(tmp_path / "long.mp4", np.zeros((10, 32, 32), np.uint8), 1)
    assert (
        strict.upload((tmp_path / "long.mp4").read_bytes(), headers=BEARER).json()["error"]["code"]
        == "too_long"
    )


def test_past_the_queue_is_429_until_a_client_leaves(strict):
    strict.wait_for(files=0)
    with ExitStack() as stalled:
        for _ in range(2):
            stalled.enter_context(sending(strict, SAMPLE, 0.5, BEARER))
        strict.wait_for(files=2)
        response = strict.upload(SAMPLE, headers=BEARER)
        assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
    strict.wait_for(files=0)
    assert strict.upload(SAMPLE, headers=BEARER).status_code == 200


def test_live_streams_are_bounded(strict):
    with connect(strict.live(), additional_headers=BEARER):
        strict.wait_for(streams=1)
        with connect(strict.live(), additional_headers=BEARER) as second:
            assert json.loads(second.recv(PATIENCE))["error"]["code"] == "server_busy"
    strict.wait_for(streams=0)


def test_a_stalled_upload_gives_up_its_place(tmp_path):
    async def stall():
        yield b"--x\r\n"
        await asyncio.Event().wait()

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app(service))) as client:
            headers = {"Content-Type": "multipart/form-data; boundary=x"}
            return await client.post(
                "http://localhost/v1/audio/transcriptions", content=stall(), headers=headers
            )

    service = Service([], PhraseStore(tmp_path / "book"), ServerSettings(idle_seconds=0.01))
    assert (asyncio.run(post()).status_code, service.files.taken) == (408, 0)


def test_live_frames_give_partial_then_final_captions(server):
    events = play(server, "model=grid")
    (caption,) = finals(events)
    assert re.fullmatch(FROM_LIPS, caption["segment"]["text"])
    assert caption["segment"]["start"] == pytest.approx(100 + clip().words[0].start, abs=0.2)
    assert not next(event for event in events if event["type"] == "caption")["final"]
    frames = [event for event in events if event["type"] == "frame"]
    assert (len(frames), frames[30]["hint"]) == (len(clip().frames), None)
    assert (frames[30]["mouths"][0]["x"], frames[30]["mouths"][0]["y"]) == pytest.approx(
        (0.5, 0.61), abs=0.03
    )


@pytest.mark.parametrize(
    "message",
    [
        pytest.param(b"", id="empty"),
        pytest.param(bytes(100), id="no JPEG"),
        pytest.param("hello", id="text"),
        pytest.param(frame_message(np.zeros((64, 64, 3), np.uint8), float("nan")), id="no time"),
        pytest.param(frame_message(np.zeros((2000, 2000, 3), np.uint8), 0), id="too large"),
    ],
)
def test_a_bad_frame_ends_the_stream_with_a_reason(server, message):
    with connect(server.live()) as live:
        live.send(message)
        assert json.loads(live.recv(PATIENCE))["error"]["type"] == "invalid_request_error"
        with pytest.raises(ConnectionClosedError):
            live.recv(PATIENCE)


def test_phrases_are_enrolled_read_and_removed_as_plain_text(server, cli):
    url = f"{server.url}/v1/phrases"
    for phrase, sentence in [("../x", "thank you very much"), (MARKUP, SENTENCE)]:
        (caption,) = finals(play(server, "record=true", sentence))
        for _ in range(2):
            assert httpx.post(url, params={"phrase": phrase, "take": caption["take"]}).status_code == 200
    assert cli("phrases", "list", server.book).out == f" 1  ../x\n 1  {MARKUP}\n"
    assert server.upload(SAMPLE, model="phrases").json() == {"text": MARKUP}
    (caption,) = finals(play(server, "model=phrases"))
    assert [each["phrase"] for each in caption["segment"]["candidates"]] == [MARKUP, "../x"]
    assert httpx.post(url, params={"phrase": "x", "take": "unknown"}).status_code == 404
    assert httpx.post(url, params={"phrase": " ", "take": caption["take"]}).status_code == 400
    assert httpx.delete(url, params={"phrase": MARKUP}).json()["phrases"] == [{"phrase": "../x", "takes": 1}]
    cli("phrases", "remove", server.book, "../x")
    assert httpx.get(url).json()["phrases"] == []


def test_200_requests_from_16_clients(server, tmp_path):
    reader, videos = lipread.load(threads=1), {}
    for sentence in (SENTENCE, "bin blue at f two now", "lay white by q nine again"):
        write_video(tmp_path / "clip.mp4", clip(sentence).frames[12:66, 60:300:2, 120:360:2], 25)
        videos[reader.transcribe(tmp_path / "clip.mp4").text] = (tmp_path / "clip.mp4").read_bytes()
    assert len(videos) == 3
    # Large enough to be spooled to disk.
    rubbish = np.random.default_rng(0).bytes(3 << 20)

    def request(number):
        text, video = list(videos.items())[number % 3]
        if number % 10 < 2:
            with sending(server, *((video, 1) if number % 10 else (rubbish, 0.7))):
                return None
        content = {2: rubbish, 3: video[:500]}.get(number % 10, video)
        with httpx.Client(timeout=PATIENCE) as client:
            response = client.post(
                f"{server.url}/v1/audio/transcriptions", files={"file": (f"{number}", content)}
            )
        if response.status_code == 400:
            assert content is not video
            assert response.json()["error"]["message"].startswith(f"{number}: ")
        elif response.status_code != 429:
            assert response.json() == {"text": text}
        return response.status_code

    def usage_after(count):
        with ThreadPoolExecutor(16) as clients:
            statuses = list(clients.map(request, range(count)))
        assert statuses.count(200) > count / 3
        server.wait_for(files=0)
        wait_until(lambda: process.num_fds() <= open_files + 2)
        assert not list((server.folder / "tmp").glob("lipread-*"))
        return process.memory_info().rss / 1e6

    process = psutil.Process(server.pid)
    open_files = process.num_fds()
    warm = usage_after(32)
    assert usage_after(200) < warm + 30
