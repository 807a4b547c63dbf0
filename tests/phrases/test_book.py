from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipread.errors import LipreadError
from lipread.phrases.book import MAX_TAKES, PhraseBook, Take
from lipread.server.phrase_store import Undo

TAKES = [Take.from_crops(np.full((5, 96, 96), 8 * grey, np.uint8)) for grey in range(MAX_TAKES + 1)]
A, B, C = TAKES[:3]


def test_a_take_is_removed_by_an_id_that_outlives_other_edits(tmp_path):
    PhraseBook({"one": [A, B, C]}).write(tmp_path / "book")
    book = PhraseBook.read(tmp_path / "book")
    assert book.remove("one", A.id) == [A]
    with pytest.raises(LipreadError, match="no take"):
        book.remove("one", A.id)
    assert book.remove("one", C.id) == [C]
    assert book.take("one", B.id) == book.take("one", 1) == B
    book.remove("one", B.id)
    assert not book.phrases


@pytest.mark.parametrize("typed", ["thank you, zoé", " THANK  YOU,\u00a0ZOE\u0301 "])
def test_case_and_spacing_make_no_new_phrase(typed):
    book = PhraseBook({"Thank you, Zoé": [A]})
    assert book.add(typed, B) == "Thank you, Zoé"
    assert book.remove(typed) == [A, B]


def test_a_stored_book_with_two_spellings_opens_whole_and_can_merge_them(tmp_path):
    PhraseBook({"Thanks": [A], "thanks": [B]}).write(tmp_path / "book")
    book = PhraseBook.read(tmp_path / "book")
    book.add("thanks", C)
    assert book.phrases == {"Thanks": [A], "thanks": [B, C]}
    assert book.rename("thanks", "Thanks", merge=True) == "Thanks"
    assert book.phrases == {"Thanks": [A, B, C]}


def test_renaming_keeps_the_order_and_overwrites_nothing():
    book = PhraseBook({"helo": [A], "yes": TAKES[1:]})
    assert (book.rename("helo", "hello"), book.rename("hello", "Hello")) == ("hello", "Hello")
    with pytest.raises(LipreadError, match="already has 'yes'"):
        book.rename("Hello", "YES")
    with pytest.raises(LipreadError, match="limit"):
        book.rename("Hello", "yes", merge=True)
    assert list(book.phrases.items()) == [("Hello", [A]), ("yes", TAKES[1:])]


def test_the_bin_is_stored_and_follows_a_new_wording(tmp_path):
    book = PhraseBook({"helo": [A, B], "yes": [C]})
    book.remove("helo", A.id)
    book.remove("yes")
    book.rename("helo", "hello")
    book.write(tmp_path / "book")
    book = PhraseBook.read(tmp_path / "book")
    for take in (A, C, A):
        book.restore(take.id)
    assert (book.phrases, book.bin) == ({"hello": [B, A], "yes": [C]}, [])


WORDINGS, IDS = st.sampled_from("abc"), st.sampled_from([take.id for take in TAKES[:5]])
EDITS = st.one_of(
    st.tuples(st.just("remove"), WORDINGS, st.none() | IDS),
    st.tuples(st.just("restore"), IDS),
    st.tuples(st.just("rename"), WORDINGS, WORDINGS),
)


@given(st.lists(st.tuples(EDITS, st.booleans()), max_size=12))
def test_no_edit_or_undo_loses_or_copies_a_take(edits):
    book = PhraseBook({"a": TAKES[:3], "b": TAKES[3:5]})
    for (name, *arguments), undone in edits:
        before = book.without(())
        with suppress(LipreadError):
            getattr(book, name)(*arguments, **({"merge": True} if name == "rename" else {}))
        undo = Undo.between(before, book)
        for _ in range(2 * undone):
            undo.apply(book)
            assert list(book.phrases.items()) == list(before.phrases.items())
        held = [take.id for _, takes in [*book.phrases.items(), *book.bin] for take in takes]
        assert sorted(held) == sorted(take.id for take in TAKES[:5])
