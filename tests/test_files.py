import pytest

from lipread.errors import LipreadError
from lipread.files import read_text, whole_file, whole_folder, write_text


def test_text_reads_the_same_however_it_was_saved(tmp_path):
    path = tmp_path / "saved.txt"
    path.write_bytes("\ufeffcafe\u0301\r\nnow\r".encode())
    assert read_text(path) == "caf\u00e9\nnow\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_named(tmp_path, encoding):
    path = tmp_path / "saved.txt"
    path.write_bytes("caf\u00e9".encode(encoding))
    with pytest.raises(LipreadError, match="not UTF-8"):
        read_text(path)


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
