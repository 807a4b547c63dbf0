import json
import threading

import numpy as np
import pytest
from support.sample import SENTENCE, sample_frames, sample_sound

import lipread
from lipread.pipeline import live_source
from lipread.pipeline.live_source import MAX_BACKLOG_S, Moment, keep_up
from lipread.recognisers.windows import CachedState

SPEECH = (0.79, 2.31)


@pytest.fixture(scope="module")
def reader():
    return lipread.load("grid")


def film(stream, rate=25, start=0.0, seconds=3, sound=False):
    """Each caption, with the time of the picture that brought it."""
    captions = []
    for index in range(seconds * rate):
        new = stream.push(sample_frames()[min(round(index * 25 / rate), 74)], start + index / rate)
        if sound:
            new += stream.push_sound(sample_sound()[index * 16000 // rate : (index + 1) * 16000 // rate])
        captions += [(start + index / rate, caption) for caption in new]
    return captions


def finals(captions):
    return [caption.segment for caption in captions if caption.final and caption.segment.text]


@pytest.mark.parametrize(("rate", "start", "sound"), [(25, 0, False), (30, 5000.5, True), (60, -1, False)])
def test_partials_lead_to_one_final_on_the_callers_clock(reader, rate, start, sound):
    stream = reader.stream(sound=sound)
    times, captions = zip(*film(stream, rate, start, sound=sound), strict=True)
    [segment] = finals([*captions, *stream.finish()])
    assert (segment.text, segment.sure, segment.face) == (SENTENCE, True, 0)
    assert (segment.start - start, segment.end - start) == pytest.approx(SPEECH, abs=0.2)
    assert not captions[0].final
    assert times[0] - start < SPEECH[1]


def test_promised_sound_that_never_comes_does_not_hold_up_the_lips(reader):
    captions = [caption for _, caption in film(reader.stream(sound=True), seconds=4)]
    assert [segment.text for segment in finals(captions)] == [SENTENCE]


def test_sound_alone_can_be_streamed_in_pieces_of_any_size(reader):
    stream = reader.stream(modality="audio")
    captions = [each for piece in np.array_split(sample_sound(), 37) for each in stream.push_sound(piece)]
    assert [(each.text, each.face) for each in finals(captions + stream.finish())] == [(SENTENCE, None)]


def test_a_leap_in_time_is_not_filled_with_frames(reader):
    seen = []
    stream = reader.stream(watch=seen.append)
    captions = [caption for start in (0, 1e9) for _, caption in film(stream, start=start)]
    assert [round(segment.start) for segment in finals(captions + stream.finish())] == [1, 1e9 + 1]
    assert len(seen) == 150


def test_bad_pictures_times_and_sound_are_refused(reader):
    stream, picture = reader.stream(sound=True), sample_frames()[0]
    for push in (
        lambda: stream.push(picture.astype(float), 0),
        lambda: stream.push(picture, float("nan")),
        lambda: stream.push_sound(np.zeros(640, np.int16)),
        lambda: stream.push_sound(np.zeros((640, 2), np.float32)),
    ):
        with pytest.raises(lipread.LipreadError):
            push()


@pytest.mark.parametrize(
    ("change", "hint"),
    [
        (lambda picture: picture, None),
        (lambda picture: picture // 5, "more light"),
        (lambda picture: picture[::4, ::4], "Move closer"),
        (lambda picture: 0 * picture + 128, "No face"),
    ],
)
def test_hints_say_what_to_change(reader, change, hint):
    stream = reader.stream()
    for index in range(6):
        stream.push(change(sample_frames()[index]), index / 25)
    assert stream.hint is None if hint is None else hint in stream.hint


def test_cached_state_gives_the_outputs_of_one_whole_run():
    from support.tiny_models import random_clip, tiny_info, tiny_model

    from lipread.models.torch_network import ModuleNetwork

    model = tiny_model("streaming-swinlip")
    info = tiny_info(model).model_copy(update={"causal": True})
    network, (video, _) = ModuleNetwork(model, info), random_clip(info, 24)
    whole, scorer = network.run(video, None).log_probs, CachedState(network, context=5)
    for start, stop in [(3, 4), (3, 9), (3, 9), (7, 16), (18, 24)]:
        rows = scorer.log_probs(
            range(start, stop), range(stop), lambda part: (video[part.start : part.stop], None)
        )
        np.testing.assert_allclose(rows, whole[start:stop], atol=1e-4)


def test_a_caller_that_falls_behind_skips_ahead():
    all_sent = threading.Event()

    def minute():
        yield from (Moment(index / 25, None) for index in range(1500))
        all_sent.set()

    moments = keep_up(minute(), "camera")
    next(moments)
    all_sent.wait()
    assert all(moment.time >= 59.9 - MAX_BACKLOG_S for moment in moments)


def test_a_camera_that_goes_dead_gets_a_message():
    unplugged = threading.Event()

    def dead():
        unplugged.wait()
        yield from ()

    with pytest.raises(lipread.LipreadError, match="camera 0: no picture has come"):
        next(keep_up(dead(), "camera 0", max_wait_s=0.05))
    unplugged.set()


def test_the_command_names_a_missing_camera_or_file(cli):
    for source, name in [("97", "camera 97"), ("missing.mp4", "missing.mp4")]:
        outcome = cli("live", source)
        [line] = outcome.err.splitlines()
        assert outcome.status == 1
        assert line.startswith(f"error: {name}: ")


def test_the_command_plays_a_file(cli, monkeypatch):
    # A busy test machine must not skip the sentence.
    monkeypatch.setattr(live_source, "MAX_BACKLOG_S", 60)
    *partials, final = map(
        json.loads, cli("live", lipread.SAMPLE, "-m", "grid", "-f", "json").out.splitlines()
    )
    assert (final["final"], final["text"]) == (True, SENTENCE)
    assert {line["final"] for line in partials} == {False}


def test_sound_that_came_before_any_picture_is_not_read_by_the_next_use(reader):
    stream = reader.stream(sound=True)
    stream.push_sound(sample_sound())
    assert stream.finish() == []
    captions = [each for index in range(75) for each in stream.push(sample_frames()[0], index / 25)]
    assert finals(captions + stream.finish()) == []
