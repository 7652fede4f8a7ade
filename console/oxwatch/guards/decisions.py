"""oxwatch's own commands. Those that decide are the human's."""

from oxwatch.guards.guard import Guard, Step
from oxwatch.shell.objection import Objection
from oxwatch.shell.words import UNKNOWN
from oxwatch.shell.wrappers import Invocation


def _steps(call: Invocation) -> list[Step]:
    words = [word for word in call.words[1:] if word not in ("--json", "--")]
    if words and words[1:] != ["--help"] and (words[0] == "approve" or UNKNOWN in words[0]):
        raise Objection("only the user decides on a request", fix="tell the user what is waiting, and why")
    return []


GUARD = Guard(("oxwatch",), _steps, verbs=("approve",))
