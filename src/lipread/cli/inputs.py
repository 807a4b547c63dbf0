"""Many inputs: finding them, and naming their outputs."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from lipread.cli.origins import Origin, read_origins
from lipread.errors import LipreadError
from lipread.files import StrPath
from lipread.media.walking import SOUND_SUFFIXES, VIDEO_SUFFIXES, find_files

_FILE_SUFFIX = re.compile(r"\.(?:[a-z]{2}[a-z0-9]{1,2}|jsonl|md|gz)")


@dataclass(frozen=True)
class InputFile:
    """One file to read, and the name that its output should have."""

    path: Path
    # The output's place under the output folder, without a suffix.
    stem: str
    in_folder: bool = False


def find_inputs(paths: Sequence[Path], *, with_sound: bool = False) -> list[InputFile]:
    """Each file. A folder stands for its videos at any depth, and `with_sound` for its sound files.

    A folder that has none stays, to fail in its turn.
    """
    suffixes = VIDEO_SUFFIXES | SOUND_SUFFIXES if with_sound else VIDEO_SUFFIXES
    inputs = []
    for given in paths:
        found = list(find_files(given, suffixes)) if os.path.isdir(given) else []  # noqa: PTH112
        inputs += [
            InputFile(path, str(path.relative_to(given).with_suffix("")), in_folder=True) for path in found
        ]
        if not found:
            inputs.append(InputFile(given, given.stem))
    return inputs


def file_ending(target: StrPath) -> str:
    """The ending of an output that looks like a file, or "" for a folder such as `out.v2` or `a.old/`."""
    suffix = Path(target).suffix.lower()
    is_file_name = _FILE_SUFFIX.fullmatch(suffix) or suffix in VIDEO_SUFFIXES | SOUND_SUFFIXES
    is_folder = os.fspath(target).endswith(("/", os.sep)) or Path(target).is_dir()
    return suffix[1:] if is_file_name and not is_folder else ""


def name_outputs(
    inputs: Sequence[InputFile], target: StrPath, suffix: str, also_read: Sequence[Path] = ()
) -> list[Path]:
    """Each input's output: the one it had before, `target/<stem>.<suffix>`, or `<stem>-2` if that is taken.

    For one input, a `target` whose name ends in the suffix is the output itself.
    """
    read_paths = [*(file.path for file in inputs), *also_read]
    folder, ending = Path(target), file_ending(target)
    if ending and ending != suffix:
        raise LipreadError(
            f"{folder}: cannot write a .{ending} file; for a folder of that name, end it with /"
        )
    is_output = ending == suffix
    _check_folder(folder.parent if is_output else folder)
    if is_output:
        if len(inputs) > 1:
            raise LipreadError(f"{folder}: there are {len(inputs)} inputs, so -o needs a folder")
        if folder.exists() and any(path.exists() and folder.samefile(path) for path in read_paths):
            raise LipreadError(f"{folder}: that is an input; choose another name")
        return [folder]
    root = Path(os.path.realpath(folder))
    real = (Path(os.path.realpath(path)) for path in read_paths)
    read = {_key(path.with_suffix("")) for path in real if path.suffix.lower() == f".{suffix}"}
    stems, held = _recorded_stems(inputs, root, read)
    new = [number for number in range(len(inputs)) if number not in stems]
    wanted = Counter(_key(root / inputs[number].stem) for number in new)
    numbers = {key: count(2) for key in wanted}

    def is_free(stem: str, file: InputFile) -> bool:
        key = _key(root / stem)
        # A file of unknown origin is taken for an input's output only if it can be no other input's.
        unwritten = not os.path.lexists(root / f"{stem}.{suffix}")
        is_own = (unwritten or wanted[key] == 1) if stem == file.stem else (unwritten and key not in wanted)
        return is_own and key not in held

    # Players look for a video's subtitles under its name, so videos choose first.
    for number in sorted(new, key=lambda each: inputs[each].path.suffix.lower() in SOUND_SUFFIXES):
        file = inputs[number]
        choices = chain([file.stem], (f"{file.stem}-{n}" for n in numbers[_key(root / file.stem)]))
        stems[number] = next(stem for stem in choices if is_free(stem, file))
        held.add(_key(root / stems[number]))
    return [folder / f"{stems[number]}.{suffix}" for number in range(len(inputs))]


def _recorded_stems(
    inputs: Sequence[InputFile], root: Path, read: set[str]
) -> tuple[dict[int, str], set[str]]:
    """The stem that each input's outputs had in earlier runs, and the keys of all stems that have an owner.

    No file gets a stem whose key is in `read`, since its output would replace an input.
    """
    held, owners, earlier = set(), {}, defaultdict(list)
    for parent in {Path(file.stem).parent for file in inputs}:
        for name, origin in read_origins(root / parent).items():
            owners[stem := parent / Path(name).stem] = origin
            if (root / parent / name).exists():
                held.add(_key(root / stem))
    for stem, origin in sorted(owners.items()):
        own = Path(origin.place).stem
        # A name that the user chose, such as `talk.en.srt`, is no place for later outputs.
        for mark in origin if own in (stem.name, re.sub(r"-[0-9]+$", "", stem.name)) else ():
            earlier[stem.parent / own, mark].append(str(stem))
    stems: dict[int, str] = {}
    claimed = set(read)
    origins = [Origin.of(file.path) for file in inputs] if earlier else []
    for marks in zip(*origins, strict=True):  # every input by its place, and then the rest by fingerprint
        for number, mark in enumerate(marks):
            for found in earlier.get((Path(inputs[number].stem), mark), ()):
                if number not in stems and _key(root / found) not in claimed:
                    stems[number] = found
                    claimed.add(_key(root / found))
    return stems, held | claimed


def _key(path: Path) -> str:
    """Some file systems tell neither case nor the forms of an accent apart."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _check_folder(folder: Path) -> None:
    """Before any reading, which may take hours. The folder need not exist yet."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise LipreadError(f"{nearest}: a file, where -o needs a folder")
    if not os.access(nearest, os.W_OK):
        raise LipreadError(f"{nearest}: no permission to write in this folder")
