"""The other commands, each from the start of its process to its exit."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Process, Row
from benchmarks.videos import grid_clips, long_video
from lipread.corpora.readers.grid import GRAMMAR
from lipread.zoo.locating import find_model


def rows(bench: Bench) -> Iterator[Row]:
    grid, data = bench.shared / "data/grid", bench.cache / "prepared-grid"
    prepare = ["prepare", "grid", grid, "--splits", grid / "splits", "-o", data]
    subprocess.run([sys.executable, "-m", "lipread", *prepare], check=True, capture_output=True)
    minute = long_video(bench, 60, (360, 288), 25, clips=20)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model, grammar = shutil.copytree(find_model("grid"), scratch / "model"), scratch / "grammar.txt"
        grammar.write_text(GRAMMAR, encoding="utf-8")
        val = ["--data", data, "--split", "val"]
        commands = {
            "`--help`": ["--help"],
            "`models`": ["models"],
            "`demo`": ["demo"],
            "`crop` of a minute": ["crop", minute, "-o", scratch / "mouth.mp4"],
            "`speakers` of a minute": ["speakers", minute, "-o", scratch / "who.png"],
            "`transcribe --burn` of a minute": ["transcribe", minute, "--burn", "-o", scratch / "burnt.mp4"],
            "`explain` of 3 s": ["explain", grid_clips(bench, 1)[0], "-o", scratch / "why.png"],
            "`draw` of 10 clips": ["draw", grammar, "-o", scratch / "drawn"],
            "`prepare` with nothing left to do": prepare,
            "`evaluate` on 45 clips": ["evaluate", "grid", *val, "-o", scratch / "plain"],
            "`evaluate --snr -5 0 5`": [
                "evaluate",
                "grid",
                *val,
                "--snr",
                "-5",
                "0",
                "5",
                "-o",
                scratch / "snr",
            ],
            "`compare`": ["compare", scratch / "plain", scratch / "plain"],
            "`calibrate` on 45 clips": ["calibrate", model, *val, "--overwrite"],
            "`train debug`": ["train", "debug", "--data", data, "-o", scratch / "run"],
            "`export` of that run": ["export", scratch / "run", "-o", scratch / "exported"],
        }
        for title, arguments in commands.items():
            yield Row(title, Process("lipread", ["-m", "lipread", *arguments]), repeats=1)
