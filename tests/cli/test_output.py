from pathlib import Path

import pytest

from lipread import LipreadError, Transcript
from lipread.cli.inputs import InputFile
from lipread.cli.output import Output, Writer
from lipread.text.names import parse_names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("", []),
        ("Host,,Guest", ["Host", "", "Guest"]),
        ("3=Bob, 0=Ann", ["Ann", "", "", "Bob"]),
        ("1=Ann,E=mc2", ["", "Ann", "E=mc2"]),
    ],
)
def test_names_go_by_their_place_or_their_number(text, names):
    assert parse_names(text) == names


@pytest.mark.parametrize("text", ["0=Ann,0=Bob", "Ann,0=Bob", "-1=Ann", "99999999999=Ann"])
def test_a_number_that_cannot_be_meant_is_refused(text):
    with pytest.raises(LipreadError, match="--speakers"):
        parse_names(text)


def test_one_line_says_how_much_speech_was_not_read_and_where(capsys):
    source = Path("talk.mp4")
    transcript = Transcript((), unread=((4.2, 6.2), (3661.0, 3662.5)))
    Writer(Output(), [InputFile(source, "talk")], "txt").write(transcript, source, None)
    assert (
        capsys.readouterr().err
        == "talk.mp4: 3.5 s of speech could not be read, at 0:04-0:07, 1:01:01-1:01:03\n"
    )
