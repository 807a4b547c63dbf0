import os
import unicodedata

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lipread.errors import LipreadError
from lipread.files import read_text, whole_file, whole_folder, write_text


def test_text_reads_the_same_however_it_was_saved(tmp_path):
    path = tmp_path / "saved.txt"
    path.write_bytes("\ufeffcafe\u0301\r\n\x1b[1;32mnow\x1b[0m\r".encode())
    assert read_text(path) == "caf\u00e9\nnow\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(
    "text",
    ["It\u2019s at the caf\u00e9", "ZO\u00cb: d\u00e9j\u00e0 vu\u2026\n", "José: bin blue at f two now"],
)
def test_windows_encodings_are_read(tmp_path, text, encoding):
    path = tmp_path / "saved.txt"
    path.write_bytes(text.encode(encoding))
    assert read_text(str(path)) == text


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
@example('<meta charset="windows-1252"> caf\u00e9')
@example('<meta charset="koi8-r">')
@example('<meta charset="koi8-r"> caf\u00e9')
@example("%PDF-1.4 is a format")
@example("a " * 200_000 + "\u00e9")
def test_utf8_is_never_misread(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "utf8.txt"
    path.write_bytes(text.encode())
    assert read_text(path) == unicodedata.normalize("NFC", text)


@pytest.mark.parametrize(
    "saved",
    [
        bytes(range(256)),
        "добрый день".encode("cp1251"),
        "你好今天天气很好".encode("gbk"),
        b"caf\xc3\xa9 \xff!",
        "Dzień dobry, nie można otworzyć tego pliku".encode("cp1250"),
        "hello".encode("utf-32"),
    ],
    ids=["binary", "Cyrillic", "Chinese", "damaged UTF-8", "Polish", "UTF-32"],
)
def test_what_would_be_misread_is_refused(tmp_path, saved):
    (tmp_path / "saved.txt").write_bytes(saved)
    with pytest.raises(LipreadError, match=r"saved\.txt: not text"):
        read_text(tmp_path / "saved.txt")


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    path = tmp_path / "out.txt"
    with pytest.raises(LipreadError, match="--overwrite"), whole_file(path, overwrite=False) as scratch:
        scratch.write_text("ours")
        path.write_text("theirs")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.txt", "theirs")]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_a_rewritten_file_keeps_its_permissions(tmp_path, mode):
    path = tmp_path / "book"
    path.touch()
    path.chmod(mode)
    with whole_file(path) as scratch:
        scratch.write_text("new")
        assert not scratch.stat().st_mode & 0o077
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.txt"
    write_text(path, "old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.txt", "old")]


def test_a_folder_that_holds_anything_is_never_replaced(tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(LipreadError, match="already exists"), whole_folder(tmp_path):
        pass
    assert [file.name for file in tmp_path.iterdir()] == ["mine.txt"]
