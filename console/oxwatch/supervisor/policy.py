"""Allow, ask or deny, by the user's rules."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase

from oxwatch.supervisor.records import Json


class Action(StrEnum):
    """Weakest first."""

    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


@dataclass(frozen=True)
class Ruling:
    """What is to be done with a call, and by which rule."""

    action: Action
    rule: str
    reason: str | None = None


def built_in(action: Action, what: str) -> Ruling:
    return Ruling(action, f"built-in rule: {what}")


@dataclass(frozen=True)
class Rule:
    """One `[[rules]]` table."""

    name: str
    action: Action
    tool: str
    agent: str = "*"
    arguments: Json = field(default_factory=dict)
    reason: str | None = None

    def matches(self, agent: str, tool: str, arguments: Json) -> bool:
        return (
            fnmatchcase(tool, self.tool)
            and fnmatchcase(agent, self.agent)
            and all(name in arguments and _same(arguments[name], v) for name, v in self.arguments.items())
        )


def judge(rules: Sequence[Rule], agent: str, tool: str, arguments: Json) -> Ruling | None:
    """None if no rule matches. The arguments have passed the tool's schema, and include its defaults."""
    if matching := [rule for rule in rules if rule.matches(agent, tool, arguments)]:
        rule = max(matching, key=lambda rule: list(Action).index(rule.action))
        return Ruling(rule.action, rule.name, rule.reason)
    return None


def _same(given: object, wanted: object) -> bool:
    # In Python, True == 1.
    return given == wanted and isinstance(given, bool) == isinstance(wanted, bool)
