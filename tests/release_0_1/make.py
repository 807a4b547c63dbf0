"""How the files beside this one were made, by lipread at commit fca0e8b. They are never made again.

PYTHONPATH=<that commit>/src python make.py <an empty folder>
"""

import contextlib
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np

from lipread.cli import main
from lipread.corpora.prepared import PreparedData
from lipread.drawing.clip import write_clip
from lipread.models.torch_network import ModuleNetwork
from lipread.runtime.neural_lm import open_language_model
from lipread.runtime.onnx_network import OnnxNetwork
from lipread.text.segments import Segment
from lipread.text.subtitles import write_timed_vtt
from lipread.training.recipe import Recipe
from lipread.training.recipe_files import check_recipe, read_recipe
from lipread.training.run_folder import RunFolder
from lipread.training.train import train

CLIPS = {"train/a": "go left", "train/b": "stop now", "train/c": "go now", "val/d": "stop left"}
LIPS = [
    "model.video={view={height=8, width=8, shrink=2}, patch=2, channels=[4, 4], width=12}",
    "model.video.encoder={kind='convolution', width=12, depth=1, reach=1}",
    "model.backend={kind='dense'}",
    "tokens.kind=words",
    "augment={flip=0, shift=0}",
    "objective.frame_loss=1",
    "optimiser={kind='muon', rate=0.02}",
    "data={epoch_clips=6, batch_frames=120}",
    "machine={threads=1, checkpoint_seconds=0}",
]
BOTH = [
    *LIPS,
    "model.audio={kind='mel', bands=8, channels=[2, 2], encoder={width=12, depth=1, reach=1}}",
    "model.fusion={kind='vote', gate={width=4, depth=1}}",
    "solo.audio.schedule.epochs=1",
    "solo.video.schedule.epochs=3",
]


def lipread(*arguments):
    try:
        main(arguments)
    except SystemExit as stop:
        assert not stop.code, arguments


def stop_in_the_lips_second_epoch(done, total):
    if total == 3 and done > 1:
        raise KeyboardInterrupt


os.chdir(sys.argv[1])
for seed, (name, text) in enumerate(CLIPS.items()):
    words = write_clip(text, Path(f"clips/{name}.mp4"), seed)
    cue = Segment(words[0].start, words[-1].end, text, words=words)
    Path(f"clips/{name}.vtt").write_text(write_timed_vtt([cue]))
Path("lists").mkdir()
for split in ("train", "val"):
    Path(f"lists/{split}.txt").write_text(f"{split}\n")
lipread("prepare", "folder", "clips", "-o", "data", "--crop-size=20x20", "--workers=1", "--splits=lists")

lipread("train", "debug", "--data=data", "-o", "lips", *LIPS, "schedule={epochs=150, validate_every=50}")
lipread("export", "lips", "-o", "model", "--checkpoint=last")
lipread("evaluate", "model", "--data=data", "--split=train", "-o", "evaluation")
text = ["language_model.width=8", "tokens.kind=words", "schedule.epochs=20"]
lipread("train", "language-lstm-small", "--data=data", "-o", "text", *text)
lipread("export", "text", "-o", "lm")
lipread("phrases", "add", "book.phrases", "Stop, now!", "clips/train/b.mp4")
lipread("phrases", "add", "book.phrases", "Gó left", "clips/train/a.mp4")

data = PreparedData("data")
with contextlib.suppress(KeyboardInterrupt):
    recipe = check_recipe(Recipe, read_recipe("debug", BOTH))
    train(recipe, [data], Path("run"), on_step=stop_in_the_lips_second_epoch)
# The only edit: a run notes the absolute path of its data.
Path("run/run.json").write_text(
    Path("run/run.json").read_text().replace(json.dumps(str(data.path.resolve())), '"data"')
)

clip = data.split("val")[0]
np.savez_compressed(
    "expected.npz",
    frame_means=data.video(clip).mean(axis=(1, 2)),
    frame_loudness=data.audio(clip).reshape(clip.frames, -1).std(axis=1),
    log_probs=OnnxNetwork(Path("model")).run(data.video(clip), None).log_probs,
    run_log_probs=ModuleNetwork(*RunFolder(Path("run")).load_model("last"))
    .run(data.video(clip), data.audio(clip))
    .log_probs,
    lm_log_probs=open_language_model(Path("lm")).start().log_probs,
)
for scratch in ("clips", "lists", "lips", "text"):
    shutil.rmtree(scratch)
for lock in Path().rglob(".*lock"):
    lock.unlink()
