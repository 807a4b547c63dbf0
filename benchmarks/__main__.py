"""Run lipread and each baseline in turn, each in a process of its own, and print a Markdown table."""

import argparse
import importlib
import json
import os
import platform
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import ROOT, Bench, Call, Process, Row, Unavailable


@dataclass(frozen=True, order=True)
class Measurement:
    seconds: float
    megabytes: float
    note: str


def topics() -> list[str]:
    files = sorted(Path(__file__).parent.glob("*.py"))
    return [file.stem for file in files if "\ndef rows(" in file.read_text(encoding="utf-8")]


def measure(side: Call | Process, row: Row, repeats: int) -> Measurement:
    command = [sys.executable, "-m", "benchmarks.stopwatch", "process", *side.command(repeats)]
    # An installed package has its bytecode cached, so a checkout may have too.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise RuntimeError(f"{side.name} failed:\n{done.stderr}")
    result = json.loads(done.stdout)
    if isinstance(side, Call):
        result |= json.loads(result["output"].splitlines()[-1])
    return Measurement(result["cpu" if row.cpu else "wall"], result["megabytes"], result.get("note", ""))


def print_row(row: Row, quick: bool) -> None:
    """Each side's best time. Whole processes take turns, so that a busy moment is shared between them."""
    sides, repeats = [row.ours, *row.baselines], 1 if quick else row.repeats
    runs: list[list[Measurement]] = [[] for _ in sides]
    for turn in range(repeats):
        for side, results in zip(sides, runs, strict=True):
            if turn == 0 or isinstance(side, Process):
                results.append(measure(side, row, repeats))
    for side, best in zip(sides, map(min, runs), strict=True):
        title = row.title if side is row.ours else ""
        ratio = "" if side is row.ours else f"{best.seconds / min(runs[0]).seconds:.2f}x"
        time = f"{best.seconds * 1000:.1f} ms" if best.seconds < 1 else f"{best.seconds:.2f} s"
        cells = [title, side.name, time + " of CPU" * row.cpu, f"{best.megabytes:.0f} MB", ratio, best.note]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"{', '.join(topics())} (default: all)")
    parser.add_argument("--quick", action="store_true", help="small inputs and one repeat")
    parser.add_argument("--only", default="", metavar="TEXT", help="only rows whose title has this text")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(topics()):
        parser.error(f"no topic named {', '.join(sorted(unknown))}; choose from {', '.join(topics())}")
    bench = Bench(quick=options.quick)
    bench.cache.mkdir(parents=True, exist_ok=True)
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | Side | Time | Peak memory | Speed-up | Note |\n|---|---|---|---|---|---|")
    for topic in options.topics or topics():
        try:
            for row in importlib.import_module(f"benchmarks.{topic}").rows(bench):
                if options.only.lower() in row.title.lower():
                    print_row(row, options.quick)
        except Unavailable as reason:
            print(f"| {topic} | | not measured | | | {reason} |", flush=True)


if __name__ == "__main__":
    main()
