"""Speaker labels in a transcript, told from a colon inside a sentence."""

import re
from collections import Counter
from collections.abc import Iterable

_WORD = r"(?:(?:Dr|Mrs?|Ms|Prof|Sgt|Rev|St|[A-Z])\.|[\w#&](?:[\w'\u2019-]|\.(?=\w)){0,30})"
# It opens a line, or follows a dialogue dash or a sentence: `- Dr. Ann Lee (off):` or `[SPEAKER_00]:`.
_LABEL = re.compile(
    r"(?:^|(?<=^[-\u2013\u2014>])|(?<=>>)|(?<=[-\u2013\u2014>.?!\])] ))"
    rf"(?P<bracket>\[)?(?=[^\W\d])(?P<name>{_WORD}(?: {_WORD}){{0,3}})(?(bracket)\])"
    r"(?: ?[(\[][^()\[\]]{0,40}[)\]])? ?(?::(?![\d/])|\uff1a)",
    re.IGNORECASE,
)
_PARTICLES = re.compile(r"van|von|de[lnr]?|d[aiou]s?|la|le|al|bin|&")
# Words that make what stands before a colon the start of a sentence.
_NOT_IN_A_NAME = re.compile(
    r"the|an|this|that|these|those|my|your|his|her|our|their|he|she|it|we|you|they|me|us|them|here|there"
    r"|\w+['\u2019](?:s|m|re|ll|ve|d|t)|is|are|was|were|be|have|has|at|by|in|with|to|for|of|as|like|and|but|or|so"
    r"|said|says?|asked|told|wrote|replied|what|why|how|yes|no|ok|okay|well|now|then|again|please|also|only"
    r"|first(?:ly)?|second(?:ly)?|third(?:ly)?|next|finally|lastly|today|note|remember|listen|look|imagine"
    r"|warning|attention|caution|important|example|question|answer|problem|solution|result|reason|fact|news"
    r"|thing|tip|hint|reminder|update|step|rule|chapter|part|number|option|point|lesson|translation"
    r"|dit|dijo|dice|disse|sagte?|achtung|nota|ojo|\w*[\u8bf4\u8aaa\u9053\u95ee\u662f]"
)


class SpeakerLabels:
    """Finds the labels in the lines of one transcript.

    A label looks like a name (`Ann Lee`, `JOHN`, `speaker_2`), or else it opens several different lines.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        self._counts = Counter(found["name"] for line in set(lines) for found in _LABEL.finditer(line))

    def remove(self, text: str) -> tuple[str, str]:
        """The text without its labels, and the first name among them or an empty string."""
        names = []

        def drop(found: re.Match[str]) -> str:
            if not self._is_label(found):
                return found[0]
            names.append(found["name"])
            return " "

        return "\n".join(_LABEL.sub(drop, line) for line in text.split("\n")), next(iter(names), "")

    def _is_label(self, found: re.Match[str]) -> bool:
        words = found["name"].split()
        recurs = self._counts[found["name"]] > 1
        said = found.string[found.end() : found.end() + 80]
        if found["bracket"] or (found["name"].isupper() and said != said.upper()):
            return True
        if len(words) > 1 and (words[0] == "The" or (words[0] == "THE" and recurs)):
            words = words[1:]
        if any(_NOT_IN_A_NAME.fullmatch(word.casefold()) for word in words):
            return False
        capitalised = words[0][0].isupper() and all(
            not word[0].islower() or _PARTICLES.fullmatch(word) for word in words
        )
        numbered = len(words) <= 2 and bool(re.search(r"[\d_]", found["name"]))
        return capitalised or numbered or recurs
