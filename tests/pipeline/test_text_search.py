"""`align`, `find`, `rank` and `embed`, through the commands and on scripted speakers."""

import json
import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.posteriors import info_for, say, tokenizer_for
from support.sample import sample_frames
from support.scripted import lips, play, script, scripted_reader, voice

import lipread
from lipread.face.clip import read_clip
from lipread.face.settings import CropSettings
from lipread.media.encode import write_video
from lipread.pipeline.emissions import ModelEmissions
from lipread.pipeline.frame_outputs import FrameSegment
from lipread.pipeline.heard_text import HeardText
from lipread.pipeline.text_search import TextSearch, TextSearchOptions, open_emissions
from lipread.recognisers.ctc import OPEN_VOCABULARY, CtcRecogniser
from lipread.text.script import script_words, spoken_form
from lipread.text.segments import Candidate, Segment, Word
from lipread.text.subtitles import parse_cues

LINE, OTHER = "Set green with M 4, please!", "Bin blue at F 2 now."
SPEECH = (0.79, 2.31)
WORDS = ["open", "close", "the", "red", "green", "door", "window"]


@pytest.fixture(scope="module")
def twice(tmp_path_factory):
    """Silent: the left face speaks from 3 s on, after the right one."""
    path, talking = tmp_path_factory.mktemp("twice") / "twice.mp4", sample_frames()[:, :, 80:400]
    still = np.repeat(talking[:1], 75, axis=0)
    write_video(
        path, np.concatenate([np.concatenate([still, talking]), np.concatenate([talking, still])], axis=2), 25
    )
    return path


def test_align_times_a_script_as_written_and_marks_a_line_that_is_not_said(cli, twice, tmp_path):
    (tmp_path / "script.txt").write_text(f"{LINE}\n\n{OTHER}\n{LINE}\n", "utf-16")
    outcome = cli("align", twice, tmp_path / "script.txt", "-f", "json")
    first, absent, last = json.loads(outcome.out)["segments"]
    assert [(each["text"], each["face"], each["sure"]) for each in (first, last)] == [
        (LINE, 1, True),
        (LINE, 0, True),
    ]
    assert [word["word"] for word in first["words"]] == LINE.split()
    assert (first["start"], first["end"], last["start"] - 3) == pytest.approx((*SPEECH, SPEECH[0]), abs=0.16)
    assert (absent["text"], absent["sure"], absent["words"], absent["start"]) == (
        OTHER,
        False,
        [],
        absent["end"],
    )
    assert "1 of 3 lines" in outcome.err


def test_find_gives_each_place_by_face(cli, twice):
    found = json.loads(cli("find", twice, "M 4 please", "-f", "json").out)["segments"]
    assert sorted((each["face"], round(each["end"])) for each in found if each["sure"]) == [(0, 5), (1, 2)]
    missing = cli("find", twice, "blue at two")
    assert (missing.status, missing.out, "not found" in missing.err) == (0, "start\tend\ttext\n", True)


def test_rank_chooses_the_wording_as_typed_or_is_not_sure(cli):
    rank = partial(cli, "rank", lipread.SAMPLE, "--modality", "video", "-f", "json")
    [best] = json.loads(rank(OTHER, LINE).out)["segments"]
    assert (best["text"], best["sure"], [each["phrase"] for each in best["candidates"]]) == (
        LINE,
        True,
        [LINE, OTHER],
    )
    assert sum(each["score"] for each in best["candidates"]) == pytest.approx(1, abs=1e-3)
    for wordings, why in [
        ((LINE, "set green with m four please"), "too alike"),
        ((OTHER, "lay red by z one soon"), "none"),
    ]:
        outcome = rank(*wordings)
        assert (json.loads(outcome.out)["text"], why in outcome.err) == ("", True)


def test_a_word_that_the_model_cannot_spell_is_named_with_a_model_that_can(cli, twice):
    [line] = cli("find", twice, "set Purple,").err.splitlines()
    assert "grid cannot spell 'Purple,'" in line
    assert "-m auto-avsr" in line


def test_speech_that_is_heard_is_aligned_and_searched_by_its_sound(shared):
    reader, clip = lipread.load(), shared / "data/english/tune/05.mp4"
    script = (
        "Yes, I do.\nThe moon is made of cheese, as everyone knows.\nThere is some destruction of property."
    )
    yes, moon, destruction = reader.align(clip, script, modality="audio").segments
    assert (yes.sure, moon.sure, destruction.sure) == (True, False, True)
    assert (yes.start, destruction.end) == pytest.approx((10.1, 24.2), abs=0.6)


def test_the_sound_forgives_a_mishearing_and_not_a_word_that_was_added_or_changed(shared):
    reading = lipread.load().read(shared / "data/vlogs/tune/02.mp4", modality="audio")
    search = TextSearch(open_emissions(reading.selection, reading.segments, reading.media))
    said, edited = (
        "I'm not with my preceptor anymore.",
        "We don't really see each other not except for ugly once.",
    )
    first, second = search.align(f"{said}\n{edited}").segments
    assert (first.text, first.sure, second.sure) == (said, True, True)
    assert [word for word in second.text.split() if "?" in word] == ["[not?]", "[ugly?]"]
    assert (search.find("each other").text, search.find("cept").text) == ("each other each other", "")
    assert (
        search.rank(["we do really see each other", "we don't really see each other"]).text[:8] == "we don't"
    )


@pytest.mark.parametrize("name", ["spelt-numbers", "chinese"])
def test_a_script_is_timed_however_whisper_would_have_written_it(shared, name):
    script = shared / f"data/faults/captions/{name}.txt"
    found = lipread.load().align(script.with_suffix(".flac"), script)
    assert found.to_txt().split() == script.read_text(encoding="utf-8").split()
    assert all(each.end - each.start > 1 for each in found.segments)


def test_a_grid_clip_with_its_sound_is_searched_at_the_defaults(shared):
    reader, clip = lipread.load(), next((shared / "data/grid/s1").glob("bbaf2n.*"))
    assert reader.align(clip, OTHER).text == reader.rank(clip, [LINE, OTHER]).text == OTHER
    assert (reader.find(clip, "bin blue").text, reader.find(clip, "bin green").text) == ("bin blue", "")


def test_embed_gives_every_frame_of_every_face_still_or_not(cli, twice, tmp_path):
    assert cli("embed", twice, lipread.SAMPLE, "-o", tmp_path).status == 0
    both, sample = np.load(tmp_path / "twice.npz"), np.load(tmp_path / "sample.npz")
    assert both["faces"].tolist() == [0, 1] * 150
    np.testing.assert_allclose(both["times"], np.repeat(np.arange(150) / 25, 2))
    reader = lipread.load("grid")
    whole = reader.recogniser.network.run(read_clip(lipread.SAMPLE, CropSettings(), 25).video, None).features
    np.testing.assert_allclose(sample["features"], whole, atol=1e-3)
    assert reader.embed(twice, face=1).faces.tolist() == [1] * 150
    assert "already exists" in cli("embed", twice, "-o", tmp_path).err


def test_embed_keeps_still_frames_under_any_endpointing_and_needs_the_picture(cli, tmp_path):
    still = np.repeat(sample_frames()[:1], 20, axis=0)
    reader = lipread.load("grid", pipeline=lipread.PipelineOptions(endpointing=OPEN_VOCABULARY))
    assert len(reader.embed(still, frame_rate=25).times) == 20
    assert "need the picture" in cli("embed", lipread.SAMPLE, "--modality", "audio", "-o", tmp_path).err
    assert cli("embed", lipread.SAMPLE, "-o", tmp_path / "one.npz").status == 0
    assert len(np.load(tmp_path / "one.npz")["times"]) == 75


def test_subtitles_are_timed_afresh():
    cues = f"1\n00:10:00,000 --> 00:10:02,000\n{LINE[:9]}\n{LINE[10:]}\n"
    [line] = lipread.load("grid").align(lipread.SAMPLE, cues, modality="video").segments
    assert (line.text, line.sure, line.start) == (LINE, True, pytest.approx(SPEECH[0], abs=0.16))


def test_a_model_of_the_sound_alone_gives_each_line_to_the_face_that_says_it():
    left, right = script(10, "go red now", 4 + 24, 20), script(10 + 24, 4, "stop blue soon", 20)

    def read(recogniser):
        played = play(recogniser, [lips(left), lips(right)], voice(left + right, right > 0))
        return [caption.segment for _, caption in played.captions]

    source = ModelEmissions(scripted_reader(streams=("audio",)), read, by_face=False)
    lines = TextSearch(source).align("Go red now.\nStop blue soon.").segments
    assert [(line.face, line.sure) for line in lines] == [(0, True), (1, True)]
    assert [line.start for line in lines] == pytest.approx([10 / 25, 38 / 25], abs=0.05)


def spoken(kind, sentences, min_confidence=None, **options):
    """A search of a model's perfect emissions for these sentences, and when each of them starts."""
    tokenizer = tokenizer_for(kind)
    parts = [say(tokenizer, text) for text in sentences]
    starts = np.cumsum([0, *map(len, parts)]) / 25
    segments = [
        FrameSegment(start, 0, "", 0, rows=rows, streams="video")
        for start, rows in zip(starts, parts, strict=False)
    ]
    source = ModelEmissions(CtcRecogniser(info_for(tokenizer), None), lambda _: segments, by_face=True)
    return TextSearch(source, TextSearchOptions(**options), min_confidence), starts


def sentences(count, seed=0):
    return [" ".join(words) for words in np.random.default_rng(seed).choice(WORDS, (count, 7))]


@pytest.mark.parametrize("kind", ["characters", "words", "pieces"])
@settings(max_examples=2, phases=[Phase.generate])
@given(cut=st.integers(60, 150), unscripted=st.integers(0, 30), seed=st.integers(0, 99))
def test_a_script_survives_lines_that_were_cut_and_speech_that_it_lacks(kind, cut, unscripted, seed):
    lines = sentences(50 + cut + unscripted, seed)
    before, after, removed, extra = lines[:25], lines[25:50], lines[50 : 50 + cut], lines[50 + cut :]
    search, starts = spoken(kind, before[:10] + extra + before[10:] + after)
    segments = search.align("\n".join(before + removed + after)).segments
    kept = [*segments[:25], *segments[25 + cut :]]
    said = [*range(10), *range(10 + unscripted, 50 + unscripted)]
    assert all(
        each.sure and starts[at] <= each.start < each.end <= starts[at + 1]
        for each, at in zip(kept, said, strict=True)
    )
    assert not any(each.words for each in segments[25 : 25 + cut])


def test_a_line_that_is_said_again_and_again_is_timed_each_time():
    search, starts = spoken("words", ["open the red door"] * 200)
    segments = search.align("Open the red door.\n" * 200).segments
    assert np.searchsorted(starts, [each.start for each in segments]).tolist() == list(range(1, 201))


def test_a_paragraph_on_one_line_is_one_segment_with_every_word():
    lines = sentences(60)
    [segment] = spoken("words", lines)[0].align(" ".join(lines)).segments
    assert (segment.sure, [word.word for word in segment.words]) == (True, " ".join(lines).split())


def test_labels_and_stage_directions_stay_in_the_text_and_are_not_looked_for():
    search, starts = spoken("words", ["open the red door", "close the green window"])
    lines = [
        "ANN (off): Open the [knocks] red door.",
        "* * *",
        "(A pause.)",
        "- Dr. Lee: Close the green window !",
    ]
    found = search.align("\n".join(lines))
    assert [(each.text, each.sure) for each in found.segments] == [(lines[0], True), (lines[3], True)]
    assert [word.word for word in found.segments[0].words] == ["Open", "the", "red", "door."]
    assert starts[1] < found.segments[1].start
    for nothing in ("", "...\n\n--", "[Music]\nANN:"):
        with pytest.raises(lipread.LipreadError, match="no words"):
            search.align(nothing)
    with pytest.raises(lipread.LipreadError, match="at most 500 letters"):
        search.align("a" * 501)


def test_the_cues_of_a_long_line_keep_the_times_of_its_words():
    lines = sentences(4)
    search, starts = spoken("words", [lines[0], " ".join(["door"] * 300), *lines[1:]])
    cues = parse_cues(search.align(f"ANN: {lines[0]} ! " + " ! ".join(lines[1:])).to_srt())
    read_by = cues[0].start + len(cues[0].text) / 20
    assert cues[0].end == pytest.approx(read_by, abs=0.02) and starts[2] <= cues[1].start


def test_no_threshold_makes_a_line_with_no_times_sure_and_the_advice_follows_the_threshold():
    said, absent = "open the red door", "green window close green window"
    lenient = spoken("words", [said], min_confidence=0)[0]
    assert lenient.align(f"{said}\n{absent}").to_txt() == f"{said}\n"
    assert lenient.rank([said, said.title()]).advice is None
    strict = spoken("words", [said], min_confidence=1)[0].find(said)
    assert (strict.text, strict.advice) == ("", "the phrase was not found")


def test_a_model_that_cannot_tell_tokens_apart_is_sure_of_no_script():
    tokenizer = tokenizer_for("words")
    flat = np.log(np.random.default_rng(0).dirichlet([50] * len(tokenizer), 75)).astype(np.float32)
    segments = [FrameSegment(0, 3, "", 0, rows=flat, streams="video")]
    model = CtcRecogniser(info_for(tokenizer), None)
    search = TextSearch(ModelEmissions(model, lambda _: segments, by_face=True))
    assert (
        search.align("open the door").text == search.find("red door").text == search.rank(["door"]).text == ""
    )


def test_wordings_rank_alike_in_one_pass_or_in_many():
    wordings = sentences(12)
    whole, parts = (spoken("characters", wordings[5:6], pass_tokens=n)[0].rank(wordings) for n in (4096, 50))
    assert (whole.text, parts) == (wordings[5], whole)


def test_a_classifier_s_unsure_guess_is_not_found():
    heard = [
        Segment(at, at + 1, "stop", 0, sure=not at, candidates=(Candidate("stop", 0.5),)) for at in (0, 5)
    ]
    assert [
        each.start for each in TextSearch(HeardText("x", lambda _: heard, None)).find("stop").segments
    ] == [0]


def test_finding_holds_no_more_for_a_longer_file():
    def peak(count):
        search, _ = spoken("words", ["close the green window"] * count)
        tracemalloc.start()
        search.find("open red door")
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return held

    assert peak(1200) < 1.5 * peak(200)


def written_as(*sentences, language=None):
    """A search of a recogniser that wrote these sentences, a word a second, and cannot be asked again."""
    heard = []
    for at, text in enumerate(sentences):
        words = tuple(Word(word, 20 * at + n, 20 * at + n + 0.9) for n, word in enumerate(text.split()))
        heard.append(Segment(words[0].start, words[-1].end, text, 2, words=words, language=language))
    return TextSearch(HeardText("x", lambda _: heard, None))


def test_a_recogniser_with_no_emissions_is_searched_by_its_words_however_it_writes_numbers():
    best = written_as("Meet at gate F9 tonight.").find("gate f nine").segments[0]
    assert (best.sure, best.face, best.start, best.end) == (True, 2, 2, pytest.approx(3.9, abs=0.01))
    script = "Forty percent paid thirteen dollars and five cents."
    assert written_as("40% paid $13.05.").align(script).text == script
    assert written_as("Son 25 euros.", language="es").find("veinticinco").text == "veinticinco"


def test_a_line_is_out_of_view_if_its_speaker_was():
    words = tuple(
        Word(text, at, at + 0.9, hidden=at > 1) for at, text in enumerate(["Come", "in.", "Sit", "down."])
    )
    search = TextSearch(
        HeardText("x", lambda _: [Segment(0, 3.9, "Come in. Sit down.", 0, words=words)], None)
    )
    assert [line.in_view for line in search.align("Come in.\nSit down.").segments] == [True, False]


def test_only_whole_words_are_found_and_a_line_takes_the_place_where_it_is_whole():
    search = written_as("We currently have parents.", "Pay the rent.", "A different rental.")
    assert [each.start for each in search.find("rent").segments if each.sure] == [22]
    assert [each.start for each in search.align("Rent!").segments] == [22]
    assert (search.find("pay rent").text, search.rank(["rent", "lent"]).text) == ("", "rent")


def test_a_word_that_was_not_said_is_marked_and_the_rest_of_its_line_stands():
    search = written_as("I did see the man at the door.", "He was the only one there.", language="en")
    found = search.align('ANN: Um, I did not see the man (nods) at the door.\nHe was the "ugly" one there.')
    assert found.to_txt().splitlines() == [
        "ANN: Um, I did [not?] see the man (nods) at the door.",
        'He was the "[ugly?]" one there.',
    ]
    assert [word.word for line in found.segments for word in line.words if word.probability < 0.5] == [
        "[not?]",
        '"[ugly?]"',
    ]
    assert "'not' in line 1" in found.advice
    assert search.rank(["I did not see the man"]).text == ""
    assert search.rank(["I did not see the man", "I did see the man"]).text == "I did see the man"


@pytest.mark.parametrize(
    ("line", "written", "said"),
    [
        (
            "— Gate F9, 21st (1,200)",
            ["— Gate", "F9,", "21st", "(1,200)"],
            "gate f nine twenty first one thousand two hundred",
        ),
        (
            "In 1999 ... 007 paid 3.5",
            ["In", "1999 ...", "007", "paid", "3.5"],
            "in nineteen ninety nine zero zero seven paid three point five",
        ),
        ("£1, $0.50 & 5%", ["£1,", "$0.50 &", "5%"], "one pound fifty cents and five percent"),
        ("안녕 세상", ["안녕", "세상"], "안녕 세상"),
        ("你好。世界", ["你", "好。", "世", "界"], "你 好 世 界"),
    ],
)
def test_a_script_s_words_keep_their_punctuation_and_numbers_are_said_in_words(line, written, said):
    assert (script_words(line), " ".join(map(spoken_form, written))) == (written, said)
