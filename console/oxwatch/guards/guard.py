"""What a guard is, and what it tells of each program that a line would start."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from oxwatch.guards.scene import Scene
from oxwatch.shell.wrappers import Invocation, Script

if TYPE_CHECKING:
    from oxkit.preview import Preview

# What a command changes, and what a preview depends on.
FILES, HEAD, REFS, STASH = "files", "head", "refs", "stash"
EVERYTHING = frozenset((FILES, HEAD, REFS, STASH))
NOTHING: frozenset[str] = frozenset()

_SECRET_NAME = r"(?i:[\w-]{0,20}(?:pass|pwd|token|secret|key)[\w-]{0,20})"


class Harm(NamedTuple):
    """What a line would destroy, with the preview that the user is shown."""

    preview: Preview
    folder: str
    """The folder in which the command acts, which may be in another repository."""
    kind: str
    """A stable name for calls like this one: `git reset`, `git push origin/work`."""


class Risk(Enum):
    """What is at stake in a command that cannot be previewed."""

    NONE = "nothing that exists now"
    COVERED = "only what a checkpoint holds"
    """The command may run if a checkpoint is taken first."""
    OPEN = "anything"


class Danger(NamedTuple):
    """A command that may destroy something, with the function `harm` that previews whether it would."""

    call: Invocation
    harm: Callable[[Scene], Harm | None]
    """Previews the command by reading only. Gives None if nothing would be lost, and raises when in doubt."""
    depends_on: frozenset[str] = NOTHING
    """The parts of the repository that the preview reads. No earlier step may change them."""
    idle: bool = False
    """There is no edit or branch yet for the command to overwrite, whatever its other arguments are."""
    risk: Callable[[Scene, Sequence[LineStep]], Risk] | None = None
    """Says what is at stake, given the earlier steps, when there is no preview to go by."""
    at_worst: str = ""
    """What the command may destroy for good. In a stored script it is held for that, if it has no preview."""


class LineStep(NamedTuple):
    """One command of a line, with what it changes in the repository and whether it may destroy something."""

    text: str
    changes: frozenset[str] = NOTHING
    danger: Danger | None = None
    quiet: bool = False
    """The command leaves no uncommitted edit, and makes no branch that holds earlier work."""
    saves: frozenset[str] = NOTHING
    """What the command may make safe, as a commit does with edits."""
    brings_work: bool = False
    """The command may move in files that no checkpoint has seen."""
    makes: str = ""
    """`repository` or `worktree`, if the command creates one."""


class Guard(NamedTuple):
    """The rules for a few programs, which turn each invocation of them into steps.

    Add a new guard to `line.GUARDS`, and its programs to the prefilter.
    """

    programs: tuple[str, ...]
    steps: Callable[[Invocation], Iterable[LineStep | Script]]
    """Reads one invocation. Raises an Objection for a command that no agent may run."""
    prints: Callable[[Invocation], str | None] = lambda call: None
    """What a substituted command, of any program, would print, if that can be known safely."""
    verbs: tuple[str, ...] = ()
    """First arguments that give these programs away, where a line hides the program's name."""
    common_words: bool = False
    """As arguments of an unknown program, these names more likely mean something else: `yarn rm`."""
    acts_anywhere: bool = False
    """The guard also judges commands that run in a container or on another host."""


def as_typed(words: Sequence[str]) -> str:
    """Join words into a command line for display, quoting only those that need it."""
    plain = re.compile(r"[\w@%+=:,./~^{}-]+")
    return " ".join(
        word if plain.fullmatch(word) else "'" + word.replace("'", "'\\''") + "'" for word in words
    )


def without_passwords(words: Sequence[str]) -> str:
    """Join words into a command line for display, with likely passwords replaced by `***`."""
    return as_typed([_without_password(word, before) for before, word in pairwise(("", *words))])


def without_url_passwords(text: str) -> str:
    """Replace the password of each URL in the text by `***`."""
    return re.sub(r"(://[^/:@\s]*+:)\S{0,4000}@", r"\1***@", text)


def _without_password(word: str, before: str) -> str:
    """Replace any password in one argument by `***`. `before` is the argument that precedes it."""
    # After -p, -P or -u, some programs take a password where others take a port or a user's name.
    follows_option = re.fullmatch(rf"-[apPH]|--?{_SECRET_NAME}|--header", before) and word[:1] != "-"
    if follows_option or (before in ("-u", "--user") and ":" in word):
        return "***"
    if attached := re.match(r"-[pPH](?=.)|--header=|(-u|--user=)(?=.*:)", word):
        return f"{attached[0]}***"
    word = re.sub(r"((?:^|://|=)[^/:@\s=]*+:(?!//)|^\w+/).{0,4000}@", r"\1***@", word)
    word = re.sub(rf"({_SECRET_NAME}=)('[^']*'|[^\s;&]+)", r"\1***", word)
    return re.sub(r"(?i)\b((?:password|identified(?: with \w+)? by) +)'[^']*'", r"\1***", word)
