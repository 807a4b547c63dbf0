import inspect
import io
import pickle
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.scripted import GRAMMAR, RATE, TOKENS, lips, play, script, scripted_reader, voice

from lipread.activity.endpointing import (
    ISOLATED_PHRASES,
    EndpointingOptions,
    PhraseEndpointer,
    trim_to_speech,
)
from lipread.recognisers.protocol import RecogniserSpec
from lipread.text.segments import Segment

A, B = "go red now", "stop blue soon"
sentences = st.tuples(*map(st.sampled_from, [("go", "stop"), ("red", "blue"), ("now", "soon")])).map(" ".join)
pauses = st.sampled_from([0, 0, 0, 1, 3, 9, 21, 49, 52, 130])
either_way = pytest.mark.parametrize("live", [False, True], ids=["file", "live"])


@pytest.mark.parametrize(
    ("live", "model"),
    [
        (False, {}),
        (False, {"grammar": None}),
        (False, {"grammar": None, "causal": True}),
        (True, {}),
        (True, {"causal": True}),
        (True, {"grammar": None}),
    ],
    ids=str,
)
@settings(max_examples=5, phases=[Phase.generate])
@given(speech=st.lists(st.tuples(sentences, pauses), min_size=12, max_size=22), lead=st.integers(5, 260))
def test_no_word_is_lost_doubled_or_moved_at_a_join(live, model, speech, lead):
    tokens = script(lead, *(part for pair in speech for part in pair), 5)
    segments = play(scripted_reader(**model), [lips(tokens)], live=live).segments
    words = [word for segment in segments for word in segment.words]
    assert [word.word for word in words] == " ".join(text for text, _ in speech).split()
    assert all(TOKENS[tokens[int((word.start + word.end) / 2 * RATE)]] == word.word for word in words)
    assert all(earlier.end <= later.start for earlier, later in pairwise(segments))
    if model.get("grammar", GRAMMAR):
        assert [segment.text for segment in segments] == [text for text, _ in speech]


def test_minutes_without_a_pause_are_read_in_bounded_windows():
    reader = scripted_reader(grammar=None)
    segments = play(reader, [lips(script(9, *[A, B] * 40, 9))]).segments
    assert " ".join(segment.text for segment in segments) == " ".join([A, B] * 40)
    assert max(reader.network.calls) < 20 * RATE


@either_way
@pytest.mark.parametrize("pause", [10, 40])
def test_a_pause_does_not_split_a_sentence_of_the_grammar(live, pause):
    tokens = script(225, "go red", pause, "now", 20, "stop", pause, "blue soon", 9)
    assert play(scripted_reader(), [lips(tokens)], live=live).said == [(0, A), (0, B)]


def test_accepting_every_guess_does_not_change_where_speech_is_cut():
    faces = [lips(script(20, "go red", 20, "now", 20, "stop", 70))]
    usual, lenient = (play(scripted_reader(), faces, live=True, min_confidence=least) for least in (None, 0))
    assert usual.said == [(0, A)]
    assert lenient.said == [(0, segment.text) for segment in usual.segments] != usual.said


@pytest.mark.parametrize("frames", [8, 60, 700])
@pytest.mark.parametrize("grammar", [GRAMMAR, None], ids=["grammar", "free"])
def test_speech_in_which_the_model_sees_no_word_is_reported_as_unsure(frames, grammar):
    crops = lips(np.ones(frames, int))
    crops[:, 0, 0] = lips(script(1))[0, 0, 0]
    segments = [caption.segment for _, caption in play(scripted_reader(grammar), [crops]).captions]
    assert segments
    assert not any(segment.sure for segment in segments)


def test_a_causal_model_sees_each_frame_once():
    reader, tokens = scripted_reader(causal=True), script(9, *[A, 6] * 6, 9)
    assert len(play(reader, [lips(tokens)], live=True).said) == 6
    assert sum(reader.network.calls) <= len(tokens)


@either_way
def test_a_still_face_never_reaches_the_network(live):
    reader = scripted_reader()
    assert play(reader, [lips(script(300))], live=live).captions == []
    assert reader.network.calls == []


def bytes_held(transcriber):
    class WithoutFunctions(pickle.Pickler):
        def persistent_id(self, value):
            return "function" if inspect.isfunction(value) else None

    WithoutFunctions(file := io.BytesIO()).dump(transcriber)
    return file.tell()


@either_way
def test_what_is_held_does_not_grow(live):
    def held(repeats):
        reader = scripted_reader()
        transcriber = play(reader, [lips(script(*[10, A, 16] * repeats))], live=live).transcriber
        reader.network.calls.clear()
        return bytes_held(transcriber)

    assert held(40) < 1.25 * held(10)


def test_live_partials_grow_and_the_final_comes_soon_after_the_lips_stop():
    captions = play(scripted_reader(), [lips(script(20, A, 100))], live=True).captions
    *partials, (when, final) = captions
    assert [caption.segment.text for _, caption in partials] == ["go", "go red", A]
    assert not any(caption.final for _, caption in partials)
    assert [caption.segment.confidence for _, caption in partials[:2]] == [0, 0]
    assert (final.final, final.segment.text) == (True, A)
    assert when - 44 / RATE < 0.4


def test_an_abandoned_sentence_ends_its_partial_and_gives_no_text():
    played = play(scripted_reader(), [lips(script(20, "go", 100))], live=True)
    (_, first), *_, (when, last) = played.captions
    assert (first.final, last.final, played.said) == (False, True, [])
    assert when < 4


@either_way
def test_sound_goes_to_the_face_that_speaks_in_turn(live):
    left, right = script(10, A, 4 + 24, 20), script(10 + 24, 4, B, 20)
    played = play(scripted_reader(), [lips(left), lips(right)], voice(left + right), live=live)
    assert played.said == [(0, A), (1, B)]


@pytest.mark.parametrize("heard", [0, 1])
def test_of_two_faces_that_move_at_once_only_one_gets_the_sound(heard):
    tokens = [script(20, A, 20), script(20, B, 20)]
    played = play(scripted_reader(), [lips(each) for each in tokens], voice(tokens[heard]))
    assert played.said == [(0, A), (1, B)]


def test_a_face_is_paired_with_its_own_sound():
    seen, heard = script(20, "go red soon", 20), script(20, A, 20)
    assert play(scripted_reader(), [lips(seen)], voice(heard)).said == [(0, A)]
    assert play(scripted_reader(), [lips(seen)], voice(heard), modality="video").said == [(0, "go red soon")]


def test_a_voice_behind_a_still_face_is_credited_to_nobody():
    face, sound = lips(script(20, A, 90)), voice(script(20, A, 30, B, 36))
    assert play(scripted_reader(), [face], sound).said == [(0, A), (None, B)]
    assert play(scripted_reader(), [face], sound, face=0).said == [(0, A)]


def test_the_words_of_a_face_that_has_left_are_not_read_again_from_the_sound():
    tokens = script(215, A, 300)
    assert play(scripted_reader(), [lips(tokens[:245])], voice(tokens)).said == [(0, A)]


def test_sound_that_makes_no_sense_gives_way_to_the_lips():
    played = play(scripted_reader(), [lips(script(20, A, 20))], voice(script(20, "now go stop", 20)))
    assert played.said == [(0, A)]


@either_way
def test_the_lips_do_not_supply_a_word_where_the_voice_says_one_that_the_grammar_lacks(live):
    seen, heard = script(20, "go blue now", 70), script(20, "go red now", 70)
    played = play(scripted_reader(GRAMMAR.replace("red", "stop")), [lips(seen)], voice(heard), live=live)
    assert played.said == [(0, "go now")]


def test_a_sentence_whose_sound_breaks_off_among_whole_ones_is_read_from_the_lips():
    seen = script(20, *[A, 10] * 4, B, 20)
    sound = [*voice(script(20, *[A, 10] * 4, "stop")), *[None] * 2, *voice(script("go"))]
    assert play(scripted_reader(), [lips(seen)], sound).said == [(0, A)] * 4 + [(0, B)]


def test_sure_sentences_are_read_once_although_a_reading_ends_inside_one():
    reader, tokens = scripted_reader(), script(20, *[A, 4] * 20, 20)
    assert play(reader, [lips(tokens)], voice(tokens)).said == [(0, A)] * 20
    assert sum(reader.network.calls) < 1.3 * len(tokens)


def test_sound_that_ends_in_mid_sentence_is_not_used():
    played = play(scripted_reader(), [lips(script(20, A, 20))], voice(script(20, "stop")))
    assert played.said == [(0, A)]


def test_one_face_can_be_chosen():
    faces = [lips(script(20, A, 20)), lips(script(20, B, 20))]
    assert play(scripted_reader(), faces, face=1).said == [(1, B)]


def test_a_model_that_needs_both_streams_always_gets_both():
    left, right = script(10, A, 60), script(50, B, 20)
    reader = scripted_reader(needs_both=True)
    run = reader.network.run
    reader.network.run = lambda video, audio: run(video[:], audio[:])
    assert play(reader, [lips(left), lips(right)], voice(left)).said == [(0, A), (1, B)]


def hearing_reader():
    return scripted_reader(grammar=None, streams=("audio",))


def credited(played):
    return [(segment.face, word.word) for segment in played.segments for word in segment.words]


def each_word(*turns):
    return [(face, word) for face, text in turns for word in text.split()]


@either_way
@pytest.mark.parametrize("lag", [-12, -5, 5, 12])
def test_sound_is_brought_into_step_before_it_is_fused(live, lag):
    seen, heard = (script(20 + late, A, 30, B, 40 - late) for late in (0, lag))
    played = play(scripted_reader(), [lips(seen)], voice(heard), live=live)
    assert played.said == [(0, A), (0, B)]
    assert played.segments[-1].start == pytest.approx(74 / RATE, abs=0.05)


def test_joined_clips_each_have_their_own_lag():
    seen, heard = (
        script(*(part for lag in lags for part in (20 + lag, A, 12, B, 20 - lag)))
        for lags in ([0] * 6, [9, 9, -7, 0, 12, -4])
    )
    segments = play(scripted_reader(), [lips(seen)], voice(heard)).segments
    assert [(segment.face, segment.text) for segment in segments] == [(0, A), (0, B)] * 6
    assert [round(segment.start * RATE) for segment in segments[::2]] == list(range(20, 600, 100))


@either_way
def test_a_dubbed_voice_is_nobodys_and_the_lips_are_read_alone(live):
    played = play(scripted_reader(), [lips(script(20, A, 70))], voice(script(20, B, 70)), live=live)
    assert set(played.said) == {(0, A), (None, B)}


@either_way
@pytest.mark.parametrize("lag", [0, 6])
def test_heard_words_are_cut_where_the_speaker_changes(live, lag):
    left, right = script(20, A, B, 72, 48, 40), script(20, 48, A, B, A, 48, 40)
    sound = voice(script(20 + lag, *[A, B] * 3, A), np.repeat([0, 1, 2], [68 + lag, 72, 48]))
    played = play(hearing_reader(), [lips(left), lips(right)], sound, live=live)
    assert credited(played) == each_word((0, f"{A} {B}"), (1, f"{A} {B} {A}"), (None, f"{B} {A}"))
    assert all(segment.text.split() == [word.word for word in segment.words] for segment in played.segments)


def test_a_chosen_face_gives_only_its_own_heard_words():
    left, right = script(20, A, 20, 24, 20), script(20, 24, 20, B, 20)
    assert play(hearing_reader(), [lips(left), lips(right)], voice(left + right, right > 0), face=1).said == [
        (1, B)
    ]


def test_a_voice_stays_its_faces_under_a_cutaway():
    tokens = script(20, A, B, A, 40, *[A, B] * 5, 20)
    face = [None if 50 <= index < 60 or index > 110 else crop for index, crop in enumerate(lips(tokens))]
    played = play(hearing_reader(), [face], voice(tokens))
    assert credited(played) == each_word((0, f"{A} {B} {A}"), *[(0, f"{A} {B}")] * 5)
    assert [segment.in_view for segment in played.segments] == [
        segment.start < 4 for segment in played.segments
    ]


def test_a_short_voice_over_between_two_shots_of_a_speaker_is_nobodys():
    tokens = script(20, A, B, 30, A, B, 30, B, A, 20)
    away = (np.arange(len(tokens)) >= 80) & (np.arange(len(tokens)) < 164)
    face = [None if hidden else crop for hidden, crop in zip(away, lips(tokens), strict=True)]
    played = play(hearing_reader(), [face], voice(tokens, away))
    assert credited(played) == each_word((0, f"{A} {B}"), (None, f"{A} {B}"), (0, f"{B} {A}"))


def shots(*parts):
    """Each part is a person and the face number that shows them, if any. Each says the same, and pauses."""
    shot = script(10, A, B, A, B, 60)
    crops, count = list(lips(shot)), 1 + max(face or 0 for _, face in parts)
    faces = [[crop if face == n else None for _, face in parts for crop in crops] for n in range(count)]
    return faces, np.concatenate([voice(shot, person) for person, _ in parts])


def speakers(segments):
    by_shot = {int(each.start * RATE // 166): (each.face, each.voice) for each in segments}
    assert all(by_shot[int(each.start * RATE // 166)] == (each.face, each.voice) for each in segments)
    return list(by_shot.values())


@pytest.mark.parametrize("face", [None, 0])
def test_a_second_look_gives_a_face_the_words_that_it_said_before_it_was_seen(face):
    played = play(hearing_reader(), *shots((0, None), (1, None), (1, None), (0, 0)), record=True, face=face)
    assert [each for each in speakers(played.segments) if each[0] == 0] == [(0, None)]
    others = [(None, 0)] * 2 if face is None else []
    assert speakers(played.transcriber.second_look()) == [(0, None), *others, (0, None)]


@either_way
def test_voices_with_no_face_are_told_apart(live):
    _, sound = shots(*((person, None) for person in (2, 0, 2, 1, 0)))
    played = play(hearing_reader(), [], sound, live=live)
    assert speakers(played.segments) == [(None, number) for number in (0, 1, 0, 2, 1)]


@pytest.mark.parametrize(("face", "wanted"), [(None, [0, 1, 0]), (2, [2, 2])])
def test_two_face_numbers_with_one_voice_are_one_person(face, wanted):
    played = play(hearing_reader(), *shots((0, 0), (1, 1), (0, 2)), record=True, face=face)
    assert [number for number, _ in speakers(played.transcriber.second_look())] == wanted


def test_two_faces_that_are_seen_together_stay_two_people_although_they_sound_alike():
    left, right = script(20, A, B, A, 40, 72, 20), script(20, 72, 40, B, A, B, 20)
    played = play(hearing_reader(), [lips(left), lips(right)], voice(left + right))
    assert credited(played) == each_word((0, f"{A} {B} {A}"), (1, f"{B} {A} {B}"))


def test_speakers_keep_their_words_when_there_are_more_than_are_learnt_at_once(monkeypatch):
    monkeypatch.setattr("lipread.activity.speakers._MAX_VOICES", 2)
    monkeypatch.setattr("lipread.activity.speakers._MAX_FACES", 1)
    played = play(hearing_reader(), *shots(*((n, n) for n in range(7))), record=True)
    assert speakers(played.transcriber.second_look()) == [(n, None) for n in range(7)]


@either_way
def test_each_face_has_its_own_lag(live):
    left, right = (
        script(*(part for n in range(4) for part in ([20, A, B, 20] if n % 2 == side else [88])))
        for side in (0, 1)
    )
    sound = voice(np.roll(left, 9) + np.roll(right, -7))
    assert play(scripted_reader(), [lips(left), lips(right)], sound, live=live).said == [
        (face, text) for face in (0, 1, 0, 1) for text in (A, B)
    ]


def test_two_faces_that_are_both_in_step_overlap():
    left, right = script(20, A, B, A, 60, B, A, B, 20), script(20, 72, 60, B, A, B, 20)
    played = play(hearing_reader(), [lips(left), lips(right)], voice(left))
    assert {(each.start > 5, each.overlap) for each in played.segments} == {(False, False), (True, True)}


def test_voice_that_gave_no_words_lies_in_an_unsure_segment():
    def recognise(utterance, state):
        return [Segment(0.4, 1.4, "the start")]

    spec = RecogniserSpec("partial", ("audio",), EndpointingOptions(1, 0.4, 30), "")
    played = play(SimpleNamespace(spec=spec, recognise=recognise), [], voice(script(10, A, B, A, B, 20)))
    read, unread = (caption.segment for _, caption in played.captions)
    assert (read.sure, unread.sure, unread.text) == (True, False, "")
    assert (unread.start, unread.end) == pytest.approx((1.7, 4.24), abs=0.05)


def test_lips_are_scored_only_near_a_voice():
    played = play(hearing_reader(), [lips(script(*[A, B] * 20))], voice(script(480, A, 456)))
    assert 24 <= played.synchrony.frames_seen < 120


@pytest.mark.parametrize("reader", [scripted_reader, hearing_reader])
def test_what_is_known_of_the_speakers_does_not_grow(reader):
    def held(repeats):
        recogniser, tokens = reader(), script(*[10, A, 16] * repeats)
        transcriber = play(recogniser, [lips(tokens)], voice(tokens)).transcriber
        recogniser.network.calls.clear()
        return bytes_held(transcriber)

    assert held(60) < 1.1 * held(15)


def frame_counter():
    def recognise(utterance, state):
        return [Segment(0, len(utterance.frames) / RATE, f"{len(utterance.frames)} frames")]

    return SimpleNamespace(
        spec=RecogniserSpec("counter", ("video",), ISOLATED_PHRASES, "", endpointer=PhraseEndpointer),
        recognise=recognise,
    )


@pytest.mark.parametrize("parts", [["go red", 30, "now", 20], [30, A], [1, "go"]], ids=str)
def test_a_short_take_is_one_segment_cut_as_at_enrolment(parts):
    crops = lips(script(*parts))
    assert play(frame_counter(), [crops]).said == [(0, f"{len(trim_to_speech(crops, RATE))} frames")]


def test_a_take_of_three_frames_is_still_read():
    assert play(frame_counter(), [lips(np.array([0, 1, 1]))]).said == [(0, "3 frames")]


def test_the_mouth_closing_after_a_live_take_is_not_another_take():
    crops = lips(np.concatenate([script(30, A, 12), [1, 1, 1], script(40)]))
    assert len(play(frame_counter(), [crops], live=True).captions) == 1


@either_way
def test_takes_in_a_long_video_are_read_one_by_one(live):
    played = play(frame_counter(), [lips(script(30, *[A, 30] * 6))], live=live)
    assert len(played.said) == 6
    assert all(abs(segment.start - (30 + 54 * n) / RATE) < 0.5 for n, segment in enumerate(played.segments))
    if live:
        assert all(f"{len(each.crops)} frames" == each.segment.text for _, each in played.captions)
