import errno
import json
import os
import shutil
import sys
import time
from pathlib import Path

import filelock
import pytest

from lipread.errors import ModelError
from lipread.zoo import cache
from lipread.zoo.cache import MANIFEST, make_once, remove_stale
from lipread.zoo.locating import find_foreign_model
from lipread.zoo.whisper import WHISPER_CONVERSION

WEIGHTS = bytes(range(256)) * 100


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "whisper-base-model-0123456789ab"


def install(folder, conversion=WHISPER_CONVERSION):
    """Whether the folder had to be made."""
    made = []

    def make(work, target):
        target.mkdir(parents=True)
        (target / "config.json").write_text(json.dumps({"model_type": "whisper"}))
        (target / "embedding.bin").touch(0o600)
        (target / "embedding.bin").write_bytes(WEIGHTS)
        os.utime(target / "embedding.bin", (time.time(), time.time() - 60))
        made.append(target)

    make_once(folder, "whisper-base", conversion, make)
    return bool(made)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_weights_can_be_read_by_whoever_can_read_any_new_file(folder):
    before = os.umask(0o022)
    try:
        install(folder)
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o644}


@pytest.mark.parametrize("name", ["embedding.bin", "config.json", MANIFEST])
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: (path.write_bytes(bytes(path.stat().st_size)), os.utime(path, (1, 1))),
    ],
    ids=["missing", "cut short", "blanked"],
)
def test_a_damaged_folder_is_named_and_made_again(folder, name, damage, monkeypatch):
    warnings = []
    monkeypatch.setattr(cache.logger, "warning", lambda text, *rest: warnings.append(text % rest))
    install(folder)
    damage(folder / name)
    assert [install(folder), install(folder)] == [True, False]
    assert (folder / "embedding.bin").read_bytes() == WEIGHTS
    assert len(warnings) == 1 and (name in warnings[0] or name == MANIFEST)


def test_a_sound_folder_is_not_read_through_and_a_copy_of_it_serves(folder, tmp_path, monkeypatch):
    install(folder)
    assert not install(shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile))
    monkeypatch.setattr(cache, "_crc", None)
    assert not install(folder)


def test_a_read_only_cache_serves_and_says_so_when_it_is_damaged(folder, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    install(folder)
    monkeypatch.setattr(os, "utime", refuse)
    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    assert not install(folder)
    (folder / "embedding.bin").unlink()
    with pytest.raises(ModelError, match="Read-only file system; set LIPREAD_CACHE"):
        install(folder)


def test_one_of_our_own_models_from_before_manifests_is_kept(folder):
    folder.mkdir()
    (folder / "model.json").write_text("{}")
    assert not install(folder, "1")


def test_whisper_of_another_conversion_is_refused_when_it_is_named_by_path(folder, tmp_path):
    install(folder)
    assert find_foreign_model(folder)[2]() == folder
    (folder / MANIFEST).unlink()
    install(older := tmp_path / "older", "whisper 2")
    for path in (folder, older):
        with pytest.raises(ModelError, match=r"converted by .* such as whisper-base"):
            find_foreign_model(path)[2]()


def test_only_unused_conversions_of_the_same_model_are_removed(folder, tmp_path):
    stale, read, taken = (f"whisper-base-model-{digit * 12}" for digit in "abc")
    kept = {folder.name, read, taken, "whisper-tiny-model-" + "a" * 12, "whisper-base-model-mine"}
    for name in (*kept, stale):
        install(tmp_path / name)
    (tmp_path / f"{stale}.unfinished").mkdir()
    for path in list(tmp_path.rglob("*")):
        os.utime(path, (1, 1))
    install(tmp_path / taken)
    for path in (tmp_path / taken).iterdir():
        os.utime(path, (1, 1))
    os.utime(tmp_path / read / "embedding.bin", (time.time(), 1))
    remove_stale(folder)
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == kept
