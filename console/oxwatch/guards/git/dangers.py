"""Tell, from git's arguments, what it changes and whether it can destroy work."""

import os
import re
from collections.abc import Iterator, Sequence, Set
from functools import partial
from itertools import pairwise

from oxwatch.guards.git.options import Options, parse_options
from oxwatch.guards.git.reader import Git, is_true
from oxwatch.guards.git.unsealed import refuse_unsealed, skips_seal
from oxwatch.guards.guard import (
    EVERYTHING,
    FILES,
    HEAD,
    NOTHING,
    REFS,
    STASH,
    Danger,
    Guard,
    Harm,
    LineStep,
    Risk,
    as_typed,
)
from oxwatch.guards.prefilter import READS, WRITES
from oxwatch.guards.scene import Scene
from oxwatch.shell.objection import Objection, not_literal
from oxwatch.shell.words import SOME_NAME, SOME_PATH, UNKNOWN, may_be_option, readable
from oxwatch.shell.wrappers import Invocation, Script

NAME_VARIABLES = r"(?i)(\w*_)?(branch|tag|ref|rev|sha|commit|version|base|remote)(_?name)?"
"""A variable with such a name is taken to hold a ref's name."""

_MAX_DEPTH = 10
_ONLY_ADD_OBJECTS = ("commit-tree", "hash-object", "mktree", "write-tree")
_PUSHES = ("push", "send-pack")
# What each command that may be held changes, and what its preview depends on.
_GUARDED: dict[str, tuple[Set[str], Set[str]]] = {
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
    "history": ({FILES, HEAD, REFS}, {HEAD, REFS}),
    "send-pack": (set(), set()),
    "checkout-index": ({FILES}, {FILES}),
    "read-tree": ({FILES}, {FILES, HEAD, REFS}),
    "submodule": ({FILES}, set()),
    "reflog": ({STASH}, {HEAD, REFS, STASH}),
    "filter-repo": (EVERYTHING, EVERYTHING),
}
# After these, a preview of the present may show a loss that will not happen.
_SAVE_COMMITS = ("branch", "checkout", "cherry-pick", "merge", "pull", "push", "rebase", "switch", "tag")
_CHANGE_LESS = {"add": {FILES}, "apply": {FILES}, "mv": {FILES}, "fetch": {REFS}, "tag": {REFS}}
_QUIET = r"(add|commit|config|init|remote|tag)\b.*|(fetch|pull)[^:]*"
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


def _prints(call: Invocation) -> str | None:
    """Return what a substituted git command would print, or a marker for its kind. None if unknown."""
    if call.program != "git":
        return None
    if call.cwd and re.fullmatch(_LOOKUPS, " ".join(call.words[1:])):
        code, output, _ = Git(call, ()).run(call.words[1:])
        if not code:
            return output.rstrip("\n")
    match call.words[1:]:
        case ["ls-files", *_]:
            return SOME_PATH
        case ["diff", *rest] if "--name-only" in rest:
            return SOME_PATH
        case [command, *rest] if command in _PRINT_REFS:
            # A format can make refspecs of the names.
            return UNKNOWN if re.search("[:+]", re.sub(r"%\(.*?\)", "", " ".join(rest))) else SOME_NAME
    return None


def _steps_of_words(git: Git, words: list[str], depth: int = 0) -> Iterator[LineStep | Script]:
    """Yield the steps of one git command, and the shell scripts that it runs, following its aliases."""
    text = as_typed(["git", *words])
    command, *rest = _in_older_words(words) or ["help"]
    if UNKNOWN in command:
        raise not_literal("git's subcommand")
    if depth > _MAX_DEPTH:
        raise Objection("its git aliases go too deep", fix="run the command that the alias stands for")
    for script in _scripts(command, rest):
        yield Script(script, git.call._replace(cwd=None, repeats=True))
    if skips_seal(git, command, rest):
        yield LineStep(text, danger=Danger(git.call, partial(refuse_unsealed, git, words)))
    saves = _saves(command, rest)
    makes = "repository" if command in ("clone", "init") else "worktree" * (words[:2] == ["worktree", "add"])
    if command in _GUARDED:
        options = parse_options(command, rest)
        changes, depends_on = map(frozenset, _GUARDED[command])
        if options.has("help") or _only_reads(command, options):
            return
        if options.has("B", "force-create"):
            changes |= {REFS}
        if command == "worktree" and options.operands[:1] == ["remove"]:
            changes -= {REFS}
        held = _can_destroy(git, command, options)
        idle = held and _is_idle(git, command, options)
        harm, risk = partial(_harm, git, command, rest), partial(_risk, git, command, rest)
        at_worst = "what only the remote has" * (command in _PUSHES and _plainly_forces(options))
        danger = Danger(git.call, harm, depends_on, idle, risk, at_worst)
        yield LineStep(
            text,
            changes,
            danger if held else None,
            saves=NOTHING if held else saves,
            makes=makes,
        )
    elif command == "symbolic-ref" and re.fullmatch(r"((--short|-q|--quiet) )*\w\S*", " ".join(rest)):
        return
    elif command in WRITES:
        if not (command in ("config", "remote", "tag") and _only_lists(rest)):
            quiet = bool(re.fullmatch(_QUIET, " ".join(words), re.DOTALL))
            yield LineStep(
                text,
                frozenset(_CHANGE_LESS.get(command, EVERYTHING)),
                quiet=quiet,
                saves=saves,
                makes=makes,
            )
    elif command not in (*READS, *_ONLY_ADD_OBJECTS):
        alias = dict(git.settings()).get(f"alias.{command.lower()}")
        if alias is None:
            yield LineStep(text, EVERYTHING, saves=saves)
        elif alias.startswith("!"):
            root = git.run(["rev-parse", "--show-toplevel"])[1].removesuffix("\n") if git.call.cwd else ""
            shell = git.call._replace(cwd=None if git.options else root or None)
            yield Script(f"{alias[1:]} {as_typed(rest)}", shell)
        else:
            import shlex

            expanded = git.call._replace(words=("git", *shlex.split(alias), *rest))
            yield from _steps_of_words(*Git.split(expanded, git.options), depth + 1)


def _in_older_words(words: list[str]) -> list[str]:
    """Rewrite `git refs delete` and `git refs update` as the `git update-ref` commands that they equal."""
    match words:
        case ["refs", "delete", *rest]:
            return ["update-ref", "-d", *rest]
        case ["refs", "update", *rest]:
            return ["update-ref", *rest]
    return words


def _harm(git: Git, command: str, words: list[str], scene: Scene) -> Harm | None:
    """Return what the git command would destroy. The code for previews is imported only now."""
    # Most lines have no danger, and need none of this.
    from oxwatch.guards.git.previews import harm

    return harm(git, command, words, scene)


def _risk(git: Git, command: str, words: list[str], scene: Scene, earlier: Sequence[LineStep]) -> Risk:
    """Return what is at stake in a git command that cannot be previewed. Its code is imported only now."""
    from oxwatch.guards.git.doubts import risk

    return risk(git, command, words, scene, earlier)


def _saves(command: str, words: list[str]) -> frozenset[str]:
    """Return which of files, refs and stash a git command may make safe, as a commit does with edits."""
    if command == "stash":
        verb = words[0] if words else "push"
        return frozenset(
            (STASH,) if verb == "apply" else () if verb in ("pop", "drop", "clear") else (FILES,)
        )
    return frozenset((FILES,) if command == "commit" else (REFS,) if command in _SAVE_COMMITS else ())


def _scripts(command: str, words: list[str]) -> list[str]:
    """Return the shell commands that `submodule foreach`, `bisect run` or `rebase --exec` would run."""
    if command == "submodule" and "foreach" in words:
        rest = words[words.index("foreach") + 1 :]
        return [" ".join(word for word in rest if word not in ("--recursive", "--quiet", "-q"))]
    if command == "bisect" and words[:1] == ["run"]:
        return [as_typed(words[1:])]
    if command == "rebase":
        after = [word for flag, word in pairwise(words) if flag in ("-x", "--exec")]
        return [*after, *(word.removeprefix("--exec=") for word in words if word.startswith("--exec="))]
    return []


def _only_lists(words: list[str]) -> bool:
    """Return whether these arguments make `git config`, `remote` or `tag` only show something."""
    return not words or words[0] in ("-v", "-l", "--list", "--get", "get", "get-url", "show")


def _only_reads(command: str, options: Options) -> bool:
    """Return whether a guarded git command changes nothing with these options, as in a dry run."""
    match command:
        case "branch":
            return not options.arguments or options.has("list")
        case "stash" | "worktree":
            return options.operands[:1] in (["list"], ["show"])
        case "submodule":
            return options.operands[:1] in ([], ["status"], ["summary"])
        case "reflog" if options.operands[:1] not in (["expire"], ["delete"], ["drop"]):
            return True
    return options.has("dry-run", "analyze", "version")


def _can_destroy(git: Git, command: str, options: Options) -> bool:
    """Return whether a guarded git command can destroy work with these options, and so needs a preview."""
    has, operands = options.has, options.operands
    match command:
        case "push":
            return (
                _plainly_forces(options)
                or options.vague
                or any(_forces_pushes(options, key, value) for key, value in git.settings())
            )
        case "send-pack":
            return _plainly_forces(options)
        case "history":
            return operands[:1] == ["drop"]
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
            return operands[:1] == ["remove"]
        case "checkout-index":
            return has("force") and not has("prefix", "temp")
        case "read-tree":
            return has("reset") and has("u")
        case "submodule":
            return has("force") and operands[:1] in (["deinit"], ["update"])
        case "reflog":
            return has("expire", "expire-unreachable") or operands[0] != "expire"
        case "filter-repo":
            return has("force")
    moves_a_branch = len(operands) > 1 and (operands[0] == "HEAD" or operands[0].startswith("refs/heads/"))
    return has("d", "stdin") or moves_a_branch


def _is_idle(git: Git, command: str, options: Options) -> bool:
    """Return whether there is no edit or branch yet for this git command to overwrite."""
    if git.call.cwd is None or git.options or git.call.env:
        return False
    match command, list(options.given), options.arguments:
        case "checkout", [], [name] if UNKNOWN in name:
            return git.run(["status", "--porcelain", "-uno"])[:2] == (0, "")
        case "branch", ["M"], [name]:
            return git.run(["branch", "--show-current"])[1] == f"{name}\n" or _is_unborn(git, name)
        case "update-ref", [], [ref, _] if ref != "HEAD":
            return _is_unborn(git, ref.removeprefix("refs/heads/"))
        case "checkout" | "switch", ["B" | "force-create" as option], [] | [_] if not options.vague:
            return _is_unborn(git, options.given[option][-1])
    return False


def _is_unborn(git: Git, branch: str) -> bool:
    """Return whether it is certain that no branch has this name yet."""
    if not re.fullmatch(r"\w[\w./-]*", branch):
        return False
    code, _, errors = git.run(["rev-parse", "-q", "--verify", f"refs/heads/{branch}"])
    return code == 1 or "not a git repository" in errors or not os.path.exists(git.cwd)


def _plainly_forces(push: Options) -> bool:
    """Return whether a push's own options or refspecs force or delete a ref."""
    has_option = push.has("force", "force-with-lease", "delete", "mirror", "prune")
    return has_option or any(map(_forces, push.arguments))


def _forces(refspec: str) -> bool:
    """Return whether a refspec forces or deletes its ref."""
    return refspec.startswith("+") or (refspec.startswith(":") and refspec != ":")


def _forces_pushes(options: Options, key: str, value: str) -> bool:
    """Return whether this git setting makes the push forced, as `remote.NAME.mirror` does."""
    section, _, name = key.rpartition(".")
    return section.startswith("remote." + "".join(options.arguments[:1]).lower()) and (
        (name == "push" and _forces(value)) or (name == "mirror" and is_true(value))
    )


def _names_paths(git: Git, options: Options) -> bool:
    """Return whether `git checkout` may be given paths to overwrite, and not just a branch to switch to."""
    name, *others = options.operands
    if others or may_be_option(name):
        return True
    if options.paths is not None or set(name.split("/")) == {SOME_NAME}:
        return False
    name = readable(name, "*")
    if git.call.cwd is None:
        return name.endswith((".", "/", "*")) or bool(re.search(r"\.[a-z]+$", name))
    return git.run(["ls-files", "--error-unmatch", "--", name])[0] == 0


def _steps(call: Invocation) -> Iterator[LineStep | Script]:
    """Yield the steps of an invocation of `git` or `git-filter-repo`."""
    if call.program != "git":
        call = call._replace(words=("git", call.program.removeprefix("git-"), *call.words[1:]))
    return _steps_of_words(*Git.split(call))


GUARD = Guard(("git", "git-filter-repo"), _steps, _prints, tuple(_GUARDED.keys() - {"history"}))
