"""Speaker labels in a transcript, told from a colon inside a sentence."""

import re
from collections import Counter
from collections.abc import Iterable

# Not \w, which lacks the vowel signs of many scripts.
_LETTER = r"[^\s.,:;!?()\[\]\u2014\u2026\u3001\u3002\uff00-\uff20]"
_WORD = rf"(?:(?:Dr|Mrs?|Ms|Prof|Sgt|Rev|St|[A-Z])\.|[\w#&](?:{_LETTER}|\.(?=\w)){{0,30}})"
_COLON = r"(?: ?[(\[][^()\[\]]{0,40}[)\]])? ?(?::(?![\d/])|\uff1a)"
# It opens a line, or follows a dialogue dash or a sentence: `- Dr. Ann Lee (off):` or `[SPEAKER_00]:`.
_LABEL = re.compile(
    r"(?:^|(?<=^[-\u2013\u2014>])|(?<=>>)|(?<=[-\u2013\u2014>.?!\])] ))"
    rf"(?P<bracket>\[)?(?=[^\W\d])(?P<name>{_WORD}(?:(?(bracket),?) {_WORD}){{0,4}})(?(bracket)\]){_COLON}",
    re.IGNORECASE,
)
# Meeting software opens each line with whatever the speaker typed for a name: `Lee, Ann | Acme (she/her):`.
_OPENING = re.compile(rf"(?P<name>\w(?:(?![.?!] )[^:]){{0,60}}?){_COLON}")
# A transcript is a meeting's if this share of its lines open with a name that recurs.
MIN_MEETING_SHARE = 0.75
_PARTICLES = re.compile(r"van|von|de[lnr]?|d[aiou]s?|la|le|al|bin|&")
# Words that make what stands before a colon the start of a sentence.
_NOT_IN_A_NAME = re.compile(
    r"the|an|this|that|these|those|my|your|his|her|our|their|he|she|it|we|you|they|me|us|them|here|there"
    r"|\w+['\u2019](?:s|m|re|ll|ve|d|t)|is|are|was|were|be|have|has|at|by|in|with|to|for|of|as|like|and|but|or|so"
    r"|said|says?|asked|told|wrote|replied|what|why|how|yes|no|ok|okay|well|now|then|again|please|also|only"
    r"|first(?:ly)?|second(?:ly)?|third(?:ly)?|next|finally|lastly|today|tonight|note|remember|listen|look|imagine"
    r"|warning|attention|caution|important|example|question|answer|problem|solution|result|reason|fact|news"
    r"|thing|tip|hint|reminder|update|step|rule|chapter|part|number|option|point|lesson|translation"
    r"|dit|dijo|dice|disse|sagte?|achtung|nota|ojo|\w*[\u8bf4\u8aaa\u9053\u95ee\u662f]"
)
_NOT_FIRST_IN_A_NAME = ("i", "one", "two", "three")


def is_capitalised(name: str) -> bool:
    """Whether text has the capitals of a name, as `Ana de la Cruz` and `Speaker 2` have."""
    return name[:1].isupper() and all(
        not word[0].islower() or _PARTICLES.fullmatch(word) for word in name.split()
    )


class SpeakerLabels:
    """Finds the labels in the lines of one transcript.

    A label looks like a name (`Ann Lee`, `JOHN`, `speaker_2`), or else it opens several different lines.
    Where nearly every line opens with one, as in a meeting's transcript, anything may be a name.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        distinct = set(lines) - {""}
        self._counts = Counter(found["name"] for line in distinct for found in _LABEL.finditer(line))
        self._has_capitals = any(line[0].isupper() and ":" not in line for line in distinct)
        openings = [
            found
            for line in distinct
            if (found := _OPENING.match(line))
            and not all(map(_NOT_IN_A_NAME.fullmatch, found["name"].casefold().split()))
        ]
        counts = Counter(found["name"] for found in openings)
        names = {found["name"] for found in openings if _starts_afresh(found.string[found.end() :])}
        named = sum(counts[name] for name in names if counts[name] > 1)
        self._attendees = names if named >= MIN_MEETING_SHARE * len(distinct) else set()

    def remove(self, text: str) -> tuple[str, list[str]]:
        """The text without its labels, and the first name on each line or an empty string."""
        names, lines = [], []
        ends_sentence = True
        for line in text.split("\n"):
            found = [each for each in _LABEL.finditer(line) if self._is_label(each, ends_sentence)]
            if (opening := _OPENING.match(line)) and opening["name"] in self._attendees:
                found = [opening, *(each for each in found if each.start() >= opening.end())]
            names.append(found[0]["name"] if found else "")
            starts, stops = [0, *(each.end() for each in found)], [*(each.start() for each in found), None]
            lines.append(" ".join(line[start:stop] for start, stop in zip(starts, stops, strict=True)))
            ends_sentence = not line[-1:].isalnum()
        return "\n".join(lines), names

    def _is_label(self, found: re.Match[str], after_sentence: bool) -> bool:
        name, words = found["name"], found["name"].split()
        recurs = self._counts[name] > 1
        said = found.string[found.end() : found.end() + 80].lstrip()
        marked = bool(re.search(r"[-\u2013\u2014>]", found.string[max(found.start() - 2, 0) : found.start()]))
        if found["bracket"] or (name.isupper() and said != said.upper()):
            return True
        if len(words) > 1 and (words[0] == "The" or (words[0] == "THE" and (recurs or marked))):
            words = words[1:]
        plain = [word.casefold() for word in words]
        if plain[0] in _NOT_FIRST_IN_A_NAME or any(map(_NOT_IN_A_NAME.fullmatch, plain)):
            return False
        if len(words) <= 2 and re.search(r"[\d_]", name):
            return True
        # A sentence also opens with a capital, but runs on in lower case after its colon.
        opens_sentence = not marked and (after_sentence or found.start() > 0)
        runs_on = opens_sentence and name[0].isupper() and said[:1].islower()
        if is_capitalised(" ".join(words)):
            return recurs or not (runs_on and self._has_capitals)
        return recurs and not (runs_on and found.string[-1] in ".?!")


def _starts_afresh(said: str) -> bool:
    return not said.lstrip()[:1].islower() and not said.isupper()
