import asyncio
import base64
import io
import json
import os
import re
import signal
import socket
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import get_args

import cv2
import httpx
import numpy as np
import openai
import psutil
import pysubs2
import pytest
from pydantic import TypeAdapter
from support.serving import (
    CAMERA_RATE,
    FROM_LIPS,
    MARKUP,
    PATIENCE,
    SENTENCE,
    clip,
    frame_message,
    http,
    mouthing,
    open_live,
    resting,
    serving,
    wait_until,
)
from websockets.exceptions import ConnectionClosedError, InvalidStatus

import lipread
from lipread.errors import LipreadError
from lipread.face.settings import CropSettings
from lipread.media.decode import Media
from lipread.media.encode import write_video
from lipread.phrases.book import PhraseBook, Take
from lipread.server.app import create_app
from lipread.server.phrase_store import PhraseStore
from lipread.server.recording import BookRecogniser
from lipread.server.responses import DiarizedTranscription, VerboseTranscription, diarized_segments
from lipread.server.service import ALIASES, Service
from lipread.server.settings import ServerSettings

SAMPLE = lipread.SAMPLE.read_bytes()
TOKEN = "s3cret/+="
FRONT_END = "http://localhost:5173"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="anything", max_retries=0) as stock:
        yield stock


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = ["--workers", 1, "--queue", 1, "--streams", 1, "--max-upload", 1, "--max-minutes", 0.1]
    with serving(
        tmp_path_factory.mktemp("strict"),
        "--token",
        TOKEN,
        "--allow-host",
        "proxy.test",
        "--allow-origin",
        f"{FRONT_END}/",
        *limits,
    ) as server:
        yield server


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    """The stock client of a server with the default model, as in the manual."""
    with (
        serving(tmp_path_factory.mktemp("auto"), "-m", "auto") as server,
        openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0) as stock,
    ):
        yield stock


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
    with open_live(server.live(query)) as live:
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


def test_every_model_that_the_stock_client_names_is_served_with_its_usage(client):
    assert set(get_args(openai.types.AudioModel)) <= set(ALIASES)
    answer = transcribe(client, "gpt-transcribe", languages=["en"])
    checked = openai.types.audio.Transcription.model_validate(answer.to_dict())
    assert (checked.text, checked.usage.seconds) == (SENTENCE, pytest.approx(3, abs=0.1))


@pytest.mark.parametrize(
    ("kind", "shape"), [("verbose_json", VerboseTranscription), ("diarized_json", DiarizedTranscription)]
)
def test_an_answer_has_just_the_fields_that_are_described(server, kind, shape):
    answer = server.upload(
        SAMPLE, model="gpt-4o-transcribe-diarize", response_format=kind, include="logprobs"
    ).json()
    assert shape.model_validate(answer).model_dump(exclude_unset=True) == answer


def test_every_accepted_name_is_listed_and_can_be_retrieved(client):
    listed = list(client.models.list())
    assert [model.id for model in listed] == ["grid", "phrases", *ALIASES]
    assert [client.models.retrieve(model.id) for model in listed] == listed
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("gird")


def test_the_stock_client_streams_text_and_speakers(client, tmp_path):
    first, second = clip(), clip("bin blue at f two now")
    halves = [
        np.concatenate([first.frames, first.frames[[-1] * len(second.frames)]]),
        np.concatenate([second.frames[[0] * len(first.frames)], second.frames]),
    ]
    frames = np.concatenate([half[:, :, 80:-80] for half in halves], axis=2)
    write_video(tmp_path / "two.mp4", frames, 25, np.concatenate([first.audio, second.audio]))
    create, types = client.audio.transcriptions.create, openai.types.audio

    whole = create(model="grid", file=tmp_path / "two.mp4", response_format="diarized_json")
    whole = types.TranscriptionDiarized.model_validate(whole.to_dict())
    assert [(each.speaker, each.text[:8]) for each in whole.segments] == [
        ("A", "set gree"),
        ("B", "bin blue"),
    ]

    options = {"response_format": "diarized_json", "extra_body": {"speakers": ["Ann", "Bo"]}}
    stream = create(model="grid", file=tmp_path / "two.mp4", stream=True, **options)
    *events, done = TypeAdapter(list[types.TranscriptionStreamEvent]).validate_python(
        [each.to_dict() for each in stream]
    )
    assert [each.speaker for each in events if each.type == "transcript.text.segment"] == ["Ann", "Bo"]
    deltas = [each.delta for each in events if each.type == "transcript.text.delta"]
    assert (len(deltas), "".join(deltas), done.type, done.text) == (
        2,
        whole.text,
        "transcript.text.done",
        whole.text,
    )


def test_a_stream_has_logprobs_and_fails_as_the_stock_client_expects(client, tmp_path):
    delta, done = transcribe(client, stream=True, include=["logprobs"])
    assert (
        [each.token for each in delta.logprobs] == [each.token for each in done.logprobs] == SENTENCE.split()
    )
    with pytest.raises(openai.BadRequestError, match="not a video"):
        client.audio.transcriptions.create(model="grid", file=("a.mp4", b"text"), stream=True)
    write_video(tmp_path / "blank.mp4", np.zeros((10, 64, 64), np.uint8), 25)
    with pytest.raises(openai.APIError, match=r"blank\.mp4: no face"):
        list(client.audio.transcriptions.create(model="grid", file=tmp_path / "blank.mp4", stream=True))


def test_an_empty_result_says_why(server, client, tmp_path):
    doubted = transcribe(client, extra_body={"min_confidence": 1, "modality": "video"})
    assert (doubted.text, doubted.advice_code) == ("", "unsure")
    write_video(tmp_path / "still.mp4", clip().frames[[0] * 25], 25)
    still = (tmp_path / "still.mp4").read_bytes()
    advice = server.upload(still).json()["advice"]
    assert advice.startswith("no speech was found")
    assert server.upload(still, response_format="srt").headers["Lipread-Advice"] == advice


def test_an_empty_book_is_named_as_the_cause(tmp_path):
    reader = lipread.load("grid").with_recogniser(BookRecogniser(PhraseStore(tmp_path / "none")))
    assert "book is empty" in reader.transcribe(lipread.SAMPLE).advice


def test_openais_hints_are_accepted(client):
    hints = {
        "prompt": "GRID",
        "keywords": ["green"],
        "chunking_strategy": {"type": "server_vad", "threshold": 0.4},
    }
    assert transcribe(client, **hints).text == SENTENCE


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_model_that_cannot_translate_says_so(client):
    with pytest.raises(openai.BadRequestError, match="cannot translate"):
        client.audio.translations.create(model="whisper-1", file=lipread.SAMPLE.read_bytes())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_whisper_translates(whisper, shared):
    spanish = shared / "data/faults/captions/two-languages.flac"
    answer = whisper.audio.translations.create(
        model="whisper-1", file=spanish, response_format="verbose_json"
    )
    assert "invitation" in answer.text and (answer.task, answer.language) == ("translate", "en")


@pytest.mark.parametrize(
    "hint", [{"prompt": "Tod, Tod's bike, Ann and Tod."}, {"keywords": ["Tod", "Ann and Tod"]}]
)
def test_ordinary_speech_is_read_with_the_names_that_are_expected(whisper, shared, hint):
    options = {"file": shared / "data/english/studio/04.mp4", "extra_body": {"modality": "audio"}}
    assert "Tod " in whisper.audio.transcriptions.create(model="gpt-transcribe", **options, **hint).text


@pytest.mark.parametrize(("languages", "heard"), [(["fr"], {"fr"}), (["de", "en", "es"], {"en", "es"})])
def test_only_the_languages_that_are_given_are_heard(whisper, shared, languages, heard):
    file = shared / "data/faults/captions/two-languages.flac"
    options = {"response_format": "verbose_json", "languages": languages, "extra_body": {"min_confidence": 0}}
    answer = whisper.audio.transcriptions.create(model="gpt-transcribe", file=file, **options)
    assert {each["code"] for each in answer.languages} == heard
    assert answer.segments[-1].end > answer.duration - 1.5


def test_the_manuals_first_example_reads_ordinary_speech(whisper, shared, capsys):
    manual = (Path(__file__).parents[2] / "docs/server.md").read_text("utf-8")
    code = re.search(r"```python\n(.*?)```", manual, re.S)[1].replace(
        "http://127.0.0.1:8000/v1", str(whisper.base_url)
    )
    exec(code.replace("talk.mp4", (shared / "data/faults/captions/contractions.flac").as_posix()), {})
    assert "we can't wait" in capsys.readouterr().out


@pytest.mark.parametrize(("field", "value"), [("language", "yue"), ("languages", ["en", "yue"])])
def test_a_language_that_the_model_lacks_is_not_blamed_on_the_file(whisper, field, value):
    with pytest.raises(openai.BadRequestError, match="does not know Cantonese") as refusal:
        transcribe(whisper, "whisper-base", **{field: value})
    assert (refusal.value.code, refusal.value.param) == ("unsupported_value", field)


def test_the_speakers_are_those_of_the_command_even_for_a_face_that_comes_late(whisper, shared, tmp_path):
    frames = list(Media(shared / "data/english/studio/04.mp4").frames(25))
    pictures = np.stack([each.picture.resized(480, 270) for each in frames if each.picture])
    sound = np.concatenate([each.sound for each in frames if each.picture])
    # The voice is heard under a cutaway, and its face comes only after that has been read.
    unseen = np.zeros(25 * 32 * 640, np.float32)
    unseen[: len(sound)] = sound
    file, blank = tmp_path / "late.mp4", np.broadcast_to(np.uint8(0), (25 * 32, 270, 480, 3))
    write_video(file, np.concatenate([blank, pictures]), 25, np.concatenate([unseen, sound]))
    command = lipread.load(threads=1).transcribe(file, language="en").with_speakers("Ann")

    def events(kind):
        options = {"language": "en", "stream": True, "extra_body": {"speakers": "Ann"}}
        stream = whisper.audio.transcriptions.create(
            model="whisper-1", file=file, response_format=kind, **options
        )
        return [each.to_dict(warnings=False) for each in stream]

    *early, done = events("verbose_json")
    assert next(each["segment"]["face"] for each in early if each["type"] == "transcript.segment") is None
    expected = json.loads(command.to_json())["segments"]
    assert [{key: each[key] for key in expected[0]} for each in done["segments"]] == expected
    segments = [each for each in events("diarized_json") if each["type"] == "transcript.text.segment"]
    assert [each["speaker"] for each in segments] == [each["speaker"] for each in expected] == ["Ann", "Ann"]


def test_voices_with_no_face_have_letters_and_names_of_their_own():
    voices = [lipread.Segment(at, at + 1, "hello", voice=voice) for at, voice in enumerate([0, 1, 2, 0])]
    transcript = lipread.Transcript(tuple(voices), speakers=("", "", "A"), face_count=1)
    assert [each["speaker"] for each in diarized_segments(transcript)] == ["B", "A", "C", "B"]


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"speakers": "Ann,Bob"}, "Ann"),
        ({"speakers": "3=Ann,0=Bob"}, "Bob"),
        ({"speakers[]": "Bell, Ann"}, "Bell, Ann"),
        ({"speakers": ["Bell, Ann", "Bob"]}, "Bell, Ann"),
    ],
)
def test_speakers_are_named_as_a_list_or_as_for_the_command(server, fields, name):
    answer = server.upload(SAMPLE, response_format="verbose_json", **fields).json()
    assert answer["segments"][0]["speaker"] == name


def test_any_corrected_transcript_has_the_same_cues_and_labels_on_both_routes(server):
    random = np.random.default_rng(0)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    for _ in range(40):
        segments = [
            {
                "start": pick(0, 1, 2.5, 90),
                "end": pick(0, 1, 3, 100),
                "text": pick("", " ", "Yes.", "ที่นี่" * 30, "one two three " * 9),
                "words": pick([], [{"word": pick("", "Yes.", "two"), "start": pick(0, 5), "end": 2}]),
                **pick({}, {"face": 0}, {"face": 3}, {"voice": 0}, {"voice": 2}),
            }
            for _ in range(random.integers(4))
        ]
        body = {"segments": segments, "face_count": pick(0, 5), "speakers": pick([], [""], ["", "Bo"] * 4)}
        shown = http.post(f"{server.url}/v1/captions", json=body).json()
        srt = http.post(f"{server.url}/v1/subtitles", json=body | {"format": "srt"}).text
        written = [cue.plaintext.split("\n") for cue in pysubs2.SSAFile.from_string(srt, "srt")]
        assert [cue["lines"] for cue in shown["captions"]] == written
        labels = {each["label"] for each in shown["speakers"]} if shown["labelled"] else {""}
        faceless = {"Off screen"} if any({"face", "voice"}.isdisjoint(each) for each in segments) else set()
        assert {cue["speaker"] for cue in shown["captions"]} <= labels | faceless


@pytest.mark.parametrize(
    ("transcript", "sound_only", "message"),
    [("{", False, "transcript: Invalid JSON"), ('{"segments": []}', True, "a.wav: there is no picture")],
)
def test_a_video_that_cannot_be_captioned_is_told_why_and_leaves_nothing(
    server, transcript, sound_only, message
):
    with wave.open(content := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(32000))
    files = {"file": ("a.wav", content.getvalue() if sound_only else SAMPLE)}
    response = http.post(f"{server.url}/v1/captioned-videos", files=files, data={"transcript": transcript})
    assert (response.status_code, server.uploads) == (400, [])
    assert response.json()["error"]["message"].startswith(message)


@pytest.mark.parametrize("kind", ["mp4", "webm"])
def test_a_preview_keeps_the_picture_and_the_sound_in_time(server, tmp_path, kind):
    frames, sound = np.zeros((50, 51, 1001), np.uint8), np.zeros(32000, np.float32)
    frames[25:], sound[16000:] = 200, np.sin(np.arange(16000) / 5) / 2
    write_video(tmp_path / "wide.mkv", frames, 25, sound)
    files = {"file": (tmp_path / "wide.mkv").read_bytes()}
    response = http.post(f"{server.url}/v1/previews", files=files, data={"format": kind})
    (tmp_path / "preview").write_bytes(response.content)

    def onsets(path):
        ticks = [(each.picture, each.sound) for each in Media(path).frames(25) if each.picture]
        lit = [picture.resized(4, 4).mean() > 100 for picture, _ in ticks]
        return lit.index(True), [samples.std() > 0.2 for _, samples in ticks].index(True)

    assert onsets(tmp_path / "preview") == pytest.approx(onsets(tmp_path / "wide.mkv"), abs=2)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_leaves_no_upload_behind(tmp_path, name):
    # Half an hour at one picture in 10 s, which is long to read, and padded to be spooled to disk.
    write_video(tmp_path / "long.mp4", clip().frames[[0] * 180, ::2, ::2], Fraction(1, 10))
    content = (tmp_path / "long.mp4").read_bytes() + bytes(3 << 20)
    with serving(tmp_path) as server, sending(server, content, 0.5):
        url = f"{server.url}/v1/audio/transcriptions"
        with http.stream("POST", url, files={"file": content}, data={"stream": "true"}) as reading:
            assert reading.status_code == 200
            os.kill(server.pid, getattr(signal, name))
            wait_until(lambda: psutil.Process(server.pid).status() == psutil.STATUS_ZOMBIE)
    assert (server.uploads, "Cancel" in server.log) == ([], False)


def test_a_client_that_leaves_a_stream_stops_its_reading(server, tmp_path):
    write_video(tmp_path / "long.mp4", clip().frames[[0] * 350, ::2, ::2], Fraction(1, 10))
    files, url = {"file": (tmp_path / "long.mp4").read_bytes()}, f"{server.url}/v1/audio/transcriptions"
    with http.stream(
        "POST", url, files=files, data={"stream": "true", "response_format": "verbose_json"}
    ) as reading:
        events = (json.loads(line.removeprefix("data:")) for line in reading.iter_lines() if line)
        started, progress = next(events), next(events)
    assert (started["model"], started["video_codec"], started["audio_codec"]) == ("grid", "h264", None)
    assert (progress["type"], progress["duration"]) == ("transcript.progress", 3500)
    server.wait_for(files=0)


def test_auto_serves_both_its_models_and_says_when_one_cannot_be_had(tmp_path, monkeypatch, server):
    # The shared server stands in for a mirror that lacks the model.
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("LIPREAD_CACHE", str(tmp_path / "cache"))
    with serving(tmp_path, "-m", "auto") as auto:
        models = {each["id"]: each for each in http.get(f"{auto.url}/v1/models").json()["data"]}
        assert list(models) == ["auto", "grid", "whisper-base", "phrases", *ALIASES]
        assert ("fr" in models["auto"]["languages"], models["grid"]["languages"]) == (True, [])
        assert auto.upload(SAMPLE, model="grid").json()["text"] == SENTENCE
        response = auto.upload(SAMPLE, model="whisper-base")
        assert (response.status_code, response.json()["error"]["code"]) == (503, "model_unavailable")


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
        (b"x", {"stream": "true", "response_format": "srt"}, "stream: srt cannot be streamed"),
        (b"x", {"grammar": "yes | no"}, "grammar: not a field"),
        (b"x", {"known_speaker_names[]": "Ann"}, "known_speaker_names: not a field"),
        (b"x", {"include[]": "mouths"}, "include: mouths needs"),
        (b"x", {"language": "klingon"}, "language: unknown language"),
        (b"x", {"languages": "en,klingon"}, "languages: unknown language 'klingon'"),
        (b"x", {"languages[]": "en", "language": "en"}, "languages: give either"),
        (b"x", {"speakers": "0=Ann,0=Bob"}, "speakers: names speaker 0 twice"),
        (b"x", {"min_confidence": "nan"}, "min_confidence: "),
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
    response = http.post(f"{server.url}/v1/audio/transcriptions", **body)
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
    response = http.get(f"{server.url}/openapi.json")
    description = response.json()
    assert set(re.findall(r'"\$ref":"#/components/schemas/(\w+)"', response.text)) == set(
        description["components"]["schemas"]
    )
    route = description["paths"]["/v1/audio/transcriptions"]["post"]
    assert (route["security"], set(route["responses"])) == ([{"token": []}], {"200", "4XX"})
    form = route["requestBody"]["content"]["multipart/form-data"]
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
    assert http.get(f"{server.url}/v1/phrases", headers=headers).status_code == status


def test_other_sites_cannot_open_the_websocket(server):
    with pytest.raises(InvalidStatus, match="403"), open_live(server.live(), origin="http://other.test"):
        pass


@pytest.mark.parametrize(
    "settings",
    [
        {"host": "0.0.0.0"},
        {"host": ""},
        {"allowed_hosts": ("proxy.test",)},
        {"allowed_origins": ("http://localhost:5173",)},
        {"token": ""},
    ],
)
def test_being_reachable_from_elsewhere_needs_a_token(settings):
    with pytest.raises(LipreadError, match="token"):
        ServerSettings(**settings)


def test_a_port_in_use_is_one_line(server, cli, tmp_path):
    outcome = cli("serve", "--port", httpx.URL(server.url).port, "--phrases", tmp_path / "book")
    assert (outcome.status, "cannot listen on 127.0.0.1" in outcome.err) == (1, True)


def test_the_token_guards_the_api_but_not_the_page(strict):
    assert http.get(f"{strict.url}/", headers={"Host": "proxy.test"}).status_code == 200
    assert strict.upload(SAMPLE, headers=BEARER).json()["text"] == SENTENCE
    with (
        openai.OpenAI(base_url=f"{strict.url}/v1", api_key="wrong") as client,
        pytest.raises(openai.AuthenticationError),
    ):
        transcribe(client)
    assert http.get(f"{strict.url}/v1/phrases").status_code == 401
    with (
        pytest.raises(InvalidStatus, match="403"),
        open_live(strict.live(), subprotocols=["lipread", "token.00"]),
    ):
        pass


def test_only_an_allowed_origin_gets_through(strict):
    for origin, status, allowed in [(FRONT_END, 200, FRONT_END), ("http://localhost:5174", 403, None)]:
        response = http.get(f"{strict.url}/v1/models", headers={"Origin": origin, **BEARER})
        assert (response.status_code, response.headers.get("Access-Control-Allow-Origin")) == (
            status,
            allowed,
        )
    with open_live(strict.live(), origin=FRONT_END, additional_headers=BEARER) as live:
        live.send("finish")
        assert json.loads(live.recv(PATIENCE)) == {"type": "finished"}
    strict.wait_for(streams=0)


def test_too_large_and_too_long_are_refused(strict, tmp_path):
    with sending(strict, bytes(2 << 20), 0, BEARER) as connection:
        assert b" 413 " in connection.recv(20)
    chunked = iter([b"--x\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\n", bytes(2 << 20)])
    headers = {**BEARER, "Content-Type": "multipart/form-data; boundary=x"}
    assert (
        http.post(f"{strict.url}/v1/audio/transcriptions", content=chunked, headers=headers).status_code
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
    with open_live(strict.live(), additional_headers=BEARER):
        strict.wait_for(streams=1)
        with open_live(strict.live(), additional_headers=BEARER) as second:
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
    with open_live(server.live()) as live:
        live.send(message)
        assert json.loads(live.recv(PATIENCE))["error"]["type"] == "invalid_request_error"
        with pytest.raises(ConnectionClosedError):
            live.recv(PATIENCE)


def test_phrases_are_enrolled_read_and_removed_as_plain_text(server, cli):
    url = f"{server.url}/v1/phrases"
    for phrase, sentence in [("../x", "thank you very much"), (MARKUP, SENTENCE)]:
        (caption,) = finals(play(server, "record=true", sentence))
        for _ in range(2):
            assert http.post(url, params={"phrase": phrase, "take": caption["take"]}).status_code == 200
    assert cli("phrases", "list", server.book).out == f" 1  ../x\n 1  {MARKUP}\n"
    assert server.upload(SAMPLE, model="phrases").json()["text"] == MARKUP
    (caption,) = finals(play(server, "model=phrases"))
    assert [each["phrase"] for each in caption["segment"]["candidates"]] == [MARKUP, "../x"]
    assert http.post(url, params={"phrase": "x", "take": "unknown"}).status_code == 404
    assert http.post(url, params={"phrase": " ", "take": caption["take"]}).status_code == 400
    assert http.delete(url, params={"phrase": MARKUP}).json()["phrases"] == [{"phrase": "../x", "takes": 1}]
    cli("phrases", "remove", server.book, "../x")
    assert http.get(url).json()["phrases"] == []


def record(server, *parts, query="record=true"):
    """The final captions for these frames. None stands for one that is lost on the way."""
    with open_live(server.live(query)) as live:
        for number, frame in enumerate(frame for part in parts for frame in part):
            if frame is not None:
                live.send(frame_message(frame, number / CAMERA_RATE))
        live.send("finish")
        return finals(iter(lambda: json.loads(live.recv(PATIENCE)), {"type": "finished"}))


def test_a_take_is_whole_through_a_pause(server):
    (caption,) = record(server, resting(0.6), mouthing(), resting(0.9), mouthing(), resting(0.6))
    assert (
        len(Take(base64.b64decode(caption["image"])).crops())
        >= (2 * len(mouthing()) / CAMERA_RATE + 0.7) * PhraseBook().frame_rate
    )


def test_a_take_that_repeats_itself_is_doubted(server):
    (caption,) = record(server, resting(0.6), mouthing(), mouthing(), mouthing(), resting(0.6))
    url = f"{server.url}/v1/phrases"
    answer = http.post(url, params={"phrase": "thrice", "take": caption["take"]}).json()
    http.post(f"{url}/undo", json=answer["undo"])
    assert "more than once" in answer["doubt"]


def test_a_take_that_is_another_phrase_is_kept_with_a_doubt(enrolled):
    (caption,) = record(enrolled, resting(0.6), mouthing(), resting(0.6))
    url = f"{enrolled.url}/v1/phrases?phrase=thank you"
    answer = http.post(url, content=base64.b64decode(caption["image"])).json()
    assert (answer["phrases"][0], MARKUP in answer["doubt"]) == ({"phrase": "Thank you", "takes": 2}, True)


def test_the_end_of_a_phrase_is_read_but_is_no_take(enrolled):
    parts = resting(0.6), mouthing(), resting(0.9), mouthing(), resting(0.6)
    captions = record(enrolled, *parts, query="model=phrases")
    assert [(each["segment"]["text"], each.get("problem_code")) for each in captions] == [
        (MARKUP, None),
        (MARKUP, "too_early"),
    ]


@pytest.mark.parametrize("seconds", [11, 19])
def test_no_piece_of_an_overlong_take_is_offered(server, seconds):
    captions = record(server, resting(0.6), (mouthing() * 20)[: seconds * CAMERA_RATE], resting(0.6))
    assert {(each["take"], each["problem_code"]) for each in captions} == {(None, "too_long")}


def test_a_take_with_a_piece_missing_is_refused(server):
    lost = record(server, resting(0.6), mouthing(), [None] * 10, mouthing(), resting(0.6))
    late = record(server, mouthing()[8:], resting(0.6))
    assert [(each["take"], each["problem_code"]) for each in lost + late] == [
        (None, "incomplete"),
        (None, "too_early"),
    ]


@pytest.mark.parametrize("shape", [(960, 64), (96 * 600, 96), (100, 96)])
def test_only_a_takes_image_enters_the_book(enrolled, shape):
    before, image = enrolled.book.read_bytes(), cv2.imencode(".jpg", np.zeros(shape, np.uint8))[1].tobytes()
    response = http.post(f"{enrolled.url}/v1/phrases?phrase=x", content=image)
    assert (response.status_code, enrolled.book.read_bytes()) == (400, before)


@pytest.mark.parametrize(
    ("crop", "message"),
    [
        ({"width": 9000, "height": 9000}, "grey squares"),
        ({"colour": "rgb"}, "grey squares"),
        ({"width": 64, "height": 64}, "is empty"),
    ],
)
def test_a_loaded_book_cannot_spoil_how_takes_are_cropped(server, tmp_path, crop, message):
    PhraseBook(crop=CropSettings(**crop)).write(tmp_path / "odd")
    response = http.post(f"{server.url}/v1/phrases/book", files={"file": (tmp_path / "odd").read_bytes()})
    assert response.status_code == 400
    assert message in response.json()["error"]["message"]


def test_200_requests_from_16_clients(server, tmp_path):
    reader, videos = lipread.load("grid", threads=1), {}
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
            assert response.json()["text"] == text
        return response.status_code

    def usage_after(count):
        with ThreadPoolExecutor(16) as clients:
            statuses = list(clients.map(request, range(count)))
        assert statuses.count(200) > count / 3
        server.wait_for(files=0)
        assert not server.uploads
        return process.memory_info().rss / 1e6

    process = psutil.Process(server.pid)
    # Each worker opens the face networks at its first file, and keeps them.
    warm, open_files = usage_after(32), process.num_fds()
    assert usage_after(200) < warm + 30
    wait_until(lambda: process.num_fds() <= open_files + 2)
