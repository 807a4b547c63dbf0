import gc

import cv2
import numpy as np
import pytest
from support.videos import CROP, crops, difference, spans, talking, track

from lipread.errors import MediaError
from lipread.face import finding, observation
from lipread.face.appearance import Gallery, HeadView
from lipread.face.clip import read_clip
from lipread.face.mouths import MouthTracker
from lipread.face.networks import Detector
from lipread.face.options import TrackingOptions
from lipread.face.settings import CropSettings
from lipread.media.clock import Frame
from lipread.media.picture import ArrayPicture


@pytest.fixture(scope="module")
def upright():
    return track(talking())


def placed(image, size=(480, 360), centre=None, scale=1.0, degrees=0):
    motion = cv2.getRotationMatrix2D((240, 180), degrees, scale)
    motion[:, 2] += np.subtract(centre or np.divide(size, 2), (240, 180))
    if scale < 1:
        image = cv2.GaussianBlur(image, (0, 0), 0.3 / scale)
    return cv2.warpAffine(image, motion, size, borderValue=(90, 100, 110))


def empty():
    return np.full_like(talking()[0], 90)


def test_a_steady_face_is_one_track_with_its_place_in_the_picture(upright):
    assert spans(upright) == {0: (0, 24)}
    mouth = upright[12].mouths[0]
    assert upright[12].size == (480, 360)
    assert (mouth.x, mouth.angle) == (pytest.approx(240, abs=15), pytest.approx(0, abs=0.1))
    assert mouth.crop.shape == (96, 96)


@pytest.mark.parametrize("degrees", [25, -45, 70, 90, -90, 135, 180])
def test_a_tilted_or_sideways_face_gives_the_upright_crop(upright, degrees):
    tracked = track([placed(image, (480, 480), degrees=degrees) for image in talking()])
    assert spans(tracked) == {0: (0, 24)}
    assert difference(crops(tracked), crops(upright)) < 3


@pytest.mark.parametrize(
    ("size", "centre", "scale"),
    [
        ((96, 72), None, 0.2),
        ((1920, 1080), (1700, 200), 0.35),
        ((3840, 2160), None, 6),
        ((200, 200), None, 1),
    ],
    ids=["thumbnail", "far away", "4K", "fills the picture"],
)
def test_a_face_of_any_size_gives_the_same_crop(upright, size, centre, scale):
    image = placed(talking()[0], size, centre, scale)
    tracked = track([image] * 25)
    assert spans(tracked) == {0: (0, 24)}
    assert difference(crops(tracked)[0], crops(upright)[0]) < 6


def test_a_dim_face_is_found():
    assert spans(track(talking() // 10)) == {0: (0, 24)}


def mouth_places(tracked):
    return np.array([complex(frame.mouths[0].x, frame.mouths[0].y) for frame in tracked])


def test_the_crop_follows_a_shaking_camera(upright):
    shakes = np.random.default_rng(0).uniform(-8, 8, (25, 2))
    tracked = track(
        [
            placed(image, centre=tuple(np.add(at, (240, 180))))
            for image, at in zip(talking(), shakes, strict=True)
        ]
    )
    misses = mouth_places(tracked) - mouth_places(upright) - shakes @ [1, 1j]
    assert np.abs(np.diff(misses)).mean() < 1


def test_a_face_that_moves_turns_and_nears_is_followed(upright):
    n = np.arange(25)
    centres, scales = 200 + 14 * n, 0.8 + n / 60
    tracked = track([placed(talking()[i], (800, 480), (centres[i], 240), scales[i], i) for i in n])
    expected = (mouth_places(upright) - (240 + 180j)) * scales * np.exp(-1j * np.radians(n)) + centres + 240j
    assert np.abs(mouth_places(tracked) - expected).mean() < 2
    assert tracked[12].mouths[0].angle - upright[12].mouths[0].angle == pytest.approx(
        -np.radians(12), abs=0.03
    )


def test_landmarks_are_found_on_few_frames_unless_smoothing_is_off(monkeypatch):
    calls, find = [], observation.find_landmarks
    monkeypatch.setattr(observation, "find_landmarks", lambda *arguments: calls.append(1) or find(*arguments))
    track(talking())
    assert len(calls) <= 7
    calls.clear()
    track(talking(), CropSettings(smoothing=0))
    assert len(calls) >= 25


@pytest.mark.parametrize("filler", [empty, lambda: None], ids=["hidden", "no picture"])
@pytest.mark.parametrize("live", [False, True])
def test_a_short_gap_is_bridged(filler, live):
    assert spans(track([*talking()[:10], *[filler()] * 7, *talking()[10:]], live=live)) == {0: (0, 31)}


def test_someone_who_returns_has_their_number_again():
    assert spans(track([*talking()[:10], *[empty()] * 20, *talking()[10:]])) == {0: (0, 9, 30, 44)}


@pytest.mark.parametrize("live", [False, True])
def test_a_cut_to_another_place_and_size_keeps_the_number_and_the_crop_does_not_glide(live):
    left, right = (placed(talking()[0], (800, 480), *at) for at in (((200, 240), 0.8), ((600, 240), 1.2)))
    tracked = track([left] * 10 + [right] * 20, live=live)
    assert spans(tracked) == {0: (0, 29)}
    assert np.abs(mouth_places(tracked).real - np.repeat([200, 600], [10, 20])).max() < 20


def test_the_crop_does_not_glide_across_a_cut_to_a_closer_shot():
    far, near = (placed(talking()[0], (640, 480), scale=scale) for scale in (0.8, 1.15))
    sizes = np.array([frame.mouths[0].eye_distance for frame in track([far] * 15 + [near] * 25)])
    assert sizes / sizes[0] == pytest.approx(np.repeat([1, 1.15 / 0.8], [15, 25]), rel=0.05)


def test_a_face_that_passes_behind_another_is_not_tracked_twice():
    head = talking()[0][40:320, 150:330]
    images = [np.full((280, 600, 3), 90, np.uint8) for _ in range(70)]
    for n, image in enumerate(images):
        image[:, min(20 + 8 * n, 340) :][:, :180] = head
        image[:, 340:520] = head
    tracked = track(images)
    assert [len(tracked[at].mouths) for at in (0, -1)] == [2, 1]


def test_faces_are_numbered_from_the_left_and_a_newcomer_is_traced_to_its_first_frame():
    images = [
        np.hstack([image if n >= 15 else empty(), image, image]) for n, image in enumerate([*talking()] * 2)
    ]
    tracked = track(images)
    assert spans(tracked) == {0: (0, 49), 1: (0, 49), 2: (15, 49)}
    assert [int(tracked[-1].mouths[face].x // 480) for face in range(3)] == [1, 2, 0]


def with_inset(image):
    wide = placed(talking()[0], (1920, 1080), (500, 540), 2.5)
    if image is not None:
        wide[800:926, 1600:1768] = cv2.resize(image, (168, 126), interpolation=cv2.INTER_AREA)
    return wide


def test_a_small_newcomer_beside_a_large_face_is_found_within_a_second():
    assert 30 <= spans(track([with_inset(None)] * 30 + [*map(with_inset, talking())]))[1][0] <= 50


def test_a_newcomer_at_anothers_shoulder_is_found_within_a_second():
    alone = placed(talking()[0], (960, 540), (400, 180))
    joined = [alone.copy() for _ in talking()]
    for wide, image in zip(joined, talking(), strict=True):
        wide[350:530, 450:690] = cv2.resize(image, (240, 180), interpolation=cv2.INTER_AREA)
    assert 30 <= spans(track([alone] * 30 + joined))[1][0] <= 50


def with_small_face(background, left, top, scale=1.0):
    """So small that only a tile shows it."""
    wide, width, height = background.copy(), round(64 * scale), round(96 * scale)
    face = cv2.cvtColor(talking()[0][:, 120:360], cv2.COLOR_RGB2GRAY)
    wide[top:, left:][:height, :width] = cv2.resize(face, (width, height), interpolation=cv2.INTER_AREA)
    return wide


def test_a_small_face_that_takes_anothers_place_at_a_cut_is_found():
    wall = np.full((1080, 1920), 90, np.uint8)
    before, after = with_small_face(wall, 1286, 379, 1.45), with_small_face(wall, 1300, 400)
    assert all(frame.mouths for frame in track([before] * 40 + [after] * 40))


def test_a_very_small_newcomer_at_anothers_shoulder_is_found_within_six_seconds():
    # So that it counts although its drawing is still.
    options = TrackingOptions(min_still_face_share=0)
    alone = cv2.cvtColor(with_inset(None), cv2.COLOR_RGB2GRAY)
    tracked = track([alone] * 10 + [with_small_face(alone, 1000, 800)] * 150, options=options)
    assert list(tracked[-1].mouths) == [0, 1]


def test_a_newcomer_to_an_upside_down_video_is_found_within_a_second():
    image = talking()[0]
    alone, joined = (np.rot90(np.hstack([other, image]), 2) for other in (empty(), image))
    assert 30 <= spans(track([alone] * 30 + [joined] * 40))[1][0] <= 50


@pytest.fixture
def searches(monkeypatch):
    views, find = [], Detector.find
    monkeypatch.setattr(Detector, "find", lambda *arguments: views.append(arguments[2]) or find(*arguments))
    return views


def test_swaying_starts_no_search(searches):
    sways = 240 + 5 * np.sin(np.arange(100) / 7)
    assert spans(track([placed(talking()[0], centre=(x, 180), scale=0.7) for x in sways])) == {0: (0, 99)}
    assert len(searches) == 1


def test_a_busy_scene_is_seldom_searched_sideways_but_a_sideways_face_is_found(searches):
    scene = [np.full((480, 480, 3), 60 + 40 * (n // 10 % 2), np.uint8) for n in range(100)]
    face = [placed(image, (480, 480), degrees=90) for image in talking()] * 3
    assert 100 <= spans(track(scene + face))[0][0] <= 150
    assert sum(view.angle != 0 for view in searches) <= 15


def test_a_poster_takes_no_number():
    assert spans(track([with_inset(talking()[0])] * 30)) == {0: (0, 29)}


def test_a_stranger_who_is_only_glimpsed_takes_no_number():
    pair, alone = (np.hstack([other, talking()[0]]) for other in (talking()[0], empty()))
    tracked = track([pair] * 4 + [alone] * 20)
    assert spans(tracked) == {0: (0, 23)}
    assert tracked[0].mouths[0].x > 480


def test_a_gallery_of_faces_is_tracked_up_to_the_limit(monkeypatch):
    gallery = np.tile(talking()[0], (4, 4, 1))
    assert len(track([gallery] * 2)[0].mouths) == 16
    monkeypatch.setattr(finding, "MAX_FACES", 8)
    with pytest.raises(MediaError, match="limit of 8 faces"):
        track([gallery])


def test_a_lone_mouth_is_no_face_but_can_be_read_as_cropped(upright):
    assert spans(track(crops(upright))) == {}
    np.testing.assert_array_equal(crops(track(crops(upright), cropped=True)), crops(upright))


@pytest.mark.parametrize(("live", "most"), [(False, 15), (True, 3)])
def test_each_frame_comes_back_after_a_fixed_delay(upright, live, most):
    tracker, tracked = MouthTracker(CROP, 25, live=live), []
    for index, image in enumerate(talking()):
        tracked += tracker.push(Frame(index, ArrayPicture(image)))
        assert len(tracked) == max(index + 1 - tracker.delay, 0)
    assert tracker.delay <= most
    assert difference(crops(tracked + tracker.finish()), crops(upright)) < 6


def test_the_crop_takes_its_size_scale_and_colour_from_the_settings(upright):
    crop = CropSettings(width=48, height=24, eye_distance=54.3 / 2, mouth=(0.5, 0.75), colour="rgb")
    small = crops(track(talking(), crop))[0]
    expected = cv2.resize(crops(upright)[0, 12:60], (48, 24), interpolation=cv2.INTER_AREA)
    assert difference(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), expected) < 2


@pytest.mark.parametrize("live", [False, True])
def test_a_track_survives_without_smoothing(live):
    images = [*talking()[:3], empty(), *talking()[3:8]]
    assert spans(track(images, CropSettings(smoothing=0), live=live)) == {0: (0, 8)}


def test_the_crop_stays_level_when_the_camera_rocks():
    degrees = 6 * np.sin(np.arange(25) / 2)
    tracked = track([placed(talking()[0], degrees=angle) for angle in degrees])
    assert np.std(np.degrees([frame.mouths[0].angle for frame in tracked]) + degrees) < 0.7


@pytest.mark.parametrize(("lost", "expected", "bridged"), [(30, (0, 74), 30), (60, (0, 9, 70, 74), 0)])
def test_a_head_is_followed_while_its_face_is_lost_but_not_for_long(monkeypatch, lost, expected, bridged):
    pictures = [ArrayPicture(placed(talking()[0], centre=(200 + n, 180))) for n in range(75)]
    hidden, find = pictures[10 : 10 + lost], observation.find_landmarks
    monkeypatch.setattr(
        observation,
        "find_landmarks",
        lambda picture, *rest: None if picture in hidden else find(picture, *rest),
    )
    tracker = MouthTracker(CropSettings(smoothing=0), 25)
    tracked = list(tracker.track(Frame(*each) for each in enumerate(pictures)))
    assert spans(tracked) == {0: expected}
    mouths = {frame.index: frame.mouths[0] for frame in tracked if frame.mouths}
    assert bridged <= sum(mouth.bridged for mouth in mouths.values()) <= bridged + 4
    assert np.ptp([mouth.x - index for index, mouth in mouths.items()]) < 25


def test_nobodys_look_outlives_the_reading():
    def views():
        gc.collect()
        return sum(type(each) is HeadView for each in gc.get_objects())

    before, tracker = views(), MouthTracker(CROP, 25)
    for index, image in enumerate(talking()):
        tracker.push(Frame(index, ArrayPicture(image)))
    assert views() > before
    tracker.finish()
    assert views() == before


@pytest.mark.parametrize("take", ["Begin/01", "Hello/01", "Stop/07"])
def test_video_that_is_cropped_to_a_jolting_face_loses_no_frame(shared, take):
    assert read_clip(shared / f"data/phrases/F02/words/{take}.mp4", CROP, 25).seen == 1


def test_a_face_is_known_after_a_jolt_though_its_hair_is_out_of_the_picture():
    image = talking()[0]
    (found,) = finding.FaceFinder(480, 360, TrackingOptions()).search(ArrayPicture(image), 0, [], True)
    hairless = image.copy()
    hairless[: int(found.anchors.imag.min() - 5)] = 0
    view = HeadView.of(0, ArrayPicture(hairless), found.anchors)
    assert not view.colours[0].any()
    assert Gallery(view, TrackingOptions(), 25).has_face(view)
