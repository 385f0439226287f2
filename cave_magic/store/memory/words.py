"""Turns text in any script into search terms, the same for every store."""

import re
import sqlite3
import threading
import unicodedata
from functools import cache, lru_cache

# Grammar in English, then German, French, Spanish, Portuguese, Italian, Dutch, Russian and Chinese.
_GRAMMAR = """
a about above after again all also am an and another any are aren as at be because been before being
below between both but by can cannot could d did didn do does doesn doing don down during each
either else ever every for from further had has have having he her here hers him his how however i
if in into is isn it its itself just let ll m me might mine more most much must my no nor not now of
off on once only onto or other our ours out over own per please re s same shall she should so some
such t than thank thanks that the their theirs them then there these they this those though through
to too under until up upon us ve very via was wasn we were what whatever when where whether which
while who whom whose why will with within without would yet you your yours
auf aus das dem der die ein eine einen fur ich im ist mit nicht sind und von welche wie wir zu
au aux avec ce dans des du est et l la le les pas pour qu que quel quelle qui sont sur un une
como con cual de del el en es las los para por se su y com em os qual um uma che di il della
een het van voor wat и в во на не что как какая какои это по с из для за к о у от
什么 是什 怎么 多少 哪个 哪些 我们 这个 那个 是多 一个
"""
# These help to rank, but sharing one does not make an entry relevant.
_VAGUE = """
always answer average best calculate check column come compute count data dataframe df different
find first get give go good high id keep know last like list look low make many may mean name need
never new next number old one pd np print put question result row say see set show sum table take
tell thing time top total try two use value want way work
"""
_ABBREVIATIONS = ("US", "IT", "WHO")
_PAIRED = "\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_TRIPLED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_RUNS = f"([{_PAIRED}]+)|([{_TRIPLED}]+)|([^{_PAIRED}{_TRIPLED}]+)"
_LONGEST_TERM = 64
_MOST_QUERY_TERMS = 64
_STEMMING = threading.Lock()


def terms(text: str) -> list[str]:
    """Stems, without grammar words. `unit_price` and `unitPrice` also give their parts."""
    text = unicodedata.normalize("NFKC", text)
    spaced = text.translate({ord(each): " " for each in set(text) if not _in_word(each)})
    words = spaced.split()
    known = {word: _word_terms(word) for word in set(words)}
    return [term for word in words for term in known[word]]


def query_terms(query: str) -> list[str]:
    """In a long paste, the question is at one end."""
    found = list(dict.fromkeys(terms(query)))
    half = _MOST_QUERY_TERMS // 2
    return found[:half] + found[half:][-half:]


def telling(asked: list[str]) -> set[str]:
    """The terms that say what a question is about."""
    return {term for term in asked if not _is_vague(term)}


def _is_vague(term: str) -> bool:
    return (
        len(term) == 1
        or term in _vague_stems()
        or bool(re.fullmatch(r"\d\d|[\u3040-\u309f]+|[습합입됩]니|니[다까]", term))
    )


def _in_word(character: str) -> bool:
    # `\w` leaves out marks, and so would cut Indic and Thai words to pieces.
    return character == "_" or unicodedata.category(character)[0] in "LNM"


def _word_terms(word: str) -> list[str]:
    found: list[str] = []
    for paired, tripled, spaced in re.findall(_RUNS, word):
        if spaced:
            found += _identifier_terms(spaced[: 4 * _LONGEST_TERM])
        else:
            # These scripts do not put spaces between words, or join particles to them.
            run, size = (paired, 2) if paired else (tripled, 3)
            pieces = [run[start : start + size] for start in range(max(1, len(run) - size + 1))]
            found += [piece for piece in pieces if piece not in _grammar()]
            found += re.findall("[\u3400-\u9fff\uac00-\ud7af]", run) if len(run) > 1 else []
    return found


@lru_cache(maxsize=20_000)
def _identifier_terms(word: str) -> tuple[str, ...]:
    if word in _ABBREVIATIONS:
        return (word.lower(),)
    spelled = re.split(r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", word)
    parts = [folded for part in spelled if (folded := _fold(part))]
    whole = ["".join(parts)] if len(parts) > 1 else []
    return tuple(_stem(part[:_LONGEST_TERM]) for part in whole + parts if part not in _grammar())


def _fold(word: str) -> str:
    return re.sub("[\u0300-\u036f\ufe00-\ufe0f]", "", unicodedata.normalize("NFD", word.casefold()))


def _stem(word: str) -> str:
    if re.match("[\u0370-\u04ff]", word):
        return word[:5]  # Greek and Cyrillic words change mostly at the end.
    if not (word.isascii() and word.isalpha()):
        return word
    with _STEMMING:
        stemmer = _stemmer()
        try:
            stemmer.execute("INSERT INTO word VALUES (?)", (word,))
            stem = str(stemmer.execute("SELECT term FROM stem").fetchone()[0])
        finally:
            stemmer.rollback()
    return "use" if stem == "us" else stem  # Or "using" would find the US.


@cache
def _stemmer() -> sqlite3.Connection:
    """SQLite's Porter stemmer, which it offers only through a table."""
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.execute("CREATE VIRTUAL TABLE word USING fts5(text, tokenize='porter ascii')")
    connection.execute("CREATE VIRTUAL TABLE stem USING fts5vocab(word, row)")
    return connection


@cache
def _grammar() -> frozenset[str]:
    return frozenset(_GRAMMAR.split())


@cache
def _vague_stems() -> frozenset[str]:
    return frozenset(map(_stem, _VAGUE.split()))
