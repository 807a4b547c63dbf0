import subprocess
import sys

import cv2
import numpy as np
import pytest
from support.videos import CROP, crops, difference, encode, frames_of, spans, talking, track

from lipread.errors import MediaError, NoFaceError
from lipread.face.clip import read_clip, read_images, read_ranges
from lipread.face.geometry import Square, row_by_row
from lipread.face.mouths import MouthTracker
from lipread.face.networks import FAR, find_landmarks, square_round
from lipread.face.options import TrackingOptions
from lipread.media.images import write_image
from lipread.media.in_memory import ArrayMedia


@pytest.fixture(scope="module")
def turns(tmp_path_factory):
    """The left face speaks for a second, nobody is there for four, and then the right face speaks."""
    still = talking()[0]
    images = [np.hstack([image, still]) for image in talking()]
    images += [np.zeros_like(images[0])] * 100 + [np.hstack([still, image]) for image in talking()]
    return encode(tmp_path_factory.mktemp("turns") / "turns.mp4", images, sound=np.full((1, 6 * 48000), 0.1))


@pytest.mark.parametrize("name", ["bbbf9a", "bbbs6p", "bbil4p"])
def test_landmarks_and_crops_agree_with_mediapipe(shared, name):
    golden, path = np.load(shared / "golden/face_mesh.npz"), shared / f"data/grid/s1/{name}.mpg"
    frames = frames_of(path, stop=0.8)
    (square,) = FAR.find(frames[0].picture, Square(180 + 144j, 360), 0.5)
    for frame in frames:
        landmarks = find_landmarks(frame.picture, square)
        square = square_round(landmarks)
        assert frame.index < 2 or np.abs(landmarks - golden[name][frame.index] @ [1, 1j]).mean() < 0.6
    assert difference(read_clip(path, CROP, 25).video[::15], golden[f"{name}.crop"]) < 3


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("phone-portrait.mov", {0: (0, 74)}),
        ("small-face-1080p.mp4", {0: (0, 74)}),
        ("two-faces.mp4", {0: (0, 149), 1: (0, 149)}),
        ("face-leaves.mp4", {0: (0, 74, 125, 199)}),
        ("mouth-only.mp4", {}),
    ],
)
def test_real_faces_are_tracked(shared, name, expected):
    assert spans(MouthTracker(CROP, 25).track(frames_of(shared / "data/odd" / name))) == expected


@pytest.mark.parametrize(
    ("name", "stop", "expected"),
    [
        ("faults/speakers/cut.mp4", 4, {0: (0, 75), 1: (76, 99)}),
        ("english/scenes/car.mp4", 2, {0: (0, 49)}),
    ],
    ids=["two women across a cut", "one who turns in changing light"],
)
def test_each_person_has_one_number_of_their_own(shared, name, stop, expected):
    assert spans(MouthTracker(CROP, 25).track(frames_of(shared / "data" / name, stop=stop))) == expected


def test_every_face_of_a_call_is_numbered_row_by_row(shared):
    frames = frames_of(shared / "data/faults/speakers/tiles-16.mp4", stop=0.6)
    mouths = next(MouthTracker(CROP, 25).track(frames)).mouths
    tiles = {face: 4 * (mouth.y // 180) + mouth.x // 320 for face, mouth in mouths.items()}
    assert tiles == {number: number for number in range(16)}


@pytest.mark.parametrize(
    "places",
    [[300j, 400 + 160j], [0, 320 + 20j, 640 - 20j, 160 + 180j, 480 + 190j], [50, 300j], [90j, 110]],
    ids=["one stands", "three over two", "one over another", "cheek to cheek"],
)
def test_a_row_holds_faces_of_different_heights(places):
    face = 40 * np.array([-0.5, 0.5, 0.8j, 1.2j])
    assert row_by_row([face + place for place in places[::-1]]) == list(range(len(places)))[::-1]


@pytest.fixture(scope="module")
def shots(shared):
    """Two people before one backdrop, and then the first again."""
    paths = [shared / "data/grid" / name for name in ("s1/bbbf9a.mpg", "s3/sbia1a.mp4", "s1/bbbs6p.mpg")]
    return [[frame.picture.resized(360, 288) for frame in frames_of(path, stop=0.8)] for path in paths]


@pytest.mark.parametrize(
    ("max_people", "expected"),
    [(2, {0: (0, 19, 40, 59), 1: (20, 39)}), (1, {0: (0, 19), 1: (20, 39), 2: (40, 59)})],
)
def test_people_keep_their_own_numbers_across_cuts_while_there_is_room(shots, max_people, expected):
    assert spans(track(np.concatenate(shots), options=TrackingOptions(max_people=max_people))) == expected


def test_someone_who_returns_in_dimmer_light_has_their_number_again(shots):
    first = shots[0]
    images = [*first, *[0 * first[0] + 90] * 15, *[cv2.convertScaleAbs(each, alpha=0.7) for each in first]]
    assert spans(track(images)) == {0: (0, 19, 35, 54)}


def test_a_dissolve_does_not_hand_a_number_to_the_next_person(shots):
    first, second, _ = shots
    mixes = [cv2.addWeighted(first[-1], 1 - n / 13, second[0], n / 13, 0) for n in range(1, 13)]
    tracked = track([*first, *mixes, *second])
    assert [list(frame.mouths) for frame in tracked[:20] + tracked[32:]] == [[0]] * 20 + [[1]] * 20


def test_a_clip_takes_in_every_shot_of_its_speaker_and_nobody_else(shots):
    clip = read_clip(ArrayMedia([*shots[0], *[shots[1][0]] * 20, *shots[2]], 25), CROP, 25)
    assert clip.seen == pytest.approx(2 / 3)
    assert (clip.video[20:30] == clip.video[19]).all() and (clip.video[30:40] == clip.video[40]).all()


def test_ranges_give_the_face_that_speaks_in_each(turns):
    first, nobody, part, last, beyond = read_ranges(
        turns, [(0, 1), (2, 3), (5, 5.4), (5, 6), (70, 71)], CROP, 25
    )
    assert nobody is None and beyond is None
    assert all(difference(clip.video[1:], clip.video[:-1]) > 1 for clip in (first, last))
    assert (len(part.video), len(part.audio)) == (10, 6400)


def test_ranges_may_come_in_any_order(turns):
    clips = read_ranges(turns, [(5, 5.4), (0, 0.2)], CROP, 25, sound=False)
    assert [(len(clip.video), clip.audio) for clip in clips] == [(10, None), (5, None)]


def test_frames_without_the_face_repeat_the_nearest(turns):
    clip = read_clip(turns, CROP, 25, stop=2)
    assert clip.seen == 0.5
    assert (clip.video[25:] == clip.video[24]).all()


def test_sound_fits_the_frames_at_any_rate(turns):
    clip = read_clip(turns, CROP, 30, start=0.04, stop=0.5)
    assert len(clip.audio) == round(len(clip.video) * 16000 / 30)


def test_no_face_is_an_error_that_suggests_cropped(turns):
    with pytest.raises(NoFaceError, match=r"turns\.mp4: no face .*--cropped"):
        read_clip(turns, CROP, 25, start=2, stop=2.5)


def test_images_are_resampled_like_video(tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(6)]
    for path, image in zip(paths, talking()[::2], strict=False):
        write_image(path, image)
    video = read_images(paths, 12.5, CROP, 25).video
    assert difference(video[::2], crops(track(talking()))[:12:2]) < 2
    paths[3].write_text("not an image")
    with pytest.raises(MediaError, match=r"3\.png: not an image"):
        read_images(paths, 12.5, CROP, 25)


def test_the_face_models_print_nothing(turns):
    code = "import sys, pathlib; from lipread.face.clip import *; "
    code += (
        "read_clip(pathlib.Path(sys.argv[1]), CropSettings(), 25, stop=0.1); print('after', file=sys.stderr)"
    )
    assert (
        subprocess.run([sys.executable, "-c", code, turns], capture_output=True, text=True).stderr
        == "after\n"
    )


@pytest.mark.parametrize(
    "disturb",
    [
        lambda image, n: cv2.convertScaleAbs(image, alpha=2.5 if n in (15, 16) else 1),
        lambda image, n: cv2.circle(image, (165 + 25 * (n - 15), 140), 40, (200, 150, 130), cv2.FILLED),
    ],
    ids=["flash", "hand"],
)
def test_a_brief_disturbance_does_not_break_a_track(shared, disturb):
    frames = frames_of(shared / "data/grid/s1/bbbf9a.mpg", stop=1.4)
    assert spans(track([disturb(frame.picture.resized(360, 288), frame.index) for frame in frames])) == {
        0: (0, 34)
    }
