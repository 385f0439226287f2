"""Secrets that can be told from the text alone. Every pattern runs in linear time."""

import re
from collections.abc import Iterable, Iterator

from cave_magic.privacy.names import HINT, is_secret, suspicion
from cave_magic.privacy.printed import Span, printed_spans

REDACTED = "[redacted]"


_KEYS = r"""(?<![A-Za-z0-9_-])(
    sk-(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{8,}+
  | sk-(?=[a-z_-]{0,60}+[A-Z0-9])[\w-]{20,}+
  | [sr]k_(?:live|test)_\w{10,}+ | whsec_\w{20,}+
  | gh[pousr]_[A-Za-z0-9]{20,}+ | github_pat_\w{20,}+ | glpat-[\w-]{16,}+
  | (?:hf|gsk|npm|r8|shpat|dop_v1)_[A-Za-z0-9]{28,}+ | (?:xai|pplx|tvly)-[A-Za-z0-9]{28,}+
  | pypi-AgE[\w-]{20,}+ | dapi[0-9a-f]{32} | xox[abeprs]-[\w-]{10,}+ | xapp-\d-[\w-]{10,}+
  | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,}+ | ya29\.[\w.-]{20,}+ | GOCSPX-[\w-]{20,}+
  | SG\.[\w-]{16,}+\.[\w-]{16,}+ | eyJ[\w-]{10,}+\.[\w-]*+(?:\.[\w-]++)?
)"""
# Each has one group: the part that is secret.
_PATTERNS = (
    "(?xa)" + _KEYS,
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:\s|\\+[rn])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
    r"(?:[\s\\A-Za-z0-9+/=]{0,200}+-----END [A-Z ]{0,50}-----)?)",
    r"(?m)(?:^|(?<=\\n))((?:[A-Za-z0-9+/=]{1,80}+(?:\r?\n|\\n)){1,3}"
    r"-----END [A-Z ]{0,30}PRIVATE KEY-----)",
    r"://[^\s:/'\"]{0,100}+:(?!\d{1,5}[/?#])((?:(?!://)[^\s'\"])+?)"
    r"@(?!(?:(?!://)[^\s@'\",;?]){0,100}+@)",
    # A URL that a display cut off before its @.
    r"://[\w.%-]{0,100}+:(?!\d{1,5}\b)([^\s@/'\"]{1,100}?)(?:\.\.\.|…)",
    r"hooks\.slack\.com/services/([\w/]{20,}+)",
    r"\b[Bb]earer ++(?=[A-Za-z._~+/-]{0,40}+\d|[\w.~+/-]{20})([\w.~+/=-]{8,}+)",
    r"(?i)authorization['\"]?: ?['\"]?(?:basic|token|bearer) ([\w.~+/=-]{6,}+)",
    r"(?i)(?:;\s?pwd|;\s?password|\baccountkey|\bsharedaccesskey|[?&]sig|[?&]x-amz-signature)="
    r"(\{[^}\n]{1,200}+\}(?=;)|[^\s;&'\"]++)",
)
_NAMED = (
    r"(?<![\w-])(?P<name>[A-Za-z_][\w-]{1,80}+)(?P<closed>\\?['\"]\]?)?"
    r"(?P<sign>(?:: ?str)? {0,8}+(?:==|=|:) {0,8}+|, ?)"
)
_QUOTED = (
    r'[rbu]?(?:"""(.{1,500}?)"""|\\"([^"\\\n]{1,4000}+)'
    r"""|"((?:[^"\\\n]|\\.){1,4000}+)|'((?:[^'\\\n]|\\.){1,4000}+))"""
)
_PROMPT_END = re.compile(r"""['"](?:[),]|$)""", re.MULTILINE)
"""The quote in `input("Password: ")` ends a string and starts no value."""
_BARE = r"[^\s;&'\"(),\[\]{}]{1,4000}+(?![(\[])"
_PLACEHOLDER = r"\$?\{[\w.\[\]'\"]*\}|\$[A-Z_]+|%s|\*+|\.\.\.|<[\w -]+>|\W*\[redacted\].*|\s*"


def secret_spans(text: str) -> Iterator[Span]:
    for pattern in _PATTERNS:
        for match in re.finditer(pattern, text):
            if not re.fullmatch(_PLACEHOLDER, match[1]):
                yield match.span(1)
    if HINT.search(text):
        yield from _assigned(text)
        yield from printed_spans(text)


def _assigned(text: str) -> Iterator[Span]:
    """Values written next to a secret's name, in source, JSON, a URL or an environment file."""
    quoted, bare = re.compile(_QUOTED), re.compile(_BARE)
    done = 0
    for named in re.finditer(_NAMED, text):
        name, start = named["name"], named.end()
        if start < done or suspicion(name) is None or not _introduces_value(text, named):
            continue
        if value := quoted.match(text, start):
            span = value.span(value.lastindex or 0)
        elif (value := bare.match(text, start)) and _is_bare_value(text, named, value[0]):
            span = value.span()
        else:
            continue
        content = text[span[0] : span[1]]
        # `key="..."` and `'order_key': '...'` are how ordinary code and records look.
        everyday = (
            suspicion(name) == "key"
            and not name.isupper()
            and (":" in named["sign"] or name == "key")
        )
        if everyday and not text.endswith(("?", "&"), 0, named.start()):
            continue
        if is_secret(name, content) and not re.fullmatch(_PLACEHOLDER, content):
            done = span[1]
            yield span


def _introduces_value(text: str, named: re.Match[str]) -> bool:
    sign = named["sign"]
    if sign[0] == ",":
        return text.endswith(("getenv(", "environ.get(", "setdefault("), 0, named.start() - 1)
    if named["closed"]:
        # A description's `- 'password': str` gives a type.
        return not text.endswith("- '", 0, named.start())
    return not (":" in sign and _PROMPT_END.match(text, named.end()))


def _is_bare_value(text: str, named: re.Match[str], value: str) -> bool:
    """Tells `PASSWORD=hunter2` from code such as `password=password` or `password: str`."""
    if named["sign"] == "=":
        before = text[max(named.start() - 20, 0) : named.start()]
        if not before.rstrip().endswith(("(", ",")) and not suspicion(value):
            return value not in ("None", "True", "False")
    if re.fullmatch(r"[A-Za-z_][\w]*(?:\.[A-Za-z_]\w*)+|[A-Za-z_]+\d?[.:]?|[\d.]{1,5}", value):
        return named["sign"] == ": " and bool(re.fullmatch(r"[a-z]{6,}\d", value))
    return len(value) >= 6 and not re.fullmatch(r"u?int\d+|float\d+", value)


def blank(text: str, spans: Iterable[Span]) -> str:
    """Replaces the spans, which may overlap."""
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += (text[done:start], REDACTED)
        done = max(done, end)
    return "".join(pieces) + text[done:]


def redact_shapes(text: str) -> str:
    return blank(text, secret_spans(text))
