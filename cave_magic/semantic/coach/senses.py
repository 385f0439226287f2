"""How near a word of a question is to a word of a column's label, or to a value."""

import calendar
import re
from functools import cache

from cave_magic.semantic.coach.wording import COUNT, stem, words

FILLER = frozenset(
    words(
        "a an the of in on at to for by per and or is are was were be it its as with from that "
        "this what which who how many much do does did no not all any each me my i we has have "
        "there than more most over under show give list new column row number count mean name s"
    )
)
CALENDAR = frozenset(name.lower() for name in (*calendar.day_name, *calendar.month_name[1:]))

_CONSONANTS = re.compile(r".[aeiou]?(?:([^aeiou])(?!\1)){2,}")
_BLAND = rf"{COUNT}|(?:high|low|larg|small|great|lat)(?:er|est)|total\w+|percentile"

# What a column or a value may be called, and the everyday words that speak of it.
_SENSES = {
    "weight mass wt": r"heav(?:y|ier|iest)|light(?:er|est)|(?:out)?weigh(?:s|t|ed|ing)?",
    "price cost fare fee charges budget": r"expensive|cheap\w*|pric\w+|cost\w*|dearest|pay|paid",
    "age": r"old(?:er|est)?|young\w*|child(?:ren)?|adults?|aged|minors?|seniors?",
    "height elevation altitude": r"tall\w*|height|altitude|elevation|climb\w*",
    "duration runtime length minutes tenure distance pages": r"long(?:er|est)?|short(?:er|est)",
    "distance dist miles km mileage": r"far|f[au]rth\w+|nearest|closest|travell?ed|miles?|km",
    "size area sqft sq capacity": r"big|large|spacious|square",
    "duration runtime": r"minutes|hours|seconds|last(?:ed|s|ing)",
    "ft": r"foot|feet",
    "depth": r"deep\w*|shallow\w*",
    "width": r"wide\w*|narrow\w*",
    "temperature temp": r"hot(?:ter|test)?|cold\w*|warm\w*|cool(?:er|est)|degrees",
    "speed velocity mph kph": r"fast\w*|slow\w*|quick\w*",
    "precipitation precip rain rainfall": r"wet(?:ter|test)?|dri(?:er|est)|rainfall",
    "latitude lat": r"(?:north|south)ernmost",
    "longitude lon lng": r"(?:east|west)ernmost",
    "population pop": r"populous|populated|inhabitants|residents",
    "salary income wage pay charges": r"earn\w*|pa(?:y|ys|id)|payroll|salar\w+|wages?",
    "income gdp wealth": r"rich\w*|wealth\w*",
    "poverty": r"poor\w*",
    "life": r"live|lifespan",
    "deaths fatalities killed": r"deadl\w+|died|dead|deaths?|fatal\w*",
    "magnitude mag strength power horsepower": r"strong\w*|weak\w*|powerful",
    "mpg gallon": r"efficien\w+|economical",
    "calories kcal cal energy": r"calori\w+",
    "quantity qty": r"units|items|pieces|sell\w*",
    "revenue sales amount amt": r"spen[dt]\w*|turnover|revenue|takings|money|worth",
    "charges cost price fare bill spend": r"money|bills?|spen[dt]\w*",
    "rating score stars": r"rated|scor(?:ed|ing)",
    "usage consumption": r"us(?:e|ed|es)|consum\w+",
    "delay": r"late|delayed",
    "sex gender": r"sex(?:es)?|genders?",
    "year yr": r"years?",
    "percent pct perc": r"percent(?:age)?",
    "last": r"surname",
    "max": r"highs?|maximum|hottest|warmest",
    "min": r"lows?|minimum|cold\w*",
    "france": r"french",
    "spain": r"spanish",
    "usa us": r"americans?",
    "uk gb britain": r"british",
    "netherlands": r"dutch",
    "switzerland": r"swiss",
    "female woman": r"wom[ae]n|girls?|ladies",
    "male man": r"m[ae]n|boys?",
}


@cache
def senses(word: str) -> list[str]:
    related = (names for names, pattern in _SENSES.items() if re.fullmatch(pattern, word))
    return " ".join(related).split()


@cache
def nearness(part: str, word: str) -> float:
    """From 1 for the same word down to 0. `dep` and `qty` are near departure and quantity."""
    if stem(part) == stem(word):
        return 0 if word == "rate" and part.startswith("rating") else 1
    if stem(part) in map(stem, senses(word)):
        return 0.8
    if {part, word} & FILLER or re.fullmatch(_BLAND, word) or len(part) < 3 or len(word) < 4:
        return 0
    root = re.sub(r"(?:i?est|i?er|ly|ous|al|ion|ment|ee)$", "", stem(word))
    related = (
        word.startswith(stem(part))
        or any(
            len(each) > max(3, len(part) * 0.42) and part.startswith(each)
            for each in (root, stem(word))
        )
        or (len(stem(word)) > 3 and part.endswith(word))
        or (len(part) > 5 and part[:5] == word[:5] and len(word) > 6)
        or (len(part) < 5 < len(word) and _abbreviates(part, word))
    )
    return 0.6 if related else 0


def _abbreviates(part: str, word: str) -> bool:
    """As qty does quantity and dept department, but not cost crosstab."""
    same_opening = part[1] not in "aeiou" or word.startswith(part[:2])
    return bool(_CONSONANTS.fullmatch(part)) and same_opening and shortens(part, word)


def shortens(short: str, long: str) -> bool:
    """As TX does Texas."""
    letters = iter(long.casefold())
    same_start = short[:1].casefold() == long[:1].casefold()
    return same_start and all(letter in letters for letter in short.casefold())


def means(value: str, word: str) -> bool:
    """Japanese means Japan, Saturday means Sat, and women means female."""
    if value == word or value in senses(word):
        return True
    if word in FILLER:
        return False
    if (
        word.startswith(value[: max(4, len(value) - 2)])
        and value[4:]
        and word.endswith(("ian", "ese", "ish"))
    ):
        return True
    inflected = len(word) - len(value) <= 3 and (len(value) > 3 or word.endswith(("y", "s")))
    return (len(value) > 2 and stem(value) == stem(word)) or (
        word.startswith(value) and (inflected or word.removesuffix("s") in CALENDAR)
    )
