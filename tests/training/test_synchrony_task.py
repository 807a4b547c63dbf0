import numpy as np
import pytest
from support.toy_speech import WORDS, say, write_sentences

from lipread.errors import LipreadError
from lipread.runtime.synchrony import SynchronyNetwork
from lipread.training.exporting import export_run
from lipread.zoo.loading import load_model

SMALL = [
    "synchrony={view={height=8, width=8, shrink=2}, channels=[8, 8, 16]}",
    "synchrony.encoder={width=16, depth=1, reach=1}",
    "data.batch_frames=100",
    "schedule={epochs=10, warmup_steps=0}",
    "optimiser.rate=0.02",
    "augment={shift=0, zoom=0, warp=0, drift=0, sway=0.1, speaking_style=0, light=0, blur=0.5, turn=0.1}",
    "machine={device='cpu', threads=1}",
]


def test_a_synchrony_model_learns_to_match_lips_with_sound_and_reads_no_words(fit, tmp_path):
    run = fit(tmp_path / "run", *SMALL, recipe="synchrony")
    export_run(run.path, tmp_path / "model")
    network, rng = SynchronyNetwork(tmp_path / "model"), np.random.default_rng(1)
    _, video, audio = say("new", "val", rng.choice(WORDS, 20).tolist(), rng)
    lips, _ = network.embed_lips(video[:, ::2, ::2].astype(np.float32))
    sound = network.embed_sound(audio)
    assert max(range(-12, 13), key=lambda lag: (np.roll(lips, lag, 0) * sound).sum()) == 0
    with pytest.raises(LipreadError, match="synchrony model"):
        load_model(tmp_path / "model")
    with pytest.raises(LipreadError, match="reads no words"):
        fit(tmp_path / "other", init=[run.path])


def test_data_at_another_frame_rate_is_refused(fit, tmp_path):
    data = write_sentences(tmp_path / "data")
    data.info = data.info.model_copy(update={"frame_rate": 30})
    with pytest.raises(LipreadError, match="25 frames a second"):
        fit(tmp_path / "run", *SMALL, recipe="synchrony", data=[data])
