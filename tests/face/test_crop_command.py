import numpy as np
import pytest
from support.videos import counting, crops, difference, encode, frames_of, talking, track

from lipread.face.preview import contact_sheet
from lipread.media.images import read_image


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    images = [np.hstack([talking()[0], image]) for image in talking()]
    return encode(tmp_path_factory.mktemp("pair") / "pair.mp4", images)


def test_a_video_shows_the_chosen_face(cli, pair, tmp_path):
    assert cli("crop", pair, "--face", 1, "-o", tmp_path / "mouth.mp4").status == 0
    shown = np.stack([frame.picture.resized(96, 96, "grey") for frame in frames_of(tmp_path / "mouth.mp4")])
    assert difference(shown, crops(track(talking()))) < 2.5


def test_a_sheet_shows_the_first_face_and_mentions_the_other(cli, pair, tmp_path):
    outcome = cli("crop", pair, "-o", tmp_path / "sheet.png")
    assert outcome.status == 0 and "2 faces" in outcome.err
    sheet = read_image(tmp_path / "sheet.png")
    assert sheet.shape == (220, 1440, 3)
    assert difference(sheet[:96, :96, 0], crops(track(talking()))[0]) < 2.5


def test_a_long_sheet_is_thinned_evenly():
    sheet = contact_sheet((np.full((4, 4), index // 4, np.uint8) for index in range(1000)), 25)
    assert list(sheet[::18, ::4].ravel()[:125]) == list(range(0, 250, 2))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "a.mp4"], "no face"),
        (["-o", "a.png"], "no face"),
        (["-o", "a.doc"], ".png"),
        (["-o", "in.mp4"], "input"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(cli, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    before = encode(tmp_path / "in.mp4", counting(3)).read_bytes()
    outcome = cli("crop", "in.mp4", *options)
    assert outcome.status == 1 and cause in outcome.err and outcome.err.count("\n") == 1
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"in.mp4": before}


def test_a_face_that_is_not_there_is_an_error(cli, pair, tmp_path):
    assert "no face 2" in cli("crop", pair, "--face", 2, "-o", tmp_path / "a.png").err


def test_an_array_holds_every_crop_and_replaces_a_file_only_when_told(cli, tmp_path):
    video, output = encode(tmp_path / "in.mp4", talking()), tmp_path / "mouth.npy"
    output.write_text("mine")
    refused = cli("crop", video, "-o", output)
    assert refused.status == 1 and "mouth.npy: already exists" in refused.err and output.read_text() == "mine"
    assert cli("crop", video, "-o", output, "--overwrite").status == 0
    saved = np.load(output)
    assert (saved.shape, saved.dtype) == ((25, 96, 96), np.uint8)
    assert difference(saved, crops(track(talking()))) < 2.5
