"""What `oxwatch init` proposes, in order. A step that is already done is not proposed."""

import difflib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from oxkit import Exit, OxError, git
from oxwatch.agents import NAMES, adapter_for, adapters
from oxwatch.agents.adapter import Adapter
from oxwatch.agents.config.client_wirings import wiring_for
from oxwatch.agents.config.documents import Document
from oxwatch.agents.config.wiring import Edit, Wiring
from oxwatch.client.repository import Repository, agent_home, find_repository
from oxwatch.onboarding.enrolling import enrol, enrolment_file, is_enrolled
from oxwatch.onboarding.excludes import exclude, is_excluded, unexclude
from oxwatch.onboarding.identities import delegation_to, read_identity, scope_in_words
from oxwatch.programs import ask_oxy


@dataclass(frozen=True)
class SetupStep:
    """One change that `oxwatch init` shows and asks about. Calling `apply` makes it."""

    purpose: str
    detail: str
    apply: Callable[[], object]
    file: str | None = None
    diff: Sequence[str] = ()


def chosen_clients(names: Sequence[str]) -> list[Adapter]:
    """Return the named clients' adapters or, with no names, those of the clients on this machine."""
    if names:
        return [adapter_for(name) for name in dict.fromkeys(names)]
    if found := [
        each for each in adapters() if shutil.which(each.program) or (Path.home() / each.folder).is_dir()
    ]:
        return found
    fix = f"name yours, as in `oxwatch init claude`; the clients are {', '.join(NAMES)}"
    raise OxError("usage", "no agent's client was found on this machine", fix=fix, code=Exit.USAGE)


def steps(wirings: Sequence[Wiring], allow: bool, in_repository: bool) -> Iterator[SetupStep]:
    """Yield the steps of `oxwatch init`: identities, enrolment, and then one for each config file.

    Each step is worked out only when its turn comes, so it reflects which earlier ones were accepted. `allow`
    includes the edits that pre-approve oxwatch's tools in the client.
    """
    files: dict[Path, tuple[Wiring, list[Edit]]] = {}
    for wiring in wirings:
        own = (
            [(wiring, edit) for edit in wiring.edits()]
            if in_repository
            else [(wiring, edit) for edit in wiring.user_edits()]
        )
        # The user's own config comes first: the project's hooks go only once that has them.
        own.sort(key=lambda each: not each[1].serves_all)
        for place, edit in [*own, *(upgrade_edits(wiring) if in_repository else ())]:
            if allow or not edit.allows:
                files.setdefault(place.repository.worktree / edit.file, (place, []))[1].append(edit)
    # A file that cannot be edited stops everything before anything has changed.
    for place, edits in files.values():
        edited(place, edits)
    repository = wirings[0].repository
    yield from _identity_steps(repository, list(dict.fromkeys(wiring.agent for wiring in wirings)))
    for wiring in wirings:
        if wiring.uses_user_config and not is_enrolled(wiring):
            where = "every repository" if wiring.everywhere else "this repository and all its worktrees"
            file = str(enrolment_file(wiring))
            yield SetupStep(
                f"Supervise {wiring.client.title} in {where}", shown_path(file), partial(enrol, wiring), file
            )
    for place, edits in files.values():
        if step := file_step(place, edits, repository):
            yield step
    yield from copying_hook_steps(repository)


def upgrade_edits(wiring: Wiring) -> Iterator[tuple[Wiring, Edit]]:
    """Yield the edits that clean up after an older `init`, in each worktree.

    They take out a rule that allowed too much, and project hooks that now belong in the user's config.
    """
    for worktree in wiring.repository.worktrees():
        place = wiring_for(find_repository(worktree), wiring.client, wiring.everywhere)
        for edit in (place.blanket_approval_removal(), place.project_hooks_out()):
            # Another worktree gets a tracked file's change from git.
            is_ours_to_edit = place.repository == wiring.repository or not place.is_tracked(edit.file)
            if (worktree / edit.file).is_file() and is_ours_to_edit:
                yield place, edit


def copying_hook_steps(repository: Repository) -> Iterator[SetupStep]:
    """Yield the step that deletes an older `init`'s `post-checkout` git hook, if it is there.

    That hook copied clients' settings into each new worktree.
    """
    path = repository.common / "hooks/post-checkout"
    if path.is_file() and b"# Written by `oxwatch init`" in path.read_bytes():
        yield SetupStep("Stop copying settings into new worktrees", f"{path} (deleted)", path.unlink)


def shown_path(path: str) -> str:
    """Abbreviate the home folder in a path to `~`."""
    return path.replace(f"{Path.home()}/", "~/", 1) if path.startswith(f"{Path.home()}/") else path


def diff_of(document: Document) -> list[str]:
    """Return the lines of a diff of a config file's unsaved changes, without headers."""
    diff = difflib.unified_diff(document.original.splitlines(), document.text.splitlines(), n=1, lineterm="")
    return [line for line in list(diff)[2:] if line[0] != "@"]


def _identity_steps(repository: Repository, agents: list[str]) -> Iterator[SetupStep]:
    """Yield the steps that create the user's identity, and give or renew each agent's delegation."""
    root = repository.worktree
    oxy = partial(ask_oxy, root, "identity")
    if (identity := read_identity(root)) is None:
        name, email = _from_git(repository, "name"), _from_git(repository, "email")
        create = partial(oxy, "create", f"--name={name}", f"--email={email}")
        yield SetupStep("Make your identity", f"{name} <{email}>, with a new Ed25519 key", create)
        if (identity := read_identity(root)) is None:
            return
    for agent in agents:
        delegation = delegation_to(agent, identity)
        if delegation is None or delegation.status == "revoked":
            again = "; its earlier key stays revoked" if delegation else ""
            detail = f"its own key in {agent_home(agent)}, for 30 days{again}"
            yield SetupStep(
                f"Let {agent} seal commits on your behalf", detail, partial(oxy, "delegate", agent)
            )
        elif delegation.status == "expired":
            detail = f"30 more days, with the same scope: {scope_in_words(delegation)}"
            yield SetupStep(f"Renew the expired delegation to {agent}", detail, partial(oxy, "renew", agent))


def _from_git(repository: Repository, key: str) -> str:
    """Return git's `user.name` or `user.email`, or raise OxError if it is not set."""
    if value := os.fsdecode(git.run(repository.worktree, ["config", f"user.{key}"]).stdout).strip():
        return value
    fix = 'run `git config --global user.name "Your Name"` and the same for user.email, then this again'
    raise OxError(
        "no-identity", f"git has no user.{key} to make your identity from", fix=fix, code=Exit.PROJECT
    )


def edited(wiring: Wiring, edits: Sequence[Edit]) -> tuple[Document, list[str]]:
    """Apply edits to a config file in memory.

    Return the document, and the purposes of those that changed it.
    """
    document, purposes = wiring.open(edits[0].file), []
    if document.is_new and (file := next(filter(Path.is_file, document.path.parents), None)):
        message = f"{edits[0].file} cannot be made, because {file} is a file and not a folder"
        raise OxError(
            "client-config", message, fix="move that file away, and run this again", code=Exit.PROJECT
        )
    for edit in edits:
        before = document.text
        edit.change(document)
        purposes += [edit.purpose] * (document.text != before)
    return document, list(dict.fromkeys(purposes))


def file_step(wiring: Wiring, edits: Sequence[Edit], here: Repository) -> SetupStep | None:
    """Return the step that makes these edits to one file, unless they change nothing."""
    file, (document, purposes) = edits[0].file, edited(wiring, edits)
    if document.text == document.original:
        return None

    def apply() -> None:
        """Make the edits to the file and save it, or delete it if nothing is left in it."""
        # Read the file again: it may have changed while the user was being asked.
        current = edited(wiring, edits)[0]
        if _is_left_empty(wiring, current, file):
            _delete(wiring, current.path, file)
            return
        if current.is_new and not os.path.isabs(file):
            exclude(wiring.repository, file)
        current.save()

    name = file if wiring.repository == here else str(document.path)
    detail = shown_path(name)
    if document.path.resolve() != document.path:
        detail += f", which is {document.path.resolve()}"
    if document.is_new:
        detail += " (new)" if os.path.isabs(file) else " (new, and kept out of commits)"
    elif _is_left_empty(wiring, document, file):
        detail += " (deleted)"
    return SetupStep(". ".join(purposes), detail, apply, name, diff_of(document))


def _is_left_empty(wiring: Wiring, document: Document, file: str) -> bool:
    """Return whether a config file has no settings left, and is one that `init` may delete."""
    is_ours = (
        os.path.isabs(file)
        or document.path.stem.startswith("oxwatch")
        or is_excluded(wiring.repository, file)
    )
    return is_ours and document.is_hollow and not document.path.is_symlink()


def _delete(wiring: Wiring, path: Path, file: str) -> None:
    """Delete a config file.

    For one in the project, also drop its empty folders and its unused exclude line.
    """
    path.unlink(missing_ok=True)
    if os.path.isabs(file):
        return
    with suppress(OSError):
        os.removedirs(path.parent)
    if not any((worktree / file).exists() for worktree in wiring.repository.worktrees()):
        unexclude(wiring.repository, file)
