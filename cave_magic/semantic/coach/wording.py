"""Reduces English to the few ideas by which a question and a worked example are compared."""

import re

COUNT = (
    r"(?:\d+|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|fifteen|twenty)"
)
COUNTED = r"how many|(?<!by )number of|distinct|unique|different"
AGGREGATE = r"(?:average|mean|avg|median|total|sum)"

_SUPERLATIVE = (
    r"(?!(?:inter|requ|t|w|r|gu|for|sugg|inv|harv|cont|prot|ch|arr|dig|prot|hon|mod|midw"
    r"|(?:north|south)w)est\b)\w+est"
)
_LOW = (
    r"lowest|smallest|least|fewest|min|minimum|bottom|cheapest|shortest|lightest|youngest"
    r"|earliest|coldest|coolest|slowest|weakest|driest|quietest|rarest|nearest|closest|thinnest"
    r"|narrowest|shallowest|calmest|southernmost|westernmost|(?:furthest|farthest) (?:south|west)"
    r"|worst(?! (?:\w+ ){0,2}(?:delay|loss|error|damage|crime|pollution|wait|death|churn))"
)
EXTREME = rf"(?:{_LOW}|{_SUPERLATIVE}|\w*most(?<!almost)|max|maximum|worst|peak\w*|top)"
EACH = (
    r"(?:each|per|every|compare|breakdown|(?:broken down|grouped|split) by|monthly|yearly"
    r"|split(?=\W*$)|(?<!ed )(?<!going )(?<=\w )by(?! the| number| how))"
)

_IDEAS = {
    "count": (
        r"how many|(?:head|row)?counts?|(?<!a )number of|no\. of|# of|how often|frequency|tally"
    ),
    "sum": r"totals?|sum|summed|altogether|add up|combined|in all(?=\W*$)",
    "mean": r"averages?|averaged|mean|avg|typical\w*",
    "median": r"median",
    "std": r"standard deviations?|std|stdev|volatil\w+|spread (?:of|in)"
    r"|variab(?:le|ility)(?=\W*$| of)",
    "population": r"population (?:standard|variance|std)",
    "variance": r"variance",
    "quantile": r"percentile|quartile|quantile",
    "extreme": EXTREME,
    "low": rf"{_LOW}|ascending|low to high",
    "several": (
        rf"(?:which|first|last|top|bottom|{_SUPERLATIVE}) {COUNT}(?<!one)(?![%-])"
        rf"|(?:the |our |my |^){COUNT}(?<!one) (?:\w+ ){{0,2}}(?:with|where|that|{EXTREME})"
    ),
    "common": (
        r"(?:most|least) (?:common|frequent|often|popular)\w*|commonest|mode|busiest|rarest"
        r"|(?:appears?|occurs?|(?:comes?|shows?) up)(?: the)? (?:most|least)"
    ),
    "which": (
        r"(?<!for )which|^who(?:se)?|names? of|^name|^when|^where|called(?=\?)"
        r"|what (?:day|date|year|month|hour|time)"
    ),
    "each": EACH,
    "share": (
        r"shares?(?! price)|fractions?|proportions?|percent|percentages?|rate"
        r"|(?:more|less) (?:often|likely)|how likely|chances?|probability"
    ),
    "percent": r"percent|percentages?",
    "ratio": r"ratio|times (?:as|more|\w+er)",
    "difference": r"difference|gap|differ|how (?:much|many) (?:more|less|fewer|\w+er)|by how",
    "strongest": r"strongest|most strongly",
    "range": r"range|spread between|(?:difference|gap) between the (?:\w+est|max|min)\w*",
    "distinct": r"distinct|unique|different",
    "missing": r"missing|nulls?|nans?|blanks?|empty|gaps|unknown|lacks?",
    "duplicate": r"duplicat\w+|repeated|more than once",
    "whether": r"^(?:is|are|was|were|does|do|did|has|have)|whether",
    "show": r"show|list|display|(?<!many )(?<!of )(?:rows|records)",
    "row": r"(?:rows?|records?|details) (?:with|of|for|that has) the",
    "first": r"first(?! word| class| letter| name)|earliest|(?:start|begin)(?!\w* with)",
    "second": r"(?:second|third|2nd|3rd)[ -](?:most|\w+est)|runner-up",
    "ends of range": (
        r"min(?:imum)? and max(?:imum)?|(?<!between the )(?:low|high)est and (?:low|high)est"
    ),
    "latest": r"last(?! word| name)|latest|most recent\w*|newest",
    "sort": r"sort|sorted|order(?:ed)? by|^order|^rank|ranked|descending|ascending|\w+est first",
    "correlation": r"correlat\w+|spearman|relationship between",
    "shape": r"columns?",
    "summary": r"describe|summary|summari[sz]e|overview|(?:descriptive|basic) stat\w+",
    "types": r"d(?:ata ?)?types?|column types|types? of (?:each|every|the) columns?",
    "random": r"random(?:ly)?(?! forest|_)|(?:a|^) ?sample of|^sample",
    "period": r"(?:date|time) (?:range|span)|range of dates|(?:what|which) (?:time )?period",
    "heatmap": r"heat ?map",
    "plot": (
        r"plot|chart|graph|draw|visuali[sz]e|histogram|scatter\w*|boxplot|pie|heat ?map"
        r"|^(?:show(?: me)? the )?distribution"
        r"|^(?:\w+ ){1,2}distribution(?=(?: please)?\W*$)"
    ),
    "bar": r"bars?",
    "line": r"line (?:plot|chart|graph)|a line|over time|over the years|trend",
    "histogram": r"histogram|distribution",
    "scatter": r"scatter\w*|against|versus|vs",
    "against": r"against|versus|vs",
    "pie": r"pie",
    "colour": r"colou?r(?:ed)?(?: \w+){0,2} by",
    "box": r"box ?plots?",
    "add": (
        r"(?:add|create|creating|make|derive|need|want|^give(?! me))(?! up| all)\b[^.?]*"
        r"\b(?:column|feature|field|flag)|new (?:\w+ )?column(?!\?)|add \w+(?= =)|^flag"
        r"|^add an?"
    ),
    "save": (
        r"(?:^|and |, )(?:save|store|assign|put)\b(?!.* (?:chart|column)).* (?:as|in|to|into)"
        r"|call it|\w*(?:frame|table|variable|subset) (?:called|named)|keep it that way|in place"
        r"|(?:create|make|build) an? (?:new )?(?:data ?frame|frame|subset|variable)"
    ),
    "scale up": r"^(?:increase|raise|reduce|decrease|multiply|double)",
    "drop": r"(?<!est )(?<!the )drop|remove|delete|discard|get rid|throw (?:out|away)",
    "keep": r"keep (?:only|just)|only keep|^keep(?! it| that)",
    "set": r"^set(?! (?:\w+ )?(?:missing|null|nan|blank|empty))",
    "rename": r"rename",
    "fill": r"fill|imput\w+|(?:replace|set) (?:\w+ )?(?:missing|nulls?|nans?|blanks?|empty)",
    "replace": r"replace(?! (?:\w+ )?(?:missing|null|nan|blank|empty))|recode|swap|^change",
    "forward": r"forward|ffill|(?:previous|last known|preceding) (?:value|row)",
    "interpolate": r"^interpolate",
    "encode": r"one-? ?hot|dumm(?:y|ies)",
    "map": r"^(?:map|encode)|(?:to|into|as) [01] ?(?:and|or|/) ?[01]",
    "extract": r"^(?:extract|pull out)",
    "rank": r"(?:the|an?|their|its) rank(?:ing)?",
    "return": r"(?:daily|weekly|monthly) returns?|(?:percent\w*|pct|%)[ _]change",
    "csv": r"\w+\.csv|(?:to|as|into) (?:an? )?csv",
    "excel": r"\w+\.xlsx|(?:to|as|into) (?:an? )?excel",
    "parquet": r"\w+\.parquet|(?:to|as|into) (?:an? )?parquet",
    "convert": r"convert|cast|parse|turn",
    "numeric": r"numeric|floats?|(?:to|into) (?:\w+ )?numbers?",
    "category": r"(?:to|into|as) (?:an? )?categor(?:y|ical)",
    "text": r"(?:to|into|as) (?:an? )?(?:str|strings?|text)",
    "index": r"(?:as|to) (?:the |an )?index|set (?:the )?index",
    "integer": r"(?:to|into|as) (?:an? )?(?:int|integer)s?",
    "round": r"round|rounded|rounding|decimal places?|\w+ decimals",
    "round off": r"^round (?!that|it|th[eo]se|them|to)",
    "flag": r"flag\w*|true|boolean|whether",
    "otherwise": r"otherwise|else",
    "case": r"(?:upper|lower|title)-? ?case\w*|capitals|capitali[sz]e",
    "strip": r"strip|trim|whitespace",
    "cap": r"^cap|clip",
    "word": (r"(?:first|last)(?: word|_name)|split(?! by|\W*$)|part (?:\w+ ){0,3}(?:before|after)"),
    "split": r"^split(?! by)(?=.* (?:into|on|at) )",
    "space": r"a space|concatenat\w+",
    "letter": r"first (?:letter|character)|initial",
    "join": r"join|merge|combine|attach",
    "left join": r"left[ -](?:join|merge)|keep(?:ing)? (?:all|every)",
    "running": r"cumulative|running (?:total|sum)",
    "rolling": r"rolling|moving average",
    "change": r"change[ds]?|growth|gr[eo]w|gain(?:ed)?|increased?|r[io]se|jump|improve\w*",
    "successive": r"(\w+)[ -]o(?:ver|n)[ -]\1|from each \w+ to the next",
    "values": r"\w+est values",
    "table": r"pivot|cross-?tab\w*|matrix|as rows|a table of",
    "days": r"how many days (?:between|from|does)|span",
    "weighted": r"weighted",
    "skew": r"skew\w*",
    "kurtosis": r"kurtosis",
    "outlier": r"outliers?",
    "z-score": r"z-? ?scores?|standardi[sz]\w+",
    "iqr": r"iqr|interquartile",
    "normal": r"normal|normally|normality|shapiro",
    "test": r"p[-_ ]?value",
    "t-test": r"t-? ?test",
    "two samples": r"mann-whitney|two-sample kolmogorov",
    "chi-square": r"chi-? ?squared?",
    "anova": r"anova",
    "scale": r"normali[sz]\w+|min-max|rescale",
    "log": r"log|logarithm\w*",
    "regression": r"regress\w+|predict|linear model",
    "classify": r"logistic|classifier|classification",
    "coefficient": r"(?<!correlation )coefficients?|slopes?",
    "score": r"r[- _]?squared?|r2|r²|accura\w+",
    "holdout": r"test(?:ing)? (?:set|data|split)s?|train[-_ ]test",
    "list": (
        r"^(?:what|which) (?:\w+ ){1,2}(?:do we have|are there|exist|appear|are in)"
        r"|^(?:what are|list)(?: all)? the (?!col)\w+\W*$|list of(?: all)?(?: the)? \w+\W*$"
    ),
    "when": r"^when|what date|the date of|(?:earliest|latest|first|last|recent) date",
    "datetime": r"datetimes?|timestamps?|(?:to|as|into) (?:\w+ )?dates?",
    "labels": r"column (?:names|labels|headers)",
    "bins": r"bins?|binning|buckets?|bands?|categori[sz]e\w*",
    "dict": r"dict|dictionary",
}
_PATTERNS = {idea: re.compile(rf"(?<!\w)(?:{said})\b") for idea, said in _IDEAS.items()}

CHANGES = frozenset(
    {"add", "save", "drop", "keep", "rename", "fill", "replace", "convert", "case", "scale up"}
    | {"strip", "cap", "round off", "set", "interpolate", "encode", "map", "split"}
)
METHODS = frozenset(
    {"correlation", "skew", "kurtosis", "outlier", "z-score", "iqr", "normal", "test", "t-test"}
    | {"two samples", "chi-square", "anova", "scale", "log", "regression", "holdout"}
    | {"classify"}
)
FILES = frozenset({"csv", "excel", "parquet"})
DETAILS = frozenset({"round", "dict", "population"})
"""How a figure is to be given, which a long task may say anywhere."""
PARTS_OF_TASKS = METHODS | {"mean", "median", "std"}
"""What a long task is about, wherever it says so."""
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six")
_SYNONYMS = (
    "share|fraction|proportion",
    "percentage|percent",
    "average|mean|avg",
    "different|distinct|unique",
    "for each|for every|per",
    "highest|largest|biggest|greatest|maximum",
    "lowest|smallest|minimum",
)
_OPENINGS = {
    r"who\b": (r"^Which (?!\d).*? has", "Who has"),
    r"when\b": (r"^Which (?!\d).*? has", "When was"),
    r"(?:on|in|at) (?:which|what)\b": (r"^Which (.*?) has", r"On which \1 was"),
    r"how often\b": (r"^How many .*? are there where", "How often is it that"),
}
_WANTS_PROSE = re.compile(
    r"^(?:please |can you |could you )?(?:explain|why|interpret|thanks?|hello|hi)\b"
    r"|^what (?:does|do) .* mean\W*$"
)
_COURTESY = re.compile(r"^(?:(?:please|ok|okay|now|and|then|so|(?:can|could|would) you),? )+")
_IDIOMS = (
    rf"\bat (?:least|most) \W?{COUNT}|\bper (?:capita|head)\b|\bin order\b"
    r"|\b(?:top|bottom) \d+ ?(?:%|percent)"
    r"|(?<=than|bove|elow|wice|imes|half)[ -](?:the )?(?:overall )?(?:average|mean|median)"
)
_FALL = r"(?:bigg|larg|great|sharp|steep)est (?:\S+ )?(?:drop|fall|decline|decrease)"
_WHICH_OF_TWO = (
    r"which (?!.* than ).*? (?:ha[sd]|is|was)(?: an?| the)? "
    r"(?:(fewer|less|lower|smaller)|more|higher|larger|bigger|greater)\b"
)
WORD = re.compile(r"(?<![^\W\d_])[^\W\d_]{1,2}\d\d?(?!\d)|\d+(?:\.\d+)?|[A-Z]*[^\W\d_A-Z]+|[A-Z]+")


def ideas(text: str) -> set[str]:
    text = re.sub(_IDIOMS, "", _COURTESY.sub("", text.lower().strip()))
    found = {idea for idea, pattern in _PATTERNS.items() if pattern.search(text)}
    if re.search(_FALL, text):
        found = found - {"drop"} | {"change", "low"}
    if said := re.match(_WHICH_OF_TWO, text):
        found |= {"extreme", "low"} if said[1] else {"extreme"}
    if found & FILES:
        found -= CHANGES
    if found & {"encode", "map"}:
        found -= {"convert", "replace", "numeric"} | ({"map"} if "encode" in found else set())
    # In `from highest to lowest`, the first word gives the direction.
    if re.search(
        r"\b(?:high|larg|bigg|most|best)\w* to (?:the )?(?:low|small|least|few|worst)", text
    ):
        found.discard("low")
    return found


def echo(text: str, question: str) -> str:
    """Use the question's own word where there are synonyms, so that the likeness shows."""
    for opening, (usual, instead) in _OPENINGS.items():
        if re.match(opening, question.lower()):
            text = re.sub(usual, instead, text)
    for synonyms in _SYNONYMS:
        if spoken := re.search(rf"\b(?:{synonyms})\b", question.lower()):
            text = re.sub(rf"\b(?:{synonyms})\b", spoken[0], text)
    return text


def decimals(question: str) -> list[int]:
    """Each precision that it asks for."""
    said = re.findall(rf"\b(\d|{'|'.join(_DIGITS)}) decimal", question.lower())
    return sorted({int(each) if each.isdigit() else _DIGITS.index(each) for each in said})


def wants_prose(question: str) -> bool:
    return bool(_WANTS_PROSE.search(question.lower().strip()))


def words(text: object) -> list[str]:
    """`flipperLength_mm` gives flipper, length and mm."""
    return [word.lower() for word in WORD.findall(str(text))]


def stem(word: str) -> str:
    if len(word) <= 3:
        return word
    cut = re.sub(r"(?:ies|iest|ier|y|(?<!s)s|ed|ing|e|es)$", "", word)
    return re.sub(r"([bgmnpt])\1$", r"\1", cut) if len(cut) > 2 else word.removesuffix("s")


def stems(text: object) -> list[str]:
    return [stem(word) for word in words(text)]
