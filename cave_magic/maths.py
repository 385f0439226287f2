"""Telling maths from money, and from TeX that could make the page fetch something."""

import re

_DELIMITED = re.compile(
    r"""\$\$(?P<display>[^$]{1,2000})\$\$
      | \\\[(?P<bracketed>[^$]{1,2000}?)\\\]
      | \\\((?P<parenthesised>[^$]{1,500}?)\\\)
      | \$(?P<inline>(?!\s)(?:\\\$|[^$\n]){1,500}(?<![\s\\,(/–-]))\$(?!\d)""",
    re.VERBOSE,
)
_AMOUNT_THEN_WORD = re.compile(r"[-+]?[\d.][^\\^_=]*\s[^\W\d]{2}[^\\^_=]*")

# Others, such as \href, \style, \bbox, \color, \def and \require, can reach URLs or CSS.
_COMMANDS = re.compile(
    r"""(?i:(var|up)?(alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi
        |rho|sigma|tau|upsilon|phi|chi|psi|omega))
    | (?i:(long)?(left|right|leftright|up|down)arrow) | to|gets|mapsto|implies|iff
    | (arc)?(sin|cos|tan|cot|sec|csc)h? | log|ln|lg|exp|lim|limsup|liminf|min|max|arg|sup|inf|det
    | dim|deg|gcd|ker|Pr|[bp]?mod|operatorname | sum|prod|i{1,3}nt|oint|partial|nabla|infty
    | [dtc]?frac|[dt]?binom|sqrt|over|choose|substack|stackrel|(no)?limits|boxed|tag
    | math(bb|bf|cal|frak|it|rm|scr|sf|tt|op) | text(bf|it|rm|sf|tt)? | boldsymbol|rm|bf|it
    | (display|text|script)style | (wide)?(hat|tilde)|bar|vec|d?dot|(over|under)(line|brace|set)
    | left|right|middle|[bB]igg?[lrm]? | [lr](angle|ceil|floor|brace|brack) | [lr]?[vV]ert
    | n?[lg]eq?(slant)?|[lg]t|ll|gg|neq?|approx|sim|simeq|cong|equiv|propto|mid|parallel|perp
    | times|div|cdot|pm|mp|ast|star|circ|bullet|(big)?(oplus|otimes|odot|cup|cap|wedge|vee)
    | in|ni|not|notin|su[bp]set(eq)?|setminus|emptyset|varnothing|forall|exists|neg|land|lor
    | [lcvd]?dots|q?quad|prime|top|bot|ell|hbar|angle|triangle|dagger|therefore|because|colon
    | begin|end|hline""",
    re.VERBOSE,
)


def match(text: str, start: int, end: int) -> tuple[str, int] | None:
    """The formula that starts here, between dollar signs whatever it came in, and its end."""
    if not (found := _DELIMITED.match(text, start, end)):
        return None
    kind = str(found.lastgroup)
    tex = " ".join(found[kind].split())
    if kind == "inline" and _AMOUNT_THEN_WORD.fullmatch(tex):
        return None
    commands = re.findall(r"\\([A-Za-z]+)", tex.replace("\\\\", " "))
    if not tex or not all(_COMMANDS.fullmatch(command) for command in commands):
        return None
    dollars = "$$" if kind in ("display", "bracketed") else "$"
    return dollars + tex + dollars, found.end()


def without_markup(formula: str) -> str:
    """The same formula, harmless in a Markdown renderer that does not know maths."""
    formula = formula.replace("<", r"\lt ").replace(">", r"\gt ").replace("`", "'")
    return re.sub(r"(?<=!)(?=\[)|(?<=\])(?=[(:])|(?<=:)(?=/)", "{}", formula)
