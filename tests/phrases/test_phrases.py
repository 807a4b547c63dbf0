import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from lipread import drawing
from lipread.errors import LipreadError
from lipread.media.encode import write_video
from lipread.phrases import enrolment
from lipread.phrases.book import MAX_TAKES, PhraseBook, Take, editing
from lipread.phrases.enrolment import add_takes, make_take, read_take
from lipread.phrases.features import Features, hog_features
from lipread.phrases.recogniser import PhraseRecogniser
from lipread.phrases.templates import dtw

# Each phrase, and what the drawn face mouths for it.
PHRASES = {"I’m cold": "i am cold", "Un café": "un cafe please", "水をください": "mizu o kudasai"}  # noqa: RUF001
TAKE = Take.from_crops(np.random.default_rng(0).integers(0, 255, (5, 96, 96), np.uint8))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")

    @cache
    def draw(sentence, seed=0):
        path = folder / f"{sentence} {seed}.mp4"
        drawing.write_clip(sentence, path, seed, sound=False)
        return path

    return draw


@pytest.fixture(scope="module")
def enrolled(video):
    book = PhraseBook()
    for phrase, sentence in PHRASES.items():
        book.add(phrase, read_take(video(sentence), book))
    return book


@pytest.fixture
def book(enrolled, tmp_path):
    enrolled.write(tmp_path / "my.phrases")
    return tmp_path / "my.phrases"


def plain_warp(costs, penalty):
    totals = np.full(np.add(costs.shape, 1), np.inf)
    totals[0, 0] = 0
    for (row, column), cost in np.ndenumerate(costs):
        straight = min(totals[row, column + 1], totals[row + 1, column]) + cost + penalty
        totals[row + 1, column + 1] = min(totals[row, column] + 2 * cost, straight)
    return totals[-1, -1] / sum(costs.shape)


@given(arrays(np.float32, st.tuples(*[st.integers(1, 7)] * 3), elements=st.floats(0, 2, width=32)))
def test_warping_equals_the_textbook_recurrence(costs):
    assert dtw(costs, 0.1) == pytest.approx(
        [plain_warp(pair, 0.1) for pair in costs.transpose(2, 0, 1)], abs=1e-4
    )


def test_enrolled_phrases_are_read_from_new_takes_and_others_are_not(cli, video, tmp_path):
    for phrase, sentence in PHRASES.items():
        # macOS splits accents in folder names, and leaves litter.
        folder = tmp_path / "takes" / phrase.replace("é", "e\u0301")
        folder.mkdir(parents=True)
        shutil.copy(video(sentence), folder / "1.MP4")
        (folder / "._1.MP4").write_bytes(b"litter")
    outcome = cli("phrases", "enroll", tmp_path / "takes", "-o", tmp_path / "book")
    assert (outcome.status, outcome.err) == (0, "")
    videos = [*(video(sentence, 1) for sentence in PHRASES.values()), video("where is the bathroom", 1)]
    lines = cli("transcribe", *videos, "--phrases", tmp_path / "book", "-f", "json").out.splitlines()
    *known, unknown = [json.loads(line)["segments"] for line in lines]
    assert [(segment["text"], segment["sure"]) for (segment,) in known] == [
        (phrase, True) for phrase in PHRASES
    ]
    assert (unknown[0]["sure"], len(unknown[0]["candidates"])) == (False, 3)


def test_light_and_stillness_round_a_take_change_little(enrolled):
    matcher = PhraseRecogniser(enrolled)
    for phrase, (take,) in enrolled.phrases.items():
        crops = np.pad(take.crops(), ((25, 10), (0, 0), (0, 0)), "edge")
        found = matcher.match(Features.of((crops * np.linspace(0.3, 0.8, 96)).astype(np.uint8)))
        assert (found.text, found.sure) == (phrase, True)


@pytest.mark.parametrize("frames", [1, 2, 30])
def test_a_still_or_blank_picture_is_no_phrase(enrolled, frames):
    still = enrolled.phrases["Un café"][0].crops()[[0] * frames]
    for book in (enrolled, PhraseBook({"only": enrolled.phrases["Un café"]})):
        assert not any(PhraseRecogniser(book).match(Features.of(crops)).sure for crops in (still, still * 0))


def test_phrases_that_look_alike_get_a_warning(cli, book, video):
    assert cli("phrases", "add", book, "pass the salt", video("pass the salt")).err == ""
    outcome = cli("phrases", "add", book, "bass the salt", video("bass the salt", 1), "--force")
    assert "'bass the salt' and 'pass the salt' look alike" in outcome.err


def lay_out(folder, videos):
    for name, source in videos.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name)
    return folder


def counts(book):
    return {phrase: len(takes) for phrase, takes in PhraseBook.read(book).phrases.items()}


@given(arrays(np.uint8, (2, 6, 6)))
def test_a_mirror_changes_no_feature(blocks):
    crops = blocks.repeat(16, axis=1).repeat(16, axis=2)
    assert hog_features(crops[..., ::-1].copy()) == pytest.approx(hog_features(crops), abs=0.01)


def test_two_phrases_that_tie_are_not_sure(enrolled):
    (take,) = enrolled.phrases["Un café"]
    found = PhraseRecogniser(PhraseBook({**enrolled.phrases, "twin": [take]})).match(take.features)
    assert ({each.phrase for each in found.candidates[:2]}, found.sure) == ({"Un café", "twin"}, False)


def test_a_twitch_is_not_a_take(enrolled):
    crops = enrolled.phrases["Un café"][0].crops()
    with pytest.raises(LipreadError, match="too briefly"):
        make_take(crops[[0] * 10 + [len(crops) // 2] * 2 + [0] * 10], 15)


@pytest.mark.parametrize("pause", [0, 12])
def test_a_take_with_three_repeats_needs_force(video, pause):
    book = PhraseBook()
    said = [read_take(video("i am cold", seed), book).crops() for seed in range(3)]
    crops = np.concatenate([np.pad(each, ((0, pause), (0, 0), (0, 0)), "edge") for each in said])
    takes = [("cold", make_take(crops, 15))]
    assert "more than once" in add_takes(book, takes)[0]
    assert not book.phrases
    assert (add_takes(book, takes, force=True), list(book.phrases)) == ({}, ["cold"])


def test_two_repeats_are_known_by_another_take_and_slow_speech_is_not_one(shared):
    book, folder = PhraseBook(), shared / "data/phrases/F01/words/Begin"
    once, *others = (read_take(folder / f"0{take}.mp4", book).crops() for take in (2, 4, 5))
    takes = [once, np.concatenate(others), np.repeat(others[0], 2, axis=0)]
    # With the take's likeness to itself left out, only its fellow can tell.
    options = enrolment.EnrolmentOptions(max_repetition=1)
    refused = add_takes(book, [("begin", Take.from_crops(each)) for each in takes], options=options)
    assert list(refused) == [1]
    assert "more than once" in refused[1]


def test_a_pause_within_a_phrase_is_kept(enrolled):
    first, second, _ = (take.crops() for (take,) in enrolled.phrases.values())
    crops, book = np.concatenate([first, first[[-1] * 4], second]), PhraseBook()
    assert add_takes(book, [("both", make_take(crops, 15))]) == {}
    assert len(book.take("both", 1).crops()) > len(crops) - 6


def test_a_video_is_never_added_twice(cli, book, video, tmp_path):
    copy = shutil.copy(video("un cafe please", 1), tmp_path / "copy.mp4")
    outcome = cli("phrases", "add", book, "un  CAFÉ", video("un cafe please", 1), copy, "--force")
    assert (outcome.status, counts(book)["Un café"], len(counts(book))) == (1, 2, 3)
    assert "copy.mp4: it is already in the book, as a take of 'Un café'" in outcome.err
    assert "were added to 'Un café'" in outcome.err


@pytest.mark.parametrize("phrase", ["水をください", "a new phrase"])
def test_a_take_of_another_phrase_is_refused(cli, book, video, phrase):
    before = book.read_bytes()
    outcome = cli("phrases", "add", book, phrase, video("un cafe please", 1))
    assert (outcome.status, book.read_bytes()) == (1, before)
    assert "it looks like 'Un café'" in outcome.err


def test_a_misfiled_take_is_found_among_new_ones(cli, video, tmp_path):
    videos = {f"cold/{seed}.mp4": video("i am cold", seed) for seed in range(2)}
    videos |= {f"cafe/{seed}.mp4": video("un cafe please", seed) for seed in range(2)}
    folder = lay_out(tmp_path / "takes", videos | {"cafe/stray.mp4": video("i am cold", 2)})
    outcome = cli("phrases", "enroll", folder, "-o", tmp_path / "book")
    assert "stray.mp4: it looks like 'cold'" in outcome.err
    assert counts(tmp_path / "book") == {"cafe": 2, "cold": 2}


def test_takes_are_added_from_folders_and_renamed_in_a_private_book(cli, book, video, tmp_path):
    book.chmod(0o600)
    mode = book.stat().st_mode
    lay_out(tmp_path, {"all/pass/1.mp4": video("pass the salt"), "one/1.mp4": video("un cafe please", 1)})
    assert "several folders" in cli("phrases", "add", book, "Un café", tmp_path).err
    assert "name its videos" in cli("phrases", "add", book, "Un café").err
    assert cli("phrases", "add", book, tmp_path / "all").status == 0
    assert cli("phrases", "add", book, "Un café", tmp_path / "one").status == 0
    assert cli("phrases", "rename", book, "pass", "Pass the salt").status == 0
    assert list(counts(book).items())[1:] == [("Un café", 2), ("水をください", 1), ("Pass the salt", 1)]
    assert book.stat().st_mode == mode


@pytest.mark.parametrize("overwrite", [False, True])
def test_enroll_keeps_what_is_added_meanwhile(cli, book, video, tmp_path, monkeypatch, overwrite):
    def read_while_another_adds(*arguments, **options):
        with editing(output, create=True) as contents:
            contents.add("meanwhile", TAKE)
        return read_take(*arguments, **options)

    output = book if overwrite else tmp_path / "new"
    monkeypatch.setattr(enrolment, "read_take", read_while_another_adds)
    folder = lay_out(tmp_path / "takes", {"cold/1.mp4": video("i am cold")})
    assert cli("phrases", "enroll", folder, "-o", output, *["--overwrite"] * overwrite).status == 0
    assert counts(output) == {"meanwhile": 1, "cold": 1}


def test_a_book_is_tested_only_on_takes_that_it_has_not_seen(cli, book, video, tmp_path):
    videos = {
        "un café/enrolled.mp4": video("un cafe please"),
        "un café/new.mp4": video("un cafe please", 1),
        "un café/stray.mp4": video("mizu o kudasai", 1),
        "other/1.mp4": video("where is the bathroom", 1),
    }
    outcome = cli("phrases", "test", book, lay_out(tmp_path / "takes", videos))
    miss, *totals = outcome.out.splitlines()
    assert "enrolled.mp4: it is a take in the book" in outcome.err
    assert miss.endswith("stray.mp4' was read as '水をください'")
    assert totals == [
        "right: 1 of 2 (50%)",
        "in the nearest three: 2 of 2 (100%)",
        "right and accepted: 1 of 2 (50%)",
        "wrong and accepted: 1 of 2 (50%)",
        "other speech accepted: 0 of 1 (0%)",
    ]


def test_takes_and_phrases_are_added_listed_and_removed(cli, book, video):
    assert cli("phrases", "add", book, "Un café", video("un cafe please", 1)).out.endswith(
        "3 phrases, 4 takes\n"
    )
    newest = PhraseBook.read(book).phrases["Un café"][1]
    cli("phrases", "remove", book, "Un café", "--take", 1)
    assert PhraseBook.read(book).phrases["Un café"] == [newest]
    cli("phrases", "remove", book, "水をください")
    cli("phrases", "remove", book, next(iter(PHRASES)), "--take", 1)
    assert cli("phrases", "list", book).out == " 1  Un café\n"
    assert "no take 2" in cli("phrases", "remove", book, "Un café", "--take", 2).err
    assert "no phrase 'tea'" in cli("phrases", "remove", book, "tea").err
    assert cli("phrases", "restore", book, "un café").out.endswith("1 phrase, 2 takes, and 2 in the bin\n")
    assert cli("phrases", "bin", book).out.startswith(" 1  水をください\n")
    cli("phrases", "bin", book, "--empty")
    assert "no takes of" in cli("phrases", "restore", book, "水をください").err


def test_bad_takes_are_named_and_the_rest_are_kept(cli, video, tmp_path):
    (tmp_path / "empty.mp4").touch()
    write_video(tmp_path / "long.mp4", np.zeros((30, 32, 32), np.uint8), 1)
    outcome = cli(
        "phrases", "add", tmp_path / "book", "cold", tmp_path / "empty.mp4", video(""), video("i am cold")
    )
    assert outcome.status == 1
    assert [line.split(": ")[-1] for line in outcome.err.splitlines()] == [
        "the file is empty",
        "the lips do not move",
    ]
    assert len(PhraseBook.read(tmp_path / "book").phrases["cold"]) == 1
    assert (
        "longer than 20"
        in cli("phrases", "add", tmp_path / "new", "x", tmp_path / "long.mp4", "--cropped").err
    )
    assert not (tmp_path / "new").exists()


def test_enroll_keeps_an_existing_book_and_explains_its_layout(cli, book, video, tmp_path):
    before = book.read_bytes()
    assert "already exists" in cli("phrases", "enroll", tmp_path, "-o", book).err
    assert book.read_bytes() == before
    assert (
        "a folder named after"
        in cli("phrases", "enroll", video("i am cold").parent, "-o", tmp_path / "new").err
    )


def test_a_file_that_is_no_book_is_never_overwritten(cli, video, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not a phrase book" in cli("phrases", "add", tmp_path / "notes.txt", "x", video("i am cold")).err
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_newer_book_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "book", "w") as archive:
        archive.writestr("book.json", json.dumps({"novelty": True, "format_version": 2}))
    with pytest.raises(LipreadError, match="newer"):
        PhraseBook.read(tmp_path / "book")


@given(data=st.data())
def test_a_damaged_book_is_refused_or_intact(tmp_path_factory, data):
    path, book = tmp_path_factory.getbasetemp() / "damaged.phrases", PhraseBook({"one": [TAKE]})
    book.write(path)
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(-160, 400))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    try:
        assert PhraseBook.read(path) == book
    except LipreadError as error:
        assert str(error).startswith(f"{path}: ")


@pytest.mark.parametrize("phrase", ["", " ", "two\nlines", "\x1b[2J", "x" * 201, "\udcff"])
def test_what_cannot_be_a_phrase(phrase):
    with pytest.raises(LipreadError, match="phrase"):
        PhraseBook().add(phrase, TAKE)


def test_edits_at_once_lose_nothing_and_a_failed_one_changes_nothing(tmp_path):
    def add(_):
        with editing(tmp_path / "book", create=True) as book:
            book.add("one", TAKE)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add, range(MAX_TAKES)))
    with pytest.raises(LipreadError, match="limit"):
        add(0)
    assert len(PhraseBook.read(tmp_path / "book").phrases["one"]) == MAX_TAKES


def test_a_book_of_the_first_release_works_with_todays_model_and_gains_a_bin(cli, video, tmp_path):
    book = shutil.copy(Path(__file__).parents[1] / "release_0_1/book.phrases", tmp_path)
    before = PhraseBook.read(Path(book))
    assert cli("phrases", "remove", book, "Gó left").status == 0
    assert cli("phrases", "restore", book, "Gó left").status == 0
    assert PhraseBook.read(Path(book)) == before
    assert cli("transcribe", video("go left"), "--phrases", book).out == "Gó left\n"


def test_a_file_is_cut_only_at_pauses_longer_than_the_books_own(cli, enrolled, tmp_path):
    def write(name, *parts):
        write_video(tmp_path / name, np.concatenate(parts)[..., None].repeat(3, axis=3), 15)
        return tmp_path / name

    cold, cafe, water = (take.crops() for (take,) in enrolled.phrases.values())
    both = np.concatenate([cold, cold[[-1] * 6], cafe])
    PhraseBook({"both": [Take.from_crops(both)], **enrolled.phrases}).write(tmp_path / "book")
    talk = write("talk.mp4", both, cafe[[-1] * 30], water)
    outcome = cli("transcribe", talk, "--cropped", "--phrases", tmp_path / "book", "-f", "json")
    assert [each["text"] for each in json.loads(outcome.out)["segments"]] == ["both", "水をください"]


def test_a_short_file_is_read_if_it_could_be_a_take_and_a_still_one_is_not(cli, shared, tmp_path):
    book, folder = PhraseBook(), shared / "data/phrases/F02/words"
    for word in ("Begin", "Stop"):
        book.add(word, read_take(folder / word / "03.mp4", book))
    book.write(tmp_path / "book")
    # Its lips move too little to count as speech.
    faint = folder / "Begin/01.mp4"
    outcome = cli("transcribe", faint, "--phrases", tmp_path / "book", "--min-confidence", 0)
    assert outcome.out == "Begin\n"
    write_video(tmp_path / "still.mp4", book.take("Begin", 1).crops()[[0] * 15, ..., None].repeat(3, 3), 15)
    outcome = cli(
        "transcribe", tmp_path / "still.mp4", "--cropped", "--phrases", tmp_path / "book", "-f", "json"
    )
    assert json.loads(outcome.out)["segments"] == []


def test_a_long_take_of_other_words_is_not_called_a_repeat(shared):
    book, folder = PhraseBook(), shared / "data/phrases/F01/words"
    for take in ("02", "05"):
        book.add("begin", read_take(folder / f"Begin/{take}.mp4", book))
    said = [read_take(folder / f"{word}/02.mp4", book).crops() for word in ("Choose", "Hello", "Web", "Stop")]
    takes = [("begin", Take.from_crops(np.concatenate(pair))) for pair in pairwise(said)]
    assert [enrolment.find_doubts(book, [each]) for each in takes] == [{}] * 3


@pytest.mark.parametrize("speaker", ["F01", "F02"])
def test_real_words_from_three_takes(cli, shared, tmp_path, speaker):
    words = sorted((shared / "data/phrases" / speaker / "words").iterdir())
    book = PhraseBook()
    for word in words:
        for take in ("02", "05", "08"):
            book.add(word.name, read_take(word / f"{take}.mp4", book))
    book.write(tmp_path / "book")
    takes = [word / f"{take}.mp4" for word in words for take in ("04", "09")]
    lines = cli("transcribe", *takes, "--phrases", tmp_path / "book", "--min-confidence", 0, "-f", "json").out
    right = [
        json.loads(line)["text"] == take.parent.name
        for line, take in zip(lines.splitlines(), takes, strict=True)
    ]
    assert sum(right) >= 18


def test_a_jolting_picture_loses_no_frame_of_a_take(shared):
    take = read_take(shared / "data/phrases/F02/phrases/How are you/10.mp4", PhraseBook())
    assert len(np.unique(take.crops(), axis=0)) == 13
