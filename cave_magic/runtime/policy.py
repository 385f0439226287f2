"""Whether a step may run: the user's rules, and the variables that are in scope."""

import ast
import builtins
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from fnmatch import fnmatchcase

from cave_magic.errors import UsageError
from cave_magic.runtime.effects import live
from cave_magic.runtime.effects.analysis import examine
from cave_magic.runtime.effects.findings import Findings, Use
from cave_magic.steps import Action, Effects, Verdict

_ACTIONS: tuple[Action, ...] = ("allow", "ask", "deny")
_SUBJECTS = {
    "imports": "using the module {}",
    "function": "calling {}",
    "attribute": "using the attribute {}",
    "pattern": "code that matches the pattern {}",
}


@dataclass(frozen=True)
class Rule:
    """Allows, asks about or denies one module, function, attribute or pattern.

    Names are dotted and may hold `*`. A pattern is a regular expression.
    """

    action: Action
    _: KW_ONLY
    imports: str | None = None
    function: str | None = None
    attribute: str | None = None
    pattern: str | None = None
    reason: str = ""

    def __post_init__(self) -> None:
        if self.action not in _ACTIONS:
            raise UsageError(f"A rule's action is allow, ask or deny, not {self.action!r}.")
        given = self._given()
        if len(given) != 1:
            raise UsageError(
                "A rule takes exactly one of imports, function, attribute and pattern."
            )
        ((subject, text),) = given.items()
        if not isinstance(text, str) or not text:
            raise UsageError(f"A rule's {subject} is one string that is not empty, not {text!r}.")
        if subject == "pattern":
            try:
                re.compile(text)
            except re.error as error:
                raise UsageError(f"{text!r} is not a regular expression: {error}.") from None
        elif not re.fullmatch(r"[\w*]+(\.[\w*]+)*", text):
            raise UsageError(
                f"A rule's {subject} is a dotted name such as os.remove, not {text!r}."
            )

    def _given(self) -> dict[str, str]:
        return {key: text for key in _SUBJECTS if (text := getattr(self, key)) is not None}

    def _verdict(self) -> Verdict:
        ((subject, text),) = self._given().items()
        verb = "forbids" if self.action == "deny" else "asks for approval before"
        sentence = f"A rule {verb} {_SUBJECTS[subject].format(text)}. {self.reason}"
        return Verdict(self.action, (sentence.strip(),))

    def _matches(self, use: Use) -> bool:
        # In doubt, a rule that restricts applies and a rule that allows does not.
        restricts = self.action != "allow"
        if self.pattern:
            return _covers(self.pattern, use)
        if self.imports:
            names = [name for name in use.names if "." in name or use.kind == "import"]
            inside = _any_match(names, self.imports, f"{self.imports}.*")
            return inside and (restricts or use.kind == "import")
        if self.attribute:
            return _is_named(use, self.attribute)
        wanted = self.function or ""
        wanted = f"builtins.{wanted}" if wanted in vars(builtins) else wanted
        if use.kind == "import" and not restricts:
            # A function cannot be called without importing its module.
            return _is_named(use, wanted) or wanted.startswith(f"{use.names[0]}.")
        if use.kind == "attribute" or not (use.certain or restricts):
            return False
        owner, _, method = wanted.rpartition(".")
        of_class = owner.rpartition(".")[2][:1].isupper()
        return _is_named(use, wanted) or (of_class and not use.certain and method in use.names)


def _any_match(names: Iterable[str], *patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _is_named(use: Use, wanted: str) -> bool:
    is_same = use.target is not live.MISSING and live.resolve(wanted) is use.target
    return is_same or _any_match(use.names, wanted, f"*.{wanted}")


def _covers(pattern: str, use: Use) -> bool:
    """Whether a pattern matches an import, or a call from its start to the end of its name."""
    if use.kind == "attribute" or not use.names:
        return False
    match = re.match(pattern, ast.unparse(use.node))
    callee = ast.unparse(use.node.func) if isinstance(use.node, ast.Call) else ""
    return match is not None and match.end() >= len(callee)


@dataclass(frozen=True)
class Proposal:
    """What a rule that is a function receives."""

    code: str
    tree: ast.Module
    effects: Effects


RuleFunction = Callable[[Proposal], Action | Verdict | None]


def judge(
    code: str,
    tree: ast.Module,
    namespace: Mapping[str, object],
    *,
    rules: Sequence[Rule | RuleFunction] = (),
    scope: Collection[str] | None = None,
) -> tuple[Effects, Verdict]:
    """What a step may do, and policy's word on it. Deny beats ask, and ask beats allow."""
    for rule in rules:
        if not isinstance(rule, Rule) and not callable(rule):
            raise UsageError(f"Each of Cave.rules is a Rule or a function, not {rule!r}.")
    declared = [rule for rule in rules if isinstance(rule, Rule)]
    allowing = [rule for rule in declared if rule.action == "allow"]
    findings = examine(tree, namespace, lambda use: any(rule._matches(use) for rule in allowing))
    proposal = Proposal(code, tree, findings.effects())

    verdicts = [rule._verdict() for rule in declared if _restricts(rule, code, findings)]
    verdicts += [_consult(rule, proposal) for rule in rules if not isinstance(rule, Rule)]
    if scope is not None:
        verdicts.append(_check_scope(findings, scope))
    action = max((verdict.action for verdict in verdicts), key=_ACTIONS.index, default=_ACTIONS[0])
    reasons = (reason for v in verdicts if v.action == action for reason in v.reasons)
    return proposal.effects, Verdict(action, tuple(dict.fromkeys(reasons)))


def _restricts(rule: Rule, code: str, findings: Findings) -> bool:
    if rule.action == "allow":
        return False
    if rule.pattern:
        return bool(re.search(rule.pattern, code))
    return not findings.complete or any(rule._matches(use) for use in findings.uses)


def _consult(rule: RuleFunction, proposal: Proposal) -> Verdict:
    name = getattr(rule, "__name__", type(rule).__name__)
    try:
        answer = rule(proposal)
    except Exception as error:
        # Only the class: the message may quote data, and reasons go to the model.
        return Verdict("deny", (f"The rule {name} failed with {type(error).__name__}.",))
    if answer is None:
        return Verdict()
    verdict = answer if isinstance(answer, Verdict) else Verdict(answer)
    if not isinstance(verdict.action, str) or verdict.action not in _ACTIONS:
        return Verdict("deny", (f"The rule {name} must return allow, ask, deny or None.",))
    if verdict.reasons or verdict.action == "allow":
        return verdict
    verb = "forbids" if verdict.action == "deny" else "asks for approval of"
    return Verdict(verdict.action, (f"The rule {name} {verb} this step.",))


def _check_scope(findings: Findings, scope: Collection[str]) -> Verdict:
    allowed = ", ".join(sorted(scope)) or "none"
    reasons = []
    if findings.named.difference(scope):
        reasons.append(
            "The step uses or overwrites a variable that is not in scope. Give new variables "
            f"other names, and use only these existing ones: {allowed}."
        )
    if findings.reaches:
        reasons.append(
            "The step could reach any variable through dynamic code. Write it out in plain "
            f"Python, and use only these existing variables: {allowed}."
        )
    return Verdict("deny", tuple(reasons)) if reasons else Verdict()
