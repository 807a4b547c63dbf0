"""Landmarks as a corpus, as training data, and as the teacher of a network that finds them."""

import numpy as np
import pytest
import torch
from support.toy_speech import HEARING, WORDS, write_sentences

from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.face.lip_shape import lip_shapes
from lipread.face.settings import CropSettings
from lipread.models.view import View
from lipread.text.tokens import Tokenizer
from lipread.training.augment.excerpt import UNKNOWN, Excerpt
from lipread.training.augment.landmarks import scramble
from lipread.training.augment.painting import paint_face
from lipread.training.initialisation import load_trained
from lipread.training.landmark_data import LandmarkedVideoDataset

MOUTH = np.array([[-20, 70], [20, 70], [0, 68], [0, 69], [0, 115], [10, 68], [-10, 68], [10, 69], [-10, 69]])
MEASURES = np.array([0.034, 0.062, 0, 1.25, 0.28, 0])
READER = (
    "{kind='landmarks', view={height=8, width=8, shrink=2}, channels=[8, 8, 8, 8], dropout=0, width=16, "
    "encoder={width=16, depth=1, reach=1, dropout=0}, context={width=4, layers=1}}"
)
SWINLIP = (
    "model.video={kind='swinlip', view={height=8, width=8, shrink=2}, subtract_mean='moving', "
    "stem_width=4, patch_size=4, base_dim=8, depths=[1], window_sizes=[2], heads=[1], temporal_depth=0, "
    "encoder={kind='convolution', width=16, depth=1}, landmarks={encoder={width=16, depth=1}}}"
)


def mouths(openings):
    points = np.tile(MOUTH, (len(openings), 1, 1)).astype(np.float32)
    points[:, [3, 4, 7, 8], 1] += np.array(openings)[:, None]
    return points, np.tile(MEASURES, (len(openings), 1))


def write_speaker(path, clips):
    """Each word opens the mouth by its own amount, with a pause between words."""
    rows = [
        (row, word, frames)
        for row, clip in enumerate(clips)
        for said in clip.words
        for word, frames in (("sp", 2), (said.word, 4))
    ]
    openings = [5 * ("sp", *WORDS).index(word) for _, word, frames in rows for _ in range(frames)]
    points, measures = mouths(openings)
    path.parent.mkdir(parents=True, exist_ok=True)
    word_clip, word, word_frames = zip(*rows, strict=True)
    arrays = {"word": word, "word_clip": word_clip, "word_frames": word_frames}
    names = [clip.id.split("/")[-1] for clip in clips]
    np.savez(path, clip=names, points=16 * points, measures=4000 * measures, **arrays)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    data = write_sentences(tmp_path_factory.mktemp("videos") / "data")
    manifest = data.path / "manifest/train.jsonl"
    manifest.write_text(manifest.read_text().replace('"id":"', '"id":"anna/'))
    return PreparedData(data.path)


@pytest.fixture
def landmarks(cli, videos, tmp_path):
    write_speaker(tmp_path / "corpus/train/anna.npz", videos.split("train"))
    write_speaker(tmp_path / "corpus/val/ben.npz", videos.split("val"))
    options = ["--crop-size", "16x16", "--eye-distance", 54.3, "--workers", 1]
    result = cli("prepare", "landmarks", tmp_path / "corpus", "-o", tmp_path / "landmarks", *options)
    assert result.status == 0, result.err
    return PreparedData(tmp_path / "landmarks")


def test_a_shape_does_not_depend_on_size_roll_or_mirroring():
    points, measures = mouths([0, 4, 9])
    turn = 2.5 * np.array([[np.cos(0.3), np.sin(0.3)], [-np.sin(0.3), np.cos(0.3)]])
    mirrored = points[:, [1, 0, 2, 3, 4, 6, 5, 8, 7]] * [-1, 1]
    expected = lip_shapes(points, measures)
    assert expected[2, 0] > expected[1, 0] > expected[0, 0]
    for other in (points @ turn, mirrored):
        np.testing.assert_allclose(lip_shapes(other, measures), expected, atol=1e-3)


def test_scrambled_speech_is_unknown_and_moves_as_smoothly_as_its_source():
    rng, moments = np.random.default_rng(0), np.arange(40)
    waves = (5 + 5 * np.sin(moments * rng.uniform(0.4, 0.8) + rng.uniform(0, 6)) for _ in range(4))
    first, *others = (Excerpt(40, None, None, "ab", (), lip_shapes(*mouths(wave))) for wave in waves)
    made = scramble(first, others, rng)
    assert (made.text, made.landmarks.shape) == (UNKNOWN, first.landmarks.shape)
    steps = [np.abs(np.diff(each.landmarks[:, 0])).mean() for each in (made, first, *others)]
    assert 0.5 * min(steps[1:]) < steps[0] < 1.2 * max(steps[1:])


@pytest.mark.parametrize("seed", range(10))
def test_a_painted_mouth_moves_where_the_crop_puts_it_and_only_with_its_landmarks(seed):
    crop, view = CropSettings(mouth=(0.4, 0.5), colour="rgb"), View(height=42, width=42, shrink=2)
    points, measures = mouths([-1, -1, 3, 12, -1])
    points[:, 4] = MOUTH[4]  # with a still jaw, only the lips move
    face = paint_face(lip_shapes(points, measures), crop, view, np.random.default_rng(seed))
    assert (face.shape, face.dtype) == ((5, 48, 48, 3), np.float32)
    change = np.abs(face - face[0]).mean(-1)
    same, little, wide = change[[4, 2, 3]].sum((1, 2))
    assert same < 0.01 * little < 0.01 * wide
    rows, columns = (np.indices((48, 48)) * change[3]).sum((1, 2)) / wide
    assert 23 < rows < 35
    assert columns == pytest.approx(0.4 * 48, abs=2.5)


def test_the_bundled_finder_follows_the_lips_of_painted_faces():
    front = load_trained("grid").model.eval().video
    view, rng = front.trunk.settings.view, np.random.default_rng(0)
    shapes = lip_shapes(*mouths(5 + 5 * np.sin(np.arange(40) * 0.7)))
    correlations = []
    for _ in range(12):
        face = paint_face(shapes, CropSettings(), view, rng)[None, :, 3:-3, 3:-3]
        gaps = front.landmarks.trunk(front.trunk(torch.from_numpy(face)))[0, :, 0].detach()
        correlations.append(np.corrcoef(gaps, shapes[:, 0])[0, 1])
    assert np.median(correlations) > 0.95
    assert min(correlations) > 0.75


def test_a_reader_of_pixels_learns_from_faces_painted_on_landmarks(fit, videos, landmarks, tmp_path):
    pixels = "model.video={kind='motion', view={height=8, width=8, shrink=2}, width=16}"
    settings = [pixels, "model.backend.kind=dense", "schedule.epochs=12", "augment.paint=1"]
    settings += ["data.shares=[0.99]", "schedule.validate_every=1"]
    history = fit(tmp_path / "run", *settings, data=[videos, landmarks]).load("last")[0].history
    assert history[-1]["train loss"] < 0.7 * history[0]["train loss"]


def test_a_video_gets_the_landmarks_of_its_own_words(videos, landmarks):
    clip = videos.split("train")[3]
    dataset = LandmarkedVideoDataset([landmarks], videos, "train", Tokenizer.from_texts("words", WORDS), None)
    gaps = dataset.example(3, np.random.default_rng(0)).landmarks[:, 0]
    expected = np.full(clip.frames, np.nan)
    for word in clip.words:
        opening = 5 * (1 + WORDS.index(word.word))
        expected[round(word.start * 25) : round(word.end * 25)] = lip_shapes(*mouths([opening]))[0, 0]
    np.testing.assert_allclose(gaps, expected, rtol=1e-3)


def test_a_reader_learns_from_landmarks_and_then_reads_video(fit, videos, landmarks, tmp_path):
    common = ["model.backend.kind=dense", "schedule.validate_every=99", "augment.rest=0.5"]
    alone = [*common, f"model.video={READER}", "schedule.epochs=30"]
    reader = fit(tmp_path / "reader", *alone, "augment.articulation=0.3", data=[landmarks])
    assert reader.load("last")[0].history[-1]["val WER"] < 0.2

    fixed = "frozen=['head', 'video.entry', 'video.encoder', 'video.context', 'video.output']"
    longer = [*alone, fixed, "schedule.epochs=60"]
    taught = fit(tmp_path / "taught", *longer, data=[videos, landmarks], init=[reader.path])
    assert taught.load("last")[0].history[-1]["val WER"] < 0.2


def test_a_reader_of_landmarks_teaches_a_swinlip(fit, videos, landmarks, tmp_path):
    teacher = "stages.teacher={frozen=[], shares={landmarks=1}, augment={rest=0.5}, schedule={epochs=60}}"
    fixed = "frozen=[head, video.landmarks.entry, video.landmarks.encoder, video.landmarks.output]"
    pupil = ["data.shares={videos=3, landmarks=1}", "augment.paint=1", "objective.distillation_loss=1"]
    settings = [SWINLIP, teacher, fixed, *pupil, "model.backend.kind=dense", "augment.rest=0.5"]
    settings += ["schedule={epochs=30, validate_every=99}"]
    run = fit(tmp_path / "run", *settings, data={"videos": videos, "landmarks": landmarks})
    *_, taught, learnt = run.load("last")[0].history
    assert (taught["stage"], learnt["stage"]) == ("teacher", "main")
    assert max(taught["val WER"], learnt["val WER"]) < 0.2


def test_a_model_with_a_back_end_is_distilled_through_it(fit, videos, landmarks, tmp_path):
    settings = [
        SWINLIP,
        "model.backend.width=12",
        "augment.paint=1",
        "optimiser.rate=1e-9",
        "schedule.epochs=1",
    ]
    plain, distilled = (
        fit(
            tmp_path / str(weight),
            *settings,
            f"objective.distillation_loss={weight}",
            data=[videos, landmarks],
        )
        .load("last")[0]
        .history[0]["train loss"]
        for weight in (0, 100)
    )
    assert plain < distilled


def test_a_stage_that_reads_the_sound_leaves_the_landmarks_out(fit, videos, landmarks, tmp_path):
    sound = ["stages.sound={reads='audio', shares={landmarks=1, videos=1}}", "schedule.epochs=1"]
    run = fit(tmp_path / "run", SWINLIP, *HEARING, *sound, data={"videos": videos, "landmarks": landmarks})
    row = run.load("last")[0].history[0]
    assert (row["stage"], row["skipped steps"]) == ("sound", 0)
    assert 0 < row["train loss"] < 100


def test_landmarks_are_refused_where_pictures_are_needed(fit, landmarks, tmp_path):
    with pytest.raises(LipreadError, match="only a reader of landmarks"):
        fit(tmp_path / "run", data=[landmarks])
    with pytest.raises(LipreadError, match="no pictures"):
        landmarks.video(landmarks.split("val")[0])


@pytest.mark.parametrize("fault", [{"points": np.zeros((3, 9, 2))}, {"word_clip": [5] * 6}, {"clip": 1}])
def test_a_faulty_file_is_named(cli, videos, tmp_path, fault):
    path = tmp_path / "corpus/anna.npz"
    write_speaker(path, videos.split("val")[:1])
    np.savez(path, **dict(np.load(path)) | fault)
    result = cli("prepare", "landmarks", path.parent, "-o", tmp_path / "data")
    assert (result.status, "anna.npz: not a file of lip landmarks" in result.err) == (1, True)
