"""The tables of docs/results.md: `python -m benchmarks.results [TABLE]...`.

Each row is trained on one thread, exported and scored by the commands that the page gives. All is kept in one
folder, so the same command goes on where it was stopped. Times are processor time, but use a quiet core.
"""

import argparse
import random
import shutil
import sys
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.harness import CACHE, Bench
from lipread import cli
from lipread.corpora.prepared import INFO_FILE, PreparedData, read_info
from lipread.corpora.readers.grid import GRAMMAR
from lipread.evaluation.results import RESULTS_FILE, Evaluation
from lipread.files import whole_folder
from lipread.text.scoring import word_errors
from lipread.training.curves import read_history
from lipread.training.recipe import Recipe
from lipread.training.recipe_files import check_recipe, read_recipe
from lipread.training.run_folder import RunFolder

SEEDS = (0, 1, 2)
UNLABELLED_CLIPS = 300
SENTENCE_RECIPES = (
    "lipnet-small",
    "swinlip-conformer-small",
    "swinlip-streaming-small",
    "resnet-conformer-small",
    "tm-ctc-video-small",
)
CLASS_RECIPES = ("motion-words-small", "backbone-lstm-small", "swinlip-dctcn-small", "swinlip-bigru-small")
QUICK = ("data.epoch_steps=1", "data.validation_clips=4", "schedule.epochs=1", "curriculum.schedule.epochs=1")


def lipread(*arguments: object, may_fail: bool = False) -> None:
    """Run a command in this process, and keep standard output for the tables. Some fail for one bad clip."""
    print("lipread", *arguments, file=sys.stderr, flush=True)
    try:
        with redirect_stdout(sys.stderr):
            cli.main([str(each) for each in arguments])
    except SystemExit as stop:
        if stop.code and not (may_fail and stop.code == 1):
            raise


def table(*rows: Sequence[str]) -> str:
    head, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))


def interval(rate: float, low: float, high: float) -> str:
    return f"{rate:.1%} ({100 * low:.1f} to {100 * high:.1f})"


@dataclass(frozen=True)
class Run:
    """A finished run, with its export beside it."""

    folder: Path
    data: Path

    @property
    def minutes(self) -> float:
        return read_history(self.folder / "run")[-1]["CPU seconds"] / 60

    @property
    def parameters(self) -> str:
        model, _ = RunFolder(self.folder / "run").load_model("best")
        return f"{sum(weight.numel() for weight in model.parameters()) / 1e6:.2f} M"

    def evaluation(self, name: str = "test", *options: object) -> Evaluation:
        output = self.folder / name
        if not (output / RESULTS_FILE).exists():
            test = ["--data", self.data, "--split", "test", "--threads", 1]
            lipread("evaluate", self.folder / "model", *test, "-o", output, "--overwrite", *options)
        return Evaluation.read(output)

    @property
    def error(self) -> float:
        return self.evaluation().trials[0].scores["error"]

    @property
    def score(self) -> str:
        """The WER, or a classifier's top-1 accuracy."""
        evaluation = self.evaluation()
        error, low, high = (evaluation.trials[0].scores[key] for key in ("error", "error_low", "error_high"))
        return interval(1 - error, 1 - high, 1 - low) if evaluation.classes else interval(error, low, high)


@dataclass
class Results:
    """Makes each table, and whatever that needs which is not yet in `folder`."""

    folder: Path
    start: str
    quick: bool

    @cached_property
    def shared(self) -> Path:
        return Bench().shared / "data"

    def listed(self, split: str) -> list[Path]:
        """GRID's videos of one split."""
        names = (self.shared / f"grid/splits/{split}.txt").read_text().split()
        videos = [next((self.shared / "grid").glob(f"{Path(name).with_suffix('')}.*")) for name in names]
        return videos[:6] if self.quick else videos

    def prepared(self, name: str, corpus: str, root: Path, *options: object) -> Path:
        output = self.folder / "data" / name
        if not (output / INFO_FILE).exists() or not read_info(output).splits:
            lipread("prepare", corpus, root, "-o", output, "--workers", 1, *options, may_fail=True)
        return PreparedData(output).path

    @cached_property
    def grid(self) -> Path:
        lists = self.shared / "grid/splits"
        if self.quick:
            (lists := self.folder / "lists").mkdir(parents=True, exist_ok=True)
            for split in ("train", "val", "test", "unseen"):
                names = (f"{video.parent.name}/{video.stem}\n" for video in self.listed(split))
                (lists / f"{split}.txt").write_text("".join(names))
        return self.prepared("grid", "grid", self.shared / "grid", "--splits", lists)

    def miracl(self, kind: str, *, for_start: bool = False) -> Path:
        """At the scale of its tight crops, or else at the crop and the rate of the bundled model."""
        if not (root := self.folder / "mouths").exists():
            with whole_folder(root) as scratch, tarfile.open(self.shared / "miracl/mouths.tar.xz") as archive:
                few = (m for m in archive if m.name.count("/") == 5 and _is_in_trial(m.name))
                archive.extractall(scratch, few if self.quick else None, filter="data")
        options = ("--frame-rate", 25) if for_start else ("--eye-distance", 96)
        return self.prepared(f"{kind}{'-25' * for_start}", f"miracl-{kind}", root, *options)

    def run(
        self, recipe: str, data: Path, *more: str, init: Sequence[object] = (), calibrate: bool = False
    ) -> Run:
        starts = [
            f"from-{each.folder.name if isinstance(each, Run) else Path(str(each)).name}" for each in init
        ]
        folder = self.folder / "runs" / "+".join([data.name, recipe, *more, *starts[:1]]).replace("=", "-")
        if not (folder / "model").exists():
            given = [f"--init={each.folder / 'model' if isinstance(each, Run) else each}" for each in init]
            overrides = [*more, *(QUICK if self.quick else ())]
            lipread("train", recipe, "--data", data, "-o", folder / "run", "--threads", 1, *given, *overrides)
            lipread("export", folder / "run", "-o", folder / "model", *["--no-calibrate"] * (not calibrate))
        return Run(folder, data)

    def lips(self) -> Iterator[str]:
        rows = [["Recipe", "Parameters", "Minutes", "Test WER", f"With `--init {self.start}`"]]
        for recipe in SENTENCE_RECIPES:
            run, started = self.run(recipe, self.grid), ""
            if _takes_swinlip(recipe):
                other = self.run(recipe, self.grid, init=[self.start])
                started = f"{other.score}, in {other.minutes:.1f} minutes, with {other.parameters}"
            rows.append([f"`{recipe}`", run.parameters, f"{run.minutes:.1f}", run.score, started])
        yield table(*rows)

    def seeds(self) -> Iterator[str]:
        """ResNet draws as many more clips in each epoch as make its first run last as long as SwinLip's."""
        swinlip, resnet = "swinlip-conformer-small", "resnet-conformer-small"
        ratio = self.run(swinlip, self.grid).minutes / self.run(resnet, self.grid).minutes
        clips = max(len(PreparedData(self.grid).split("train")), _recipe(resnet).data.min_epoch_clips)
        rows = [["Recipe", "Minutes", *(f"Seed {seed}" for seed in SEEDS), "Mean test WER"]]
        for recipe, *more in ([swinlip], [resnet, f"data.epoch_clips={round(ratio * clips)}"]):
            runs = [self.run(recipe, self.grid, *more, *[f"seed={seed}"] * bool(seed)) for seed in SEEDS]
            errors, minutes = [run.error for run in runs], fmean(run.minutes for run in runs)
            mean = f"{fmean(errors):.1%} (standard deviation {100 * stdev(errors):.1f})"
            cells = [f"{minutes:.1f}", *(f"{error:.1%}" for error in errors), mean]
            rows.append([f"`{' '.join([recipe, *more])}`", *cells])
        yield table(*rows)

    def tm_ctc(self) -> Iterator[str]:
        runs = {name: self.run(f"tm-ctc-{name}-small", self.grid) for name in ("video", "audio")}
        runs["both"] = self.run("tm-ctc-both-small", self.grid, init=list(runs.values()))
        runs["language"] = self.run("language-lstm-small", self.grid)
        yield table(["Run", "Minutes"], *([f"`{name}`", f"{run.minutes:.1f}"] for name, run in runs.items()))
        searches = {
            "greedy": ["--no-grammar"],
            "beam": ["--no-grammar", "--beam-size", 100, "--lm", runs["language"].folder / "model"],
            "grammar": [],
        }

        def cell(model: str, condition: str, modality: str) -> str:
            noise = ["--snr", 0] * (model != "video")
            found = (runs[model].evaluation(name, *noise, *options) for name, options in searches.items())
            return " / ".join(
                f"{100 * each.conditions[condition][modality].scores['wer']:.1f}" for each in found
            )

        yield table(
            ["Reads", "Single-stream model", "Audio-visual model"],
            *(
                [
                    title,
                    "" if modality == "both" else cell(modality, condition, modality),
                    cell("both", condition, modality),
                ]
                for title, condition, modality in (
                    ("Sound, clean", "clean", "audio"),
                    ("Lips", "clean", "video"),
                    ("Both, clean", "clean", "both"),
                    ("Sound, 0 dB", "0 dB", "audio"),
                    ("Both, 0 dB", "0 dB", "both"),
                )
            ),
        )

    def classes(self) -> Iterator[str]:
        for kind in ("words", "phrases"):
            rows = [[f"Recipe, on {kind}", "Minutes", "Top-1", f"With `--init {self.start}`"]]
            for recipe in CLASS_RECIPES:
                run, started = self.run(recipe, self.miracl(kind)), ""
                if _takes_swinlip(recipe):
                    other = self.run(recipe, self.miracl(kind, for_start=True), init=[self.start])
                    started = f"{other.score}, in {other.minutes:.1f} minutes"
                rows.append([f"`{recipe}`", f"{run.minutes:.1f}", run.score, started])
            yield table(*rows)

    def unlabelled(self) -> Iterator[str]:
        """Training clips under names that say nothing, labelled by a model from their sound."""
        videos, grammar, texts = (self.folder / name for name in ("videos", "grammar.txt", "texts"))
        if not videos.exists():
            clips = self.listed("train")
            with whole_folder(videos) as scratch:
                for number, clip in enumerate(
                    random.Random(0).sample(clips, min(UNLABELLED_CLIPS, len(clips)))
                ):
                    shutil.copyfile(clip, scratch / f"{number:03}{clip.suffix}")
        grammar.write_text(GRAMMAR)
        if not (self.folder / "data/labelled").exists():
            lipread("label", videos, "--grammar", grammar, may_fail=True)
        data = self.prepared("labelled", "folder", videos)
        more = ("schedule.epochs=20", "schedule.validate_every=4")
        run, test = self.run("resnet-conformer-small", data, *more, calibrate=True), self.listed("test")
        if not texts.exists():
            with whole_folder(texts) as scratch:
                # A few clips lack some of the grammar's letters.
                search = [] if self.quick else ["--grammar", grammar]
                options = [*search, "--min-confidence", 0, "-f", "txt", "-o", scratch]
                lipread("transcribe", *test, "-m", run.folder / "model", *options)
        said = {clip.id.split("/")[-1]: clip.text for clip in PreparedData(self.grid).split("test")}
        errors = word_errors(
            [said[v.stem] for v in test], [(texts / f"{v.stem}.txt").read_text() for v in test]
        )
        learnt = len(PreparedData(data).split("train"))
        yield table(
            ["Clips trained on", "Minutes", "Test WER"],
            [str(learnt), f"{run.minutes:.1f}", interval(errors.rate, *errors.interval())],
        )


def _recipe(name: str) -> Recipe:
    return check_recipe(Recipe, read_recipe(name))


def _takes_swinlip(recipe: str) -> bool:
    video = _recipe(recipe).model.video
    return video.kind == "swinlip" and not video.streaming


def _is_in_trial(name: str) -> bool:
    """The first take of two classes, by a speaker of each split."""
    _, speaker, _, text, take, _ = name.split("/")
    return speaker in ("F01", "F04", "F07") and text in ("01", "02") and take == "01"


def main() -> None:
    names = ["lips", "seeds", "tm-ctc", "classes", "unlabelled"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.results", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"Of {', '.join(names)}. Default: all.")
    parser.add_argument("--start", default="grid", help="The model for the column of --init.")
    parser.add_argument("--folder", type=Path, help="Delete it, or its runs, after a change to the code.")
    parser.add_argument(
        "--quick", action="store_true", help="A few clips and steps, whose scores mean nothing."
    )
    options = parser.parse_args()
    if unknown := set(options.tables) - set(names):
        parser.error(f"no table named {min(unknown)}")
    results = Results(
        options.folder or CACHE / f"results{'-quick' * options.quick}", options.start, options.quick
    )
    for name in options.tables or names:
        for text in getattr(results, name.replace("-", "_"))():
            print(f"{name}:\n\n{text}\n", flush=True)


if __name__ == "__main__":
    main()
