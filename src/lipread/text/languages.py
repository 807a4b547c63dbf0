"""Languages by code and by name: those that Whisper knows."""

import difflib
import re

from lipread.errors import LipreadError

_TABLE = """
af:Afrikaans am:Amharic ar:Arabic as:Assamese az:Azerbaijani ba:Bashkir be:Belarusian bg:Bulgarian
bn:Bengali bo:Tibetan br:Breton bs:Bosnian ca:Catalan cs:Czech cy:Welsh da:Danish de:German el:Greek
en:English es:Spanish et:Estonian eu:Basque fa:Persian fi:Finnish fo:Faroese fr:French gl:Galician
gu:Gujarati ha:Hausa haw:Hawaiian he:Hebrew hi:Hindi hr:Croatian ht:Haitian_Creole hu:Hungarian hy:Armenian
id:Indonesian is:Icelandic it:Italian ja:Japanese jv:Javanese ka:Georgian kk:Kazakh km:Khmer kn:Kannada
ko:Korean la:Latin lb:Luxembourgish ln:Lingala lo:Lao lt:Lithuanian lv:Latvian mg:Malagasy mi:Maori
mk:Macedonian ml:Malayalam mn:Mongolian mr:Marathi ms:Malay mt:Maltese my:Burmese ne:Nepali nl:Dutch
nn:Nynorsk no:Norwegian oc:Occitan pa:Punjabi pl:Polish ps:Pashto pt:Portuguese ro:Romanian ru:Russian
sa:Sanskrit sd:Sindhi si:Sinhala sk:Slovak sl:Slovenian sn:Shona so:Somali sq:Albanian sr:Serbian
su:Sundanese sv:Swedish sw:Swahili ta:Tamil te:Telugu tg:Tajik th:Thai tk:Turkmen tl:Tagalog tr:Turkish
tt:Tatar uk:Ukrainian ur:Urdu uz:Uzbek vi:Vietnamese yi:Yiddish yo:Yoruba yue:Cantonese zh:Chinese
"""
NAMES = dict(entry.replace("_", " ").split(":") for entry in _TABLE.split())
# Whisper's own code for Javanese is not ISO 639's.
ALIASES = {"jw": "jv", "nb": "no", "fil": "tl", "filipino": "tl", "farsi": "fa", "mandarin": "zh"}
ALIASES |= {"castilian": "es", "flemish": "nl", "haitian": "ht", "myanmar": "my", "panjabi": "pa"}
ALIASES |= {"valencian": "ca", "letzeburgesch": "lb", "pushto": "ps", "sinhalese": "si"}
ALIASES |= {"moldavian": "ro", "moldovan": "ro"}
# The regions that write Chinese in simplified characters, and in traditional ones.
_SCRIPTS = {"Hans": {"hans", "cn", "sg", "my"}, "Hant": {"hant", "tw", "hk", "mo"}}


def language_code(language: str) -> str:
    """The ISO 639 code for a code, a tag such as `pt-BR`, or a name in English."""
    known = {code: code for code in NAMES} | {name.lower(): code for code, name in NAMES.items()} | ALIASES
    wanted = re.split("[-_]", language.strip().lower())[0]
    if wanted in known:
        return known[wanted]
    close = difflib.get_close_matches(wanted, known, n=1, cutoff=0.75)
    hint = f" (did you mean {NAMES[known[close[0]]]}?)" if close else ""
    raise LipreadError(
        f"unknown language {language!r}{hint}: give a code such as en, or a name such as French"
    )


def language_tag(language: str) -> str:
    """The same code, with the script if one is named for Chinese: `zh-TW` gives `zh-Hant`."""
    code = language_code(language)
    subtags = re.split("[-_]", language.strip().lower())[1:] if code in ("zh", "yue") else []
    return next(
        (f"{code}-{script}" for tag in subtags for script in _SCRIPTS if tag in _SCRIPTS[script]), code
    )
