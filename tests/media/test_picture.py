from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from support.videos import difference, encode, frames_of, talking

from lipread.errors import MediaError
from lipread.media.camera import camera_pictures
from lipread.media.images import read_image, write_image
from lipread.media.picture import ArrayPicture, scaling


@pytest.fixture(scope="module")
def image():
    """The drawn face, with a mark that no turn or flip leaves in place."""
    image = talking()[0].copy()
    image[:120, :160] = (200, 40, 40)
    return image


def assert_shows(path, image, tolerance=2.5):
    picture, original = frames_of(path)[0].picture, ArrayPicture(image)
    assert (picture.width, picture.height) == (480, 360)
    assert difference(picture.resized(240, 180), original.resized(240, 180)) < tolerance + 1
    assert difference(picture.resized(240, 180, "grey"), original.resized(240, 180, "grey")) < tolerance


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_the_display_matrix_is_obeyed(tmp_path, image, quarters, flip):
    stored = np.rot90(image[:, ::-1] if flip else image, -quarters)
    assert_shows(encode(tmp_path / "a.mp4", [stored], turn=(90 * quarters, flip)), image)


@pytest.mark.parametrize(("size", "aspect"), [((360, 360), Fraction(4, 3)), ((480, 240), Fraction(2, 3))])
def test_squeezed_pixels_are_stretched(tmp_path, image, size, aspect):
    assert_shows(encode(tmp_path / "a.mp4", [cv2.resize(image, size)], sample_aspect_ratio=aspect), image)


def test_aspect_is_applied_before_the_turn(tmp_path, image):
    stored = cv2.resize(np.rot90(image, -1), (240, 480))
    assert_shows(encode(tmp_path / "a.mp4", [stored], sample_aspect_ratio=Fraction(3, 2), turn=(90,)), image)


@pytest.mark.parametrize(
    "pixels",
    ["yuv420p10le", "yuv422p10le", "yuv444p12le", "yuv444p16le", "yuv411p", "yuva420p", "bgr0", "gbrp10le"],
)
def test_any_pixel_format_gives_the_same_picture(tmp_path, image, pixels):
    assert_shows(encode(tmp_path / "a.mkv", [image], codec="ffv1", pix_fmt=pixels), image)


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
def test_full_range_is_not_stretched_again(tmp_path, image, pixels):
    frame = av.VideoFrame.from_ndarray(image).reformat(format=pixels, dst_color_range="JPEG")
    assert_shows(encode(tmp_path / "a.mp4", [frame], pix_fmt=pixels, color_range=2), image)


@pytest.mark.parametrize(
    ("transfer", "white", "grey"), [(16, 0.58, 0.38), (18, 0.75, 0.38)], ids=["PQ", "HLG"]
)
def test_hdr_is_shown_at_ordinary_brightness(tmp_path, transfer, white, grey):
    """BT.2408 gives these signal levels for white and for an 18% card, which is 26 nits against 203."""
    planes = np.full((96, 64), 512, np.uint16)
    planes[:64, :32], planes[:64, 32:] = 64 + 876 * grey, 64 + 876 * white
    frame = av.VideoFrame(64, 64, "yuv420p10le")
    for plane, values in zip(frame.planes, [planes[:64], planes[64:, :32], planes[64:, 32:]], strict=True):
        plane.update(values.tobytes())
    picture = frames_of(encode(tmp_path / "a.mp4", [frame], pix_fmt="yuv420p10le", color_trc=transfer))[
        0
    ].picture
    for colour in ("grey", "rgb"):
        shown = picture.resized(64, 64, colour)
        assert shown[32, 16] == pytest.approx(255 * (26 / 203) ** (1 / 2.4), abs=4)
        assert np.all(shown[32, 48] > 235)


def test_interlaced_fields_are_not_left_as_a_comb(tmp_path):
    frames = np.zeros((6, 64, 128, 3), np.uint8)
    for index, frame in enumerate(frames):
        frame[0::2, : 16 * index + 16] = frame[1::2, : 16 * index + 24] = 200
    path = encode(tmp_path / "a.mp4", frames, options={"crf": "5", "x264-params": "tff=1"})
    shown = frames_of(path)
    assert len(shown) == 6
    rows = shown[3].picture.resized(128, 64, "grey").astype(int)[8:-8]
    assert np.abs(np.diff(rows, axis=0)).mean() < 2
    assert (rows[0] > 100).sum() in (64, 72)


def test_fine_detail_is_blurred_before_it_is_shrunk():
    stripes = np.tile(np.array([0, 255], np.uint8), (700, 350))
    assert ArrayPicture(stripes).sample(scaling(7, 7), 90, 90, "grey")[2:-2, 2:-2].std() < 2


def test_shrinking_keeps_things_in_place():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    region = scaling(5, 5)
    region[:2, 2] = 37
    assert ArrayPicture(ramp).sample(region, 20, 20, "grey")[9] == pytest.approx(
        39 + 5 * np.arange(20), abs=1
    )


@pytest.mark.parametrize("shape", [(4,), (0, 4, 3), (4, 4, 4), (1, 4, 4, 3)])
def test_an_array_that_is_no_picture_is_refused(shape):
    with pytest.raises(MediaError, match="uint8"):
        ArrayPicture(np.zeros(shape, np.uint8))


def test_a_caller_may_reuse_its_array():
    pixels = np.full((8, 8, 3), 9, np.uint8)
    picture = ArrayPicture(pixels)
    pixels[:] = 0
    assert picture.resized(8, 8).min() == 9


def test_an_image_survives_being_written(tmp_path, image):
    write_image(tmp_path / "é.png", image)
    np.testing.assert_array_equal(read_image(tmp_path / "é.png"), image)


def test_a_missing_camera_is_one_clear_error(capfd):
    with pytest.raises(MediaError, match="camera 97: not found"):
        next(camera_pictures(97))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("shape", [(26, 54), (301, 455), (1, 1)])
def test_resizing_does_not_darken_the_edge(shape):
    assert (ArrayPicture(np.full(shape, 200, np.uint8)).resized(96, 96, "grey") == 200).all()


def test_a_change_of_resolution_does_not_move_anything(tmp_path, image):
    sizes = [(240, 180), (480, 360)]
    parts = [encode(tmp_path / f"{size[0]}.h264", [cv2.resize(image, size)] * 2) for size in sizes]
    (tmp_path / "call.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    small, _, large, _ = (frame.picture for frame in frames_of(tmp_path / "call.h264"))
    assert (large.width, large.height) == (240, 180)
    assert difference(large.resized(240, 180), small.resized(240, 180)) < 2
