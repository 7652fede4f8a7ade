"""Allow, ask or deny: the user's rules first, then the built-in ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase

from oxwatch.supervisor.records import SHELL_TOOL, Json

OXY = "oxy"
OXMUTATE = "oxmutate"
PREVIEWED = ("oxy_push", "oxy_undo")
"""The tools that take `dry_run` and `expect`."""

_NAMES_A_PROGRAM = ("test_command", "python")


class Action(StrEnum):
    """Weakest first."""

    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


@dataclass(frozen=True)
class Verdict:
    action: Action
    rule: str
    reason: str | None = None


@dataclass(frozen=True)
class Rule:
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


def judge(rules: Sequence[Rule], agent: str, tool: str, arguments: Json) -> Verdict:
    """The arguments have passed the tool's schema, and include its defaults."""
    if matching := [rule for rule in rules if rule.matches(agent, tool, arguments)]:
        rule = max(matching, key=lambda rule: list(Action).index(rule.action))
        return Verdict(rule.action, rule.name, rule.reason)
    action, what = _built_in(tool, arguments)
    return Verdict(action, f"built-in rule: {what}")


def _built_in(tool: str, arguments: Json) -> tuple[Action, str]:
    if tool == SHELL_TOOL:
        return Action.ASK, "a destructive shell command"
    server = tool.partition("_")[0]
    if server not in (OXY, OXMUTATE):
        return Action.ASK, "another server's tool"
    if tool in PREVIEWED and arguments.get("dry_run") is True:
        return Action.ALLOW, "a dry run"
    if tool == "oxy_undo":
        return Action.ASK, tool
    if tool == "oxy_push" and arguments.get("force"):
        return Action.ASK, "oxy_push with force"
    if tool == "oxmutate_run" and any(arguments.get(name) is not None for name in _NAMES_A_PROGRAM):
        return Action.ASK, "oxmutate_run with a command or interpreter"
    return Action.ALLOW, f"{server}'s own tools"


def _same(given: object, wanted: object) -> bool:
    # In Python, True == 1.
    return given == wanted and isinstance(given, bool) == isinstance(wanted, bool)
