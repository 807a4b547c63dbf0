import numpy as np
from support.toy_speech import CROP

from lipread.corpora.prepared import PreparedData
from lipread.training.augment.painting import paint_face

MOUTH = [[-20, 70], [20, 70], [0, 68], [0, 69], [0, 115], [10, 68], [-10, 68], [10, 69], [-10, 69]]
MEASURES = [0.034, 0.062, 0, 1.25, 0.28, 0]


def test_faces_are_painted_in_the_model_s_crop_however_the_landmarks_were_prepared(
    cli, fit, toy, tmp_path, monkeypatch
):
    for split, speaker in (("train", "anna"), ("val", "ben")):
        (tmp_path / "corpus" / split).mkdir(parents=True)
        np.savez(
            tmp_path / "corpus" / split / speaker,
            clip=["one"],
            points=16 * np.tile(MOUTH, (8, 1, 1)),
            measures=4000 * np.tile(MEASURES, (8, 1)),
            word=["ab", "cd"],
            word_clip=[0, 0],
            word_frames=[4, 4],
        )
    options = ["-o", tmp_path / "landmarks", "--colour", "rgb", "--workers", 1]
    assert cli("prepare", "landmarks", tmp_path / "corpus", *options).status == 0
    crops = set()

    def paint(shapes, crop, view, rng):
        crops.add(crop)
        return paint_face(shapes, crop, view, rng)

    monkeypatch.setattr("lipread.training.landmark_data.paint_face", paint)
    data = [toy, PreparedData(tmp_path / "landmarks")]
    fit(tmp_path / "run", "augment.paint=1", "data.shares=[0.5]", data=data)
    assert crops == {CROP}
