"""The guard that denies agents the commands of oxwatch that only the user may run, such as `approve`."""

from collections.abc import Sequence
from itertools import pairwise

from oxwatch.guards.guard import Guard, LineStep
from oxwatch.shell.objection import Objection
from oxwatch.shell.words import UNKNOWN
from oxwatch.shell.wrappers import Invocation

_ASK = "tell the user what you would like, and why"
_THE_USERS = {
    "approve": ("decides on a request", "tell the user what is waiting, and why"),
    "answer": ("answers a question", "tell the user what is waiting, and why"),
    "rewind": ("rewinds", "`--dry-run` shows what it would do; tell the user which call to go back to"),
    "revert": ("reverts calls", "`--dry-run` shows what it would do; tell the user which calls to take back"),
    "recover": (
        "recovers a repository",
        "`--dry-run` shows what it would do; tell the user what was deleted",
    ),
    "land": ("lands a branch", "commit your work, and tell the user that it is ready"),
    "discard": ("discards a worktree", _ASK),
    "pause": ("pauses an agent", _ASK),
    "resume": ("resumes an agent", _ASK),
    "tell": ("speaks to an agent in the user's name", _ASK),
}


def only_shows(words: Sequence[str]) -> bool:
    """Return whether the arguments have `--help` or `--dry-run` as an option, so that nothing is changed."""
    options = words[: (*words, "--").index("--")]
    return any(
        word in ("-h", "--help", "--dry-run")
        and before not in ("--session", "--expect", "--into", "--max-time", "--bookmark", "-b")
        for before, word in pairwise(["", *options])
    )


def _steps(call: Invocation) -> list[LineStep]:
    """Raise an Objection for an `oxwatch` command that only the user may run. Any other has no steps."""
    words = [word for word in call.words[1:] if word != "--json"]
    command = next((word for word in words if not word.startswith("-")), "")
    if "--reveal" in words:
        raise Objection("only the user reveals secrets", fix="leave out --reveal")
    if only_shows(words):
        return []
    if command == "init" and any(word == "--remove" or word.startswith(UNKNOWN) for word in words):
        raise Objection("only the user takes oxwatch out of a repository", fix=_ASK)
    if found := _THE_USERS.get("approve" if UNKNOWN in command else command):
        raise Objection(f"only the user {found[0]}", fix=found[1])
    return []


GUARD = Guard(("oxwatch",), _steps, verbs=("approve", "rewind", "revert", "resume"))
