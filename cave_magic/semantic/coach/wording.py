"""Reduces English to the few ideas by which a question and a worked example are compared."""

import re

_COUNTS = r"\d+|two|three|four|five|six|seven|eight|nine|ten|twenty"
_SUPERLATIVE = (
    r"(?!(?:inter|requ|t|w|r|gu|for|sugg|inv|harv|cont|prot|ch|midw|(?:north|south)w)est\b)\w+est"
)
_LOW = (
    r"lowest|smallest|least|fewest|min|minimum|bottom|cheapest|shortest|lightest|youngest"
    r"|earliest|coldest|coolest|slowest|poorest|weakest|driest|quietest|rarest"
)
_EXTREME = rf"{_LOW}|{_SUPERLATIVE}|most|max|maximum|worst|peak|top"

_IDEAS = {
    "count": r"how many|count|counts|number of|how often|frequency|tally",
    "sum": r"total|totals|sum|summed|altogether|add up|combined|in all",
    "mean": r"average|averages|mean|avg|typical",
    "median": r"median",
    "std": r"standard deviation|std|stdev",
    "variance": r"variance",
    "quantile": r"percentile|quartile|quantile",
    "extreme": _EXTREME,
    "low": _LOW,
    "several": (
        rf"(?:top|bottom|which) (?:{_COUNTS})|the (?:{_COUNTS}) (?:\w+ ){{0,2}}(?:with|{_EXTREME})"
    ),
    "common": r"most (?:common|frequent|often|popular)\w*|commonest|mode|busiest",
    "which": r"(?<!for )which|who|whose|names? of|^when|(?:in|on) what",
    "each": r"each|per|every|across|breakdown|broken down|grouped|(?<!divided )(?<!ed )by",
    "share": r"share|fraction|proportion|percent|percentage|rate of",
    "percent": r"percent|percentage",
    "ratio": r"ratio|divided|times as",
    "product": r"times|multiplied|multiply",
    "difference": r"difference|gap|minus|differ|how much (?:more|less|\w+er)",
    "range": r"range",
    "distinct": r"distinct|unique|different",
    "missing": r"missing|nulls?|nans?|blanks?|empty|gaps|unknown|lacks?|no (?:\w+ ){1,3}recorded",
    "duplicate": r"duplicat\w+|repeated",
    "whether": r"^(?:is|are|was|were|does|do|did|has|have)|whether",
    "show": r"show|list|display|rows|records",
    "first": r"first|earliest|last|latest|most recent",
    "sort": r"sort|sorted|order by|ordered|rank|ranked|descending|ascending",
    "correlation": r"correlat\w+|pearson|spearman",
    "shape": r"columns",
    "summary": r"describe|summary|summari[sz]e|overview",
    "plot": r"plot|chart|graph|draw|visuali[sz]e|histogram|scatter\w*|boxplot",
    "bar": r"bars?",
    "line": r"line (?:plot|chart|graph)|a line|over time|trend",
    "histogram": r"histogram|distribution",
    "scatter": r"scatter\w*|against|versus|vs",
    "pie": r"pie",
    "box": r"box ?plots?",
    "add": r"(?:add|create|make|generate|derive)s? (?:[\w'\"]+ ){0,4}(?:column|feature)|new column",
    "save": r"(?:save|store|assign|put|keep)\b.* (?:as|in|to|into)|call it|called|named",
    "drop": r"drop|remove|delete|discard|get rid|keep only|only keep",
    "rename": r"rename",
    "fill": r"fill|impute",
    "replace": r"replace|recode|swap",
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
    "change": r"change|growth|grew|grow|increase|rise|jump",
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
    "bins": r"bins?|buckets?|bands?|categori[sz]e\w*",
    "dict": r"dict|dictionary",
}
_PATTERNS = {idea: re.compile(rf"\b(?:{words})\b") for idea, words in _IDEAS.items()}

_FOLLOWS_UP = re.compile(
    r"^(?:and|now|also|then|what about|how about|same)\b"
    r"|\b(?:it|those|these|them|that one|the same|instead|again)\b"
    r"|\b(?:of|on|in|for|is|was|show|plot|sort|round|chart|from|does|did) that\b"
)


def ideas(text: str) -> set[str]:
    text = re.sub(r"\bat (?:least|most)\b", "", text.lower().strip())
    return {idea for idea, pattern in _PATTERNS.items() if pattern.search(text)}


def follows_up(question: str) -> bool:
    return bool(_FOLLOWS_UP.search(question.lower().strip()))


def words(text: str) -> list[str]:
    """`flipperLength_mm` gives flipper, length and mm."""
    return re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?", re.sub(r"([a-z])([A-Z])", r"\1 \2", text).lower())


def stem(word: str) -> str:
    if len(word) <= 3:
        return word
    return re.sub(r"(?:ies|iest|ier|y|(?<!s)s|ed|ing|e|es)$", "", word) or word
