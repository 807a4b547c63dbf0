import pytest

from lipread.errors import LipreadError
from lipread.settings import Settings, parse_versioned


class Named(Settings):
    name: str


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_however_an_editor_saved_its_unicode(encoding):
    assert parse_versioned('{"name": "Zoë"}'.encode(encoding), Named, 1, "a.json").name == "Zoë"


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"[]", "Input should be an object$"),
        (b"", "Invalid JSON"),
        (rb'{"name": "\ud800"}', "Invalid JSON"),  # half a character, which could never be printed or saved
        ('{"name": "Zoë"}'.encode("cp1252"), "not text .* save it again as UTF-8$"),
    ],
)
def test_what_is_no_record_is_refused_in_the_terms_of_json(data, reason):
    with pytest.raises(LipreadError, match=rf"^a\.json: {reason}"):
        parse_versioned(data, Named, 1, "a.json")
