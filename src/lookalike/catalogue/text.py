"""Tokenising captions and queries for the full-text index.

What this module gives is stored, so a change to it needs a migration that rebuilds the words. If the old words
still serve, raising `READER_VERSION` is enough, as the next run then rebuilds them.
"""

import functools
import re
import unicodedata

NEGATED = "¬"
"""Begins a word that its text denies, so that `without contrast` holds another word than `with contrast`."""
NEGATIONS = frozenset(["no", "non", "not", "without", "neither", "nor"])
UNSPACED = re.compile("[\u0e01-\u0e4e\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af]")
"""Thai, Japanese, Chinese and Korean, where spaces do not divide the words; each character is a token."""

# Accents, the optional points of Hebrew and Arabic, joiners and variation selectors. Other marks, such as the
# vowels of Indian scripts and Thai, tell words apart.
_OPTIONAL = re.compile(
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670\u200c\u200d\ufe00-\ufe0f]"
)
_OWN_LETTERS = "йїўѓќ"
"""Unicode makes these of a letter and an accent, but nobody types them without it."""
_UNDIVIDED = str.maketrans(dict(zip("łđðøħŧ\u0131", "lddohti", strict=True), æ="ae", œ="oe", þ="th"))
_STOPS = ".,;:!?()[]|\n"
_TOKEN = re.compile(f"[{re.escape(_STOPS)}]|[^ {re.escape(_STOPS)}]+")

APOSTROPHE = re.compile("['\u2018’\u02bc`]")
_ELIDED = "[cdjlmnst]|(jus|lors|puis)?qu|(a|da|de|ne|su)ll|un"
_SPELLINGS = [
    (APOSTROPHE, "'"),
    # What an apostrophe joins to a word is no word: Parkinson's, l'église.
    (re.compile(r"(?<=\w)'(s|t|d|m|ll|re|ve)\b"), ""),
    (re.compile(rf"\b({_ELIDED})'(?=[aeiouyhà-ÿœ])"), ""),
    (re.compile(r"\b(w/o|absence of|negative for)\b"), "without"),
    (re.compile(r"\bwith ?(and|or|&|/) ?without\b"), "with"),
    (re.compile(r"\bnon(?=[a-z]{4})"), "non "),
]
_REACH = 3
_PASSED_OVER = re.compile("an?|any|the")
_LEADING_ON = re.compile("(evidence|signs?|use|administration|injection) of")
_NEW_CLAUSE = re.compile(
    "and|but|with|of|in|into|within|on|at|to|for|from|by|as|is|are|was|were|has|have|that|which|there|"
    "(show|reveal)(s|n|ed|ing)?|demonstrat(es?|ed|ing)|seen|noted"
)


def tokens(text: str) -> list[str]:
    """The words without letter case or accents, and with `NEGATED` before those that the text denies."""
    text = unicodedata.normalize("NFC", unicodedata.normalize("NFKC", text).casefold())
    for pattern, usual in _SPELLINGS:
        text = pattern.sub(usual, text)
    words = _TOKEN.findall("".join(map(_plain, text)))
    if not NEGATIONS.isdisjoint(words):
        _mark_negated(words)
    return [word for word in words if word not in _STOPS]


def searchable(text: str) -> str:
    return " ".join(tokens(text))


def quoted(phrase: str) -> str:
    """As a full-text query. Inside double quotes, FTS5 gives no character a meaning."""
    return '"' + phrase.replace('"', '""') + '"'


def without_accents(text: str) -> str:
    """Its letters as words have them. All else stays."""
    letters = (each for each in set(text) if not each.isascii() and not UNSPACED.match(each))
    return text.translate({ord(each): plain for each in letters if (plain := _plain(each)) != " "})


@functools.lru_cache(2**16)
def _plain(character: str) -> str:
    if character in _STOPS or character in _OWN_LETTERS:
        return character
    kind = unicodedata.category(character)[0]
    if kind not in "LMN" and not _OPTIONAL.match(character):
        return " "
    if kind == "L" and UNSPACED.match(character):
        return f" {character} "
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFD", character))
    return unicodedata.normalize("NFC", bare).translate(_UNDIVIDED)


def _mark_negated(words: list[str]) -> None:
    """Mark the words that are denied.

    `non` denies one word. Other negations deny a few, up to the end of their clause; `or` carries them on.
    """
    left, previous, negation = 0, "", ""
    for place, word in enumerate(words):
        if word in NEGATIONS:
            left, negation = (1 if word == "non" else _REACH), word
        elif negation not in ("", "non") and (word == "or" or _LEADING_ON.fullmatch(f"{previous} {word}")):
            left = _REACH
        elif not (left and word.isascii() and word[0].isalpha()) or _NEW_CLAUSE.fullmatch(word):
            left, negation = 0, ""
        elif not _PASSED_OVER.fullmatch(word):
            words[place], left = NEGATED + word, left - 1
        previous = word
