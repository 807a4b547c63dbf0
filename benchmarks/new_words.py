"""What starting from `grid` gains on new words: `python -m benchmarks.new_words [KEY=VALUE]...`.

Two people say 20 texts that `grid` does not know. A recipe learns five takes of each, from nothing and from
the bundled encoder. The sixth take validates, and the other four are scored.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Bench
from lipread.training.recipe_files import read_recipe

SPLITS = ["train"] * 5 + ["val"] + ["test"] * 4


def lipread(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "lipread", *map(str, arguments)], check=True)


def prepared(bench: Bench, *, spelt: bool) -> Path:
    """Each text is a class, or else it is `spelt` in a transcript."""
    folder = bench.cache / "new-words" / ("sentences" if spelt else "classes")
    if not (folder / "data").exists():
        for take in bench.shared.glob("data/phrases/*/*/*/*.mp4"):
            speaker, _, text, _ = take.parts[-4:]
            copy = folder / "videos" / SPLITS[int(take.stem) - 1] / speaker / text / take.name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(take, copy)
            if spelt:
                copy.with_suffix(".txt").write_text(text)
        lipread("prepare", "folder", folder / "videos", "-o", folder / "data")
    return folder / "data"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.new_words", description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--recipe", default="swinlip-dctcn-small")
    parser.add_argument("--model", default="grid")
    options = parser.parse_args()
    head = read_recipe(options.recipe)["model"].get("head", {})
    data = prepared(Bench(), spelt=head.get("kind") != "classes")
    for start in ([], ["--init", options.model]):
        with tempfile.TemporaryDirectory() as scratch:
            run = Path(scratch, "run")
            lipread("train", options.recipe, "--data", data, "-o", run, *start, *options.overrides)
            print(f"From {start[-1] if start else 'nothing'}:", flush=True)
            lipread("evaluate", run, "--data", data, "--split", "test", "-o", Path(scratch, "scores"))


if __name__ == "__main__":
    main()
