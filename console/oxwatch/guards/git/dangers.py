"""Tell, from a program's arguments, what it changes and whether it can destroy work."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from oxwatch.guards.git.options import Options, parse_options
from oxwatch.guards.git.reader import Git, is_true
from oxwatch.guards.prefilter import EVERYTHING, FILES, HEAD, READS, REFS, STASH, WRITES
from oxwatch.shell.objection import Objection, not_literal
from oxwatch.shell.walk import invocations
from oxwatch.shell.words import SOME_PATH, SOME_REF, UNKNOWN, may_be_option, readable
from oxwatch.shell.wrappers import Invocation

_NOTHING: frozenset[str] = frozenset()
_MAX_DEPTH = 10
# What each command that may be held changes, and what its preview depends on.
_GUARDED = {
    "push": ({REFS}, {HEAD, REFS}),
    "reset": ({FILES, HEAD, REFS}, {FILES, HEAD, REFS}),
    "clean": ({FILES}, {FILES}),
    "checkout": ({FILES, HEAD}, {FILES, HEAD, REFS}),
    "switch": ({FILES, HEAD}, {FILES, HEAD, REFS}),
    "restore": ({FILES}, {FILES, HEAD, REFS}),
    "branch": ({REFS}, {REFS}),
    "rm": ({FILES}, {FILES}),
    "stash": ({FILES, STASH}, {STASH}),
    "worktree": ({FILES, REFS}, {FILES}),
    "update-ref": ({HEAD, REFS}, {REFS}),
}
_MOVE_FILES = ("cp", "ln", "mv", "rm", "rsync")
_OXY_READS = ("status", "diff", "log", "show", "cat", "blame", "verify", "bookmark", "tag", "op", "identity")
# Substitutions that are safe to run, and that agents often build a push from.
_LOOKUPS = (
    r"branch --show-current|symbolic-ref( --short| -q| --quiet)* HEAD|"
    r"(rev-parse|merge-base)( --abbrev-ref| --short| --show-toplevel| --verify| [\w@][\w@{}/.~^-]*)+"
)
_PRINT_REFS = (
    "branch",
    "describe",
    "for-each-ref",
    "merge-base",
    "remote",
    "rev-list",
    "symbolic-ref",
    "tag",
)


class Danger(NamedTuple):
    git: Git
    command: str
    """Git's subcommand, or `oxy`."""
    words: Sequence[str]
    """What follows it."""
    depends_on: frozenset[str]
    idle: bool = False
    """There is no edit or branch yet for it to overwrite, whatever its other arguments are."""

    @property
    def options(self) -> Options:
        return parse_options(self.command, self.words)


class Step(NamedTuple):
    text: str
    changes: frozenset[str]
    danger: Danger | None = None


def steps(line: str, cwd: str) -> Iterator[Step]:
    for call in invocations(Invocation((), cwd, {}), line, _output_of):
        yield from _steps(call, 0)


def _output_of(call: Invocation) -> str:
    if call.cwd and call.words == ("pwd",):
        return call.cwd
    if call.cwd and call.program == "git" and re.fullmatch(_LOOKUPS, " ".join(call.words[1:])):
        code, output, _ = Git(call, ()).run(call.words[1:])
        if not code:
            return output.rstrip("\n")
    match call.words[1:] if call.program == "git" else ():
        case ["ls-files", *_]:
            return SOME_PATH
        case ["diff", *rest] if "--name-only" in rest:
            return SOME_PATH
        case [command, *rest] if command in _PRINT_REFS:
            # A format can make refspecs of the names.
            return UNKNOWN if re.search("[:+]", re.sub(r"%\(.*?\)", "", " ".join(rest))) else SOME_REF
    return UNKNOWN


def _steps(call: Invocation, depth: int) -> Iterator[Step]:
    program = call.program
    if program == "git":
        yield from _git(*Git.split(call), depth)
    elif program == "oxy":
        yield _oxy(call)
    elif program == "oxwatch":
        words = [word for word in call.words[1:] if word not in ("--json", "--")]
        if words and words[1:] != ["--help"] and (words[0] == "approve" or UNKNOWN in words[0]):
            raise Objection(
                "only the user decides on a request", fix="tell the user what is waiting, and why"
            )
    elif program in _MOVE_FILES:
        yield Step(_text(call.words), frozenset((FILES,)))
    elif call.words[1:] == ("clean",):
        return  # `$MAKE clean` is far likelier than a `git clean` that needs no -f.
    elif UNKNOWN in program and call.words[1:2] and call.words[1] in (*_GUARDED, "undo", "approve"):
        raise not_literal("the program's name")


def _git(git: Git, words: list[str], depth: int) -> Iterator[Step]:
    command, *rest = words or ["help"]
    text = _text(["git", *words])
    if UNKNOWN in command:
        raise not_literal("git's subcommand")
    if depth > _MAX_DEPTH:
        raise Objection("its git aliases go too deep", fix="run the command that the alias stands for")
    if command in _GUARDED:
        options = parse_options(command, rest)
        changes, depends_on = map(frozenset, _GUARDED[command])
        if options.has("help") or _only_reads(command, options):
            return
        if options.has("B", "force-create"):
            changes |= {REFS}
        held = _can_destroy(git, command, options)
        idle = held and _is_idle(git, command, options)
        yield Step(text, changes, Danger(git, command, rest, depends_on, idle) if held else None)
    elif command == "symbolic-ref" and re.fullmatch(r"((--short|-q|--quiet) )*\w\S*", " ".join(rest)):
        return
    elif command in WRITES:
        if not (command in ("config", "remote", "tag") and _only_lists(rest)):
            yield Step(text, WRITES[command])
    elif command not in READS:
        alias = dict(git.settings()).get(f"alias.{command.lower()}")
        if alias is None:
            yield Step(text, _NOTHING if command == "reflog" else EVERYTHING)
            for script in _scripts(command, rest):
                yield from _script(git.call._replace(cwd=None, repeats=True), script, depth)
        elif alias.startswith("!"):
            root = git.run(["rev-parse", "--show-toplevel"])[1].removesuffix("\n") if git.call.cwd else ""
            shell = git.call._replace(cwd=None if git.options else root or None)
            yield from _script(shell, f"{alias[1:]} {_text(rest)}", depth)
        else:
            import shlex

            expanded = git.call._replace(words=("git", *shlex.split(alias), *rest))
            yield from _git(*Git.split(expanded, git.options), depth + 1)


def _script(shell: Invocation, text: str, depth: int) -> Iterator[Step]:
    for call in invocations(shell, text, _output_of):
        yield from _steps(call, depth + 1)


def _scripts(command: str, words: list[str]) -> list[str]:
    """The shell commands that a git command would run."""
    if command == "submodule" and "foreach" in words:
        rest = words[words.index("foreach") + 1 :]
        return [" ".join(word for word in rest if word not in ("--recursive", "--quiet", "-q"))]
    if command == "bisect" and words[:1] == ["run"]:
        return [_text(words[1:])]
    if command == "rebase":
        after = [word for flag, word in pairwise(words) if flag in ("-x", "--exec")]
        return [*after, *(word.removeprefix("--exec=") for word in words if word.startswith("--exec="))]
    return []


def _only_lists(words: list[str]) -> bool:
    return not words or words[0] in ("-v", "-l", "--list", "--get", "get", "get-url", "show")


def _only_reads(command: str, options: Options) -> bool:
    match command:
        case "branch":
            return not options.arguments or options.has("list")
        case "stash" | "worktree":
            return options.operands[:1] in (["list"], ["show"])
    return options.has("dry-run")


def _can_destroy(git: Git, command: str, options: Options) -> bool:
    has, operands = options.has, options.operands
    match command:
        case "push":
            return (
                has("force", "force-with-lease", "delete", "mirror", "prune")
                or options.vague
                or any(map(_forces, options.arguments))
                or any(_forces_pushes(options, key, value) for key, value in git.settings())
            )
        case "reset":
            modes = [mode for mode in options.given if mode in ("hard", "merge", "keep", "soft", "mixed")]
            return modes[-1] not in ("soft", "mixed") if modes else options.vague
        case "clean":
            return has("force", "interactive") or options.vague or not git.is_set("clean.requireforce", True)
        case "checkout":
            return (
                has("force", "B", "patch", "pathspec-from-file")
                or bool(options.paths)
                or (
                    bool(operands)
                    and not has("b", "orphan", "detach", "track")
                    and _names_paths(git, options)
                )
            )
        case "switch":
            return has("force", "discard-changes", "force-create")
        case "restore":
            return has("worktree") or not has("staged")
        case "branch":
            return has("force", "D", "M", "C") or (options.vague and len(operands) > 1 and not options.given)
        case "rm":
            return has("force") and not has("cached")
        case "stash":
            return any(verb in ("drop", "clear") or may_be_option(verb) for verb in operands[:1])
        case "worktree":
            return operands[:1] == ["remove"] and has("force")
    return has("d", "stdin")


def _is_idle(git: Git, command: str, options: Options) -> bool:
    if git.call.cwd is None or git.options or git.call.env:
        return False
    match command, list(options.given), options.arguments:
        case "checkout", [], [name] if UNKNOWN in name:
            return git.run(["status", "--porcelain", "-uno"])[:2] == (0, "")
        case "branch", ["M"], [name]:
            return git.run(["branch", "--show-current"])[1] == f"{name}\n" or _is_unborn(git, name)
        case "checkout" | "switch", ["B" | "force-create" as option], [] | [_] if not options.vague:
            return _is_unborn(git, options.given[option][-1])
    return False


def _is_unborn(git: Git, branch: str) -> bool:
    if not re.fullmatch(r"\w[\w./-]*", branch):
        return False
    code, _, errors = git.run(["rev-parse", "-q", "--verify", f"refs/heads/{branch}"])
    return code == 1 or "not a git repository" in errors or not os.path.exists(git.cwd)


def _forces(refspec: str) -> bool:
    return refspec.startswith("+") or (refspec.startswith(":") and refspec != ":")


def _forces_pushes(options: Options, key: str, value: str) -> bool:
    section, _, name = key.rpartition(".")
    return section.startswith("remote." + "".join(options.arguments[:1]).lower()) and (
        (name == "push" and _forces(value)) or (name == "mirror" and is_true(value))
    )


def _names_paths(git: Git, options: Options) -> bool:
    """`git checkout X` switches branch, which git does safely, unless X is something that it tracks."""
    name, *others = options.operands
    if others or may_be_option(name):
        return True
    if options.paths is not None or set(name.split("/")) == {SOME_REF}:
        return False
    name = readable(name, "*")
    if git.call.cwd is None:
        return name.endswith((".", "/", "*")) or bool(re.search(r"\.[a-z]+$", name))
    return git.run(["ls-files", "--error-unmatch", "--", name])[0] == 0


def _oxy(call: Invocation) -> Step:
    words = [word for word in call.words[1:] if word != "--json"]
    text, command = _text(["oxy", *words]), words[0] if words else "--help"
    if command in _OXY_READS or {"-h", "--help", "--dry-run"} & set(words):
        return Step(text, _NOTHING)
    if words[:2] == ["tlog", "repin"]:
        raise Objection(
            "only the user may accept an altered log", fix="tell the user what `tlog verify` says"
        )
    free = [word for before, word in pairwise(words) if before != "--bookmark"]
    forced = command == "push" and any(word in ("--force", "-f") or may_be_option(word) for word in free)
    held = forced or command == "undo" or UNKNOWN in command
    return Step(text, EVERYTHING, Danger(Git(call, ()), "oxy", words, EVERYTHING) if held else None)


def _text(words: Sequence[str]) -> str:
    plain = re.compile(r"[\w@%+=:,./~^{}-]+")
    return " ".join(
        word if plain.fullmatch(word) else "'" + word.replace("'", "'\\''") + "'" for word in words
    )
