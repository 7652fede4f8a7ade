"""Choose files by the patterns of `--mutate` and `--file`."""

import os
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from oxkit.errors import usage_error

_MAX_ALTERNATIVES = 256
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def matching(pattern: str, paths: Collection[str], root: Path) -> list[str]:
    """An exact path or folder wins, so that `app/[id].ts` is a file's name before it is a glob.

    `*` stays inside a name and `**` crosses folders. A pattern with no slash matches at any depth, and one
    that matches a folder takes all that is in it.
    """
    if pattern in paths:
        return [pattern]
    plain = from_root(pattern, root)
    if exact := [path for path in paths if path == plain or path.startswith(plain + "/") or plain == "."]:
        return exact
    anywhere = [] if "/" in pattern.rstrip("/") else ["**"]
    globs = [[*anywhere, *each.split("/")] for each in _alternatives(plain)]
    return [path for path in paths if any(_matches(glob, path.split("/")) for glob in globs)]


def from_root(path: str, root: Path) -> str:
    return (
        os.path.relpath(os.path.realpath(path), root.resolve())
        if os.path.isabs(path)
        else os.path.normpath(path)
    )


def _alternatives(pattern: str) -> list[str]:
    done, pending = [], [pattern]
    while pending:
        each = pending.pop()
        if braces := _BRACES.search(each):
            pending += [each[: braces.start()] + word + each[braces.end() :] for word in braces[1].split(",")]
        else:
            done.append(each)
        if len(done) + len(pending) > _MAX_ALTERNATIVES:
            message = f"the braces in a pattern give over {_MAX_ALTERNATIVES} alternatives"
            raise usage_error(message, fix="use * in place of some of them")
    return done


def _matches(glob: list[str], names: Iterable[str]) -> bool:
    """Follows every way through the glob at once, so that many `**` cost no more than their number."""

    def spread(states: set[int]) -> set[int]:
        for index, part in enumerate(glob):
            if index in states and part == "**":
                states.add(index + 1)
        return states

    states = spread({0})
    for name in names:
        if len(glob) in states:
            break
        states = spread({i + (glob[i] != "**") for i in states if fnmatchcase(name, glob[i])})
    return len(glob) in states
