"""The guard for programs that delete files. It works out which paths their arguments mean."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial

from oxwatch.guards import listings
from oxwatch.guards.guard import FILES, Danger, Guard, Harm, LineStep, as_typed
from oxwatch.guards.irreversible.guard import lasting_harm
from oxwatch.guards.prefilter import DELETERS, POWERSHELL_DELETERS
from oxwatch.guards.scene import Scene
from oxwatch.shell.objection import not_literal
from oxwatch.shell.words import UNKNOWN
from oxwatch.shell.wrappers import Invocation

_UNLISTED = "more files than can be listed"
_SCRATCH = r"/\.?(te?mp|caches?|logs?|node_modules|__pycache__|build|dist|target|next|venv|apt)(/|$)"
_RSYNC_VALUES = (
    r"-\w*[efBT]|--(exclude|include|filter|rsh|chmod|chown|port|timeout|bwlimit|\w+-(from|dest|dir))"
)


def _steps(call: Invocation) -> Iterator[LineStep]:
    """Yield the step of a command that deletes, copies or moves files. One that deletes is a danger."""
    program, words = call.program, call.words[1:]
    if call.machine:
        yield from _elsewhere(call)
        return
    harm = None
    if program in (*DELETERS, *POWERSHELL_DELETERS):
        harm = None if {"--help", "-WhatIf"} & set(_split(words)[0]) else _rm_harm
    elif program == "find":
        if "-delete" not in words:
            return
        harm = _find_delete_harm
    elif program == "rsync":
        flags = _split(words, _RSYNC_VALUES)[0]
        deletes = any(flag.startswith("--del") and flag != "--delay-updates" for flag in flags)
        harm = (
            _rsync_delete_harm
            if deletes and not any(re.fullmatch(r"-\w*n\w*|--dry-run", f) for f in flags)
            else None
        )
    is_literal = call.cwd is not None and UNKNOWN not in "".join(words)
    danger = Danger(call, partial(harm, call), at_worst=_UNLISTED * is_literal) if harm else None
    yield LineStep(as_typed(call.words), frozenset((FILES,)), danger, brings_work=program == "mv")


def _elsewhere(call: Invocation) -> Iterator[LineStep]:
    """Yield a dangerous step for `rm -r` of an absolute path in a container or on a host.

    Nothing can be listed there, so any folder that is not scratch space is held.
    """
    flags, operands = _split(call.words[1:])
    if call.program == "rm" and _is_recursive(flags):
        paths = [path for path in operands if path.startswith("/") and not re.search(_SCRATCH, path)]
        if paths:
            harm = partial(lasting_harm, call, "rm -r", " and ".join(paths[:3]))
            yield LineStep(as_typed(call.words), danger=Danger(call, harm))


def _is_recursive(flags: Sequence[str]) -> bool:
    """Return whether the options of `rm` or `Remove-Item` ask to delete folders with their contents."""
    return any(re.match(r"(?i)-[a-z]*r|--r", flag) and flag.lower() != "-force" for flag in flags)


def _split(words: Sequence[str], take_a_value: str = "") -> tuple[list[str], list[str]]:
    """Split arguments into options and operands. An option that takes a value gets it after a `=`."""
    flags: list[str] = []
    operands: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            operands += rest
        elif word.startswith("-") and word != "-":
            flags.append(f"{word}={next(rest, '')}" if re.fullmatch(take_a_value, word) else word)
        else:
            operands.append(word)
    return flags, operands


def _delete(scene: Scene, call: Invocation, paths: Sequence[str], recursive: bool) -> Harm | None:
    """Return what the call would destroy by deleting these paths, or None if no work would be lost."""
    # Most lines delete nothing, and need none of this.
    from oxwatch.guards.deletion import deletion_harm

    text = as_typed((call.fed_by[0] if call.fed_by else call).words)
    action = f"delete what `{text}` lists" if call.fed_by else text
    return deletion_harm(scene, call, action if len(action) <= 60 else f"{action[:59]}…", paths, recursive)


def _rm_harm(call: Invocation, scene: Scene) -> Harm | None:
    """Return what `rm` or a similar command would destroy, also where xargs or find gives it its paths."""
    flags, operands = _split(call.words[1:])
    recursive = call.program == "rimraf" or _is_recursive(flags)
    if call.program in POWERSHELL_DELETERS:
        operands = [path for word in operands for path in word.split(",")]
    if call.fed_by and UNKNOWN in "".join(operands):
        listed = listings.paths_from(call.fed_by[0])
        filtered = listed
        for each in call.fed_by[1:]:
            filtered = None if filtered is None else listings.filtered(filtered, each)
        if filtered is not None:
            call = call._replace(cwd=call.cwd or call.fed_by[0].cwd)
            operands = [w.replace(UNKNOWN, p) for w in operands for p in (filtered if UNKNOWN in w else [""])]
        elif listed is not None:
            _check_recoverable(_delete(scene, call, listed, recursive))
        elif not listings.stays_near(call.fed_by[0], scene):
            raise not_literal("a path that it deletes")
    return _delete(scene, call, operands, recursive)


def _find_delete_harm(call: Invocation, scene: Scene) -> Harm | None:
    """Return what `find -delete` would destroy."""
    # It removes a folder only once that is empty.
    if (listed := listings.paths_from(call)) is not None:
        return _delete(scene, call, listed, recursive=False)
    starts = listings.starts(call)
    if UNKNOWN in "".join(starts) or (call.cwd is None and not all(map(os.path.isabs, starts))):
        return _delete(scene, call, starts, recursive=True)
    if (at_most := _delete(scene, call, starts, recursive=True)) is None:
        return None
    _check_recoverable(at_most)
    raise not_literal("what it finds", covered=True)


def _check_recoverable(at_most: Harm | None) -> None:
    """Raise an Objection unless a checkpoint could bring back the most that the command may delete."""
    if at_most and not at_most.preview.recoverable:
        raise not_literal("a path that it deletes")


def _rsync_delete_harm(call: Invocation, scene: Scene) -> Harm | None:
    """Return what `rsync --delete` would destroy in its target."""
    flags, operands = _split(call.words[1:], _RSYNC_VALUES)
    if len(operands) < 2:
        return None
    *sources, target = operands
    if _is_remote(target):
        return lasting_harm(call, "rsync --delete", f"what only {target} has", scene)
    if call.cwd is None or UNKNOWN in "".join(operands):
        return _delete(scene, call, [target], recursive=True)
    spared = [flag.partition("=")[2].strip("/") for flag in flags if flag.startswith("--exclude=")]
    mirrors: dict[str, list[str]] = {}
    for source in sources:
        # With a slash it is the folder's contents that are copied, and without one the folder.
        name = "" if source.endswith(("/", "/.")) or source == "." else re.split("[/:]", source)[-1]
        mirror = os.path.normpath(os.path.join(call.cwd, target, name))
        mirrors.setdefault(mirror, []).extend([] if _is_remote(source) else [os.path.join(call.cwd, source)])
    spared = [] if "--delete-excluded" in flags else spared
    extra = [
        path for mirror, origins in mirrors.items() for path in _only_in_mirror(mirror, "", origins, spared)
    ]
    return _delete(scene, call, extra, recursive=True)


def _only_in_mirror(mirror: str, folder: str, origins: list[str], spared: list[str]) -> Iterator[str]:
    """Yield the paths under the mirror's `folder` that no origin has, and no `spared` pattern excludes."""
    from fnmatch import fnmatchcase

    here = os.path.join(mirror, folder)
    for name in sorted(os.listdir(here)) if os.path.isdir(here) else ():
        key, path = os.path.join(folder, name), os.path.join(here, name)
        if any(fnmatchcase(name, pattern) or fnmatchcase(key, pattern) for pattern in spared):
            continue
        if not any(os.path.lexists(os.path.join(origin, key)) for origin in origins):
            yield path
        elif not os.path.islink(path):
            yield from _only_in_mirror(mirror, key, origins, spared)


def _is_remote(operand: str) -> bool:
    """Return whether an rsync operand names another host, as `host:path` does."""
    return ":" in operand.partition("/")[0]


GUARD = Guard(
    (*DELETERS, *POWERSHELL_DELETERS, "find", "rsync", "cp", "ln", "mv"),
    _steps,
    listings.printed,
    verbs=(*DELETERS, "remove-item", "delete"),
    common_words=True,
    acts_anywhere=True,
)
