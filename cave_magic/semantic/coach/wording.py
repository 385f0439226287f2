"""Reduces English to the few ideas by which a question and a worked example are compared."""

import re
from functools import cache

_COUNTS = r"\d+|two|three|four|five|six|seven|eight|nine|ten|twenty"
_SUPERLATIVE = (
    r"(?!(?:inter|requ|t|w|r|gu|for|sugg|inv|harv|cont|prot|ch|midw|(?:north|south)w)est\b)\w+est"
)
_LOW = (
    r"lowest|smallest|least|fewest|min|minimum|bottom|cheapest|shortest|lightest|youngest"
    r"|earliest|coldest|coolest|slowest|weakest|driest|quietest|rarest"
)
_EXTREME = rf"{_LOW}|{_SUPERLATIVE}|most|max|maximum|worst|peak|top"

_IDEAS = {
    "count": r"how many|\w*counts?(?<!discount)(?<!account)|number of|how often|frequency|tally",
    "sum": r"total|totals|sum|summed|altogether|add up|combined|in all",
    "mean": r"average|averages|mean|avg|typical",
    "than usual": r"(?:than|above|below)[ -](?:the )?(?:overall )?(?:average|mean|median)",
    "median": r"median",
    "std": r"standard deviation|std|stdev",
    "population": r"population (?:standard|variance|std)",
    "variance": r"variance",
    "quantile": r"percentile|quartile|quantile",
    "extreme": _EXTREME,
    "low": _LOW,
    "several": (
        rf"(?:top|bottom|which|first|last) (?:{_COUNTS})"
        rf"|the (?:{_COUNTS}) (?:\w+ ){{0,2}}(?:with|{_EXTREME})"
    ),
    "common": r"(?:most|least) (?:common|frequent|often|popular)\w*|commonest|mode|busiest",
    "which": (
        r"(?<!for )which|^who|names? of|^name|^when|^where|called(?=\?)"
        r"|what (?:day|date|year|month)"
    ),
    "each": (
        r"each|per|every|compare|breakdown|broken down|grouped"
        r"|(?<!ed )(?<=\w )by(?! the| number| how)"
    ),
    "share": r"share|fraction|proportion|percent|percentage|rate",
    "percent": r"percent|percentage",
    "ratio": r"ratio|divided|times as|(?<=\w) / ",
    "product": r"times|multiplied|multiply|(?<=\w) \* ",
    "difference": r"difference|gap|minus|differ|how much (?:more|less|\w+er)|by how",
    "range": r"range",
    "distinct": r"distinct|unique|different",
    "missing": r"missing|nulls?|nans?|blanks?|empty|gaps|unknown|lacks?|no (?:\w+ ){1,3}recorded",
    "duplicate": r"duplicat\w+|repeated",
    "whether": r"^(?:is|are|was|were|does|do|did|has|have)|whether",
    "show": r"show|list|display|rows|records",
    "first": r"first(?! word| class)|earliest|start(?!\w* with)|begin(?!\w* with)",
    "second": r"(?:second|third|2nd|3rd)[ -](?:most|\w+est)",
    "ends of range": r"min(?:imum)? and max(?:imum)?|lowest and highest|highest and lowest",
    "latest": r"last(?! word)|latest|most recent|newest",
    "sort": r"sort|sorted|order(?:ed)? by|rank|ranked|descending|ascending",
    "correlation": r"correlat\w+|pearson|spearman",
    "shape": r"columns?",
    "summary": r"describe|summary|summari[sz]e|overview",
    "plot": r"plot|chart|graph|draw|visuali[sz]e|^distribution|histogram|scatter\w*|boxplot",
    "bar": r"bars?",
    "line": r"line (?:plot|chart|graph)|a line|over time|trend",
    "histogram": r"histogram|distribution",
    "scatter": r"scatter\w*|against|versus|vs",
    "against": r"against|versus|vs",
    "pie": r"pie",
    "box": r"box ?plots?",
    "add": r"(?:add|create|make|derive|need|want)(?! up| all)\b[^.?]*\b(?:column|feature)",
    "save": (
        r"(?:^|and )(?:save|store|assign|put)\b.* (?:as|in|to|into)|call it"
        r"|\w*(?:frame|table|variable) (?:called|named)"
    ),
    "scale up": r"^(?:increase|raise|reduce|decrease|multiply|double)",
    "drop": r"(?<!est )(?<!the )drop|remove|delete|discard|get rid",
    "keep": r"keep only|only keep",
    "not": r"not|outside|other than|except|excluding|non",
    "rename": r"rename",
    "fill": r"fill|impute|replace (?:\w+ )?(?:missing|nulls?|nans?)",
    "replace": r"replace(?! (?:\w+ )?(?:missing|null|nan))|recode|swap",
    "convert": r"convert|cast|parse|turn",
    "round": r"round|rounded|rounding",
    "flag": r"flag|true|boolean",
    "case": r"upper-? ?case|lower-? ?case|capitals",
    "contains": r"contains?|containing|mentions?|includes?|including|in (?:their|its|the) \w*name",
    "starts": r"(?:start|begin)\w* with",
    "ends": r"end\w* (?:with|in)",
    "length": r"characters|letters|longest \w*name",
    "word": r"(?:first|last) word|split",
    "join": r"join|merge|combine|attach",
    "running": r"cumulative|running",
    "rolling": r"rolling|moving",
    "change": r"change|growth|grew|grow|gain\w*|increase|rise|jump",
    "table": r"pivot|cross-?tab\w*|matrix",
    "days": r"how many days (?:between|from)|span",
    "weighted": r"weighted",
    "skew": r"skew\w*|kurtosis",
    "outlier": r"outliers?",
    "z-score": r"z-? ?scores?",
    "iqr": r"iqr|interquartile",
    "normal": r"normal|normally|normality|shapiro",
    "test": r"p-? ?value|significan\w+",
    "t-test": r"t-? ?test",
    "anova": r"anova",
    "scale": r"normali[sz]\w+|min-max|rescale",
    "regression": r"regression|predict",
    "list": (
        r"^(?:what|which) (?:\w+ ){1,2}(?:do we have|are there|exist)"
        r"|^what are the (?!col)\w+\W*$"
    ),
    "when": r"^when|what date|the date of",
    "datetime": r"datetimes?|timestamps?|(?:to|as|into) (?:\w+ )?dates?",
    "labels": r"column (?:names|labels|headers)",
    "bins": r"bins?|buckets?|bands?|categori[sz]e\w*",
    "dict": r"dict|dictionary",
}
_PATTERNS = {idea: re.compile(rf"\b(?:{words})\b") for idea, words in _IDEAS.items()}

CHANGES = frozenset(
    ["add", "save", "drop", "keep", "rename", "fill", "replace", "convert", "case", "scale up"]
)

# Everyday words, and what the column that they speak of is likely to be called.
_ATTRIBUTES = {
    "weight mass": r"heav(?:y|ier|iest)|light(?:er|est)|(?:out)?weigh(?:s|t|ed|ing)?",
    "price cost fare": r"expensive|cheap\w*|pric(?:ey|iest)|costl\w+",
    "age": r"old(?:er|est)?|young\w*|child(?:ren)?|adults?|aged",
    "height": r"tall\w*",
    "duration runtime length": r"long(?:er|est)?|short(?:er|est)",
    "temperature": r"hot(?:ter|test)?|cold\w*|warm\w*",
    "speed": r"fast\w*|slow\w*",
    "precipitation rain": r"wet(?:ter|test)?|dri(?:er|est)|rainfall",
    "population": r"populous|inhabitants",
    "salary income wage charges": r"earn\w*|pays?|payroll",
    "quantity": r"units",
    "last name": r"surname",
    "revenue sales amount": r"spen[dt]\w*|turnover",
    "max": r"highs?|maximum",
    "min": r"lows?|minimum|cold\w*",
    "female": r"wom[ae]n|girls?",
    "male": r"m[ae]n|boys?",
}

_SYNONYMS = (
    "share|fraction|proportion",
    "percentage|percent",
    "average|mean|avg",
    "different|distinct|unique",
    "for each|for every|per",
    "highest|largest|biggest|greatest|maximum",
    "lowest|smallest|minimum",
)
_WANTS_PROSE = re.compile(
    r"^(?:please |can you |could you )?(?:explain|why|interpret|thanks?|hello|hi)\b"
    r"|^what (?:does|do) .* mean\W*$"
)
_FOLLOWS_UP = re.compile(
    r"^(?:and|now|also|then|what about|how about|same)\b"
    r"|\b(?:it|those|these|them|that one|the same|instead|again)\b"
    r"|\bthat (?:in|into|as|by|to)\b|\bin there\b|^(?:\w+ ){1,2}its\b"
    r"|\b(?:of|on|in|for|is|was|show|plot|sort|round|chart|from|does|did) that\b"
)


def ideas(text: str) -> set[str]:
    text = re.sub(r"\bat (?:least|most)\b|\bper capita\b", "", text.lower().strip())
    return {idea for idea, pattern in _PATTERNS.items() if pattern.search(text)}


@cache
def senses(word: str) -> list[str]:
    """The word, and others that a column or a value might use for it."""
    related = (names for names, pattern in _ATTRIBUTES.items() if re.fullmatch(pattern, word))
    return [word, *" ".join(related).split()]


def is_count(word: str) -> bool:
    return bool(re.fullmatch(_COUNTS, word))


def echo(text: str, question: str) -> str:
    """Use the question's own word where there are synonyms, so that the likeness shows."""
    for synonyms in _SYNONYMS:
        if spoken := re.search(rf"\b(?:{synonyms})\b", question.lower()):
            text = re.sub(rf"\b(?:{synonyms})\b", spoken[0], text)
    return text


def wants_prose(question: str) -> bool:
    return bool(_WANTS_PROSE.search(question.lower().strip()))


def follows_up(question: str) -> bool:
    return bool(_FOLLOWS_UP.search(question.lower().strip()))


def is_elliptical(question: str) -> bool:
    """Whether it only varies the question before it."""
    opening = re.match(r"(?i)\s*(?:and|what about|how about|same|the same|do the same)\b", question)
    return bool(opening) and not ideas(question) & {"plot", "which", "count", "share", *CHANGES}


def words(text: str) -> list[str]:
    """`flipperLength_mm` gives flipper, length and mm."""
    return re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?", re.sub(r"([a-z])([A-Z])", r"\1 \2", text).lower())


def stem(word: str) -> str:
    if len(word) <= 3:
        return word
    return re.sub(r"(?:ies|iest|ier|y|(?<!s)s|ed|ing|e|es)$", "", word) or word
