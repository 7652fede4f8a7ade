"""What `oxwatch init --remove` proposes: each of `init`'s edits taken back, in every worktree."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from oxwatch.agents.config.client_wirings import wiring_for
from oxwatch.agents.config.wiring import Edit, Wiring
from oxwatch.checkpoints import location
from oxwatch.client.repository import Repository, find_repository
from oxwatch.onboarding.clients import coverage, set_up_clients
from oxwatch.onboarding.enrolling import enrolment_file, is_used_elsewhere, unenrol
from oxwatch.onboarding.finish import finish_removal_steps
from oxwatch.onboarding.steps import SetupStep, copying_hook_steps, file_step, shown_path


def removal_steps(wirings: Sequence[Wiring]) -> Iterator[SetupStep]:
    """Yield the steps of `oxwatch init --remove` for these clients.

    If the wirings are for `everywhere`, only what `init --user` added is taken back.
    """
    repository = wirings[0].repository
    # All are worked out first, so that a file that cannot be edited stops everything.
    yield from [step for wiring in wirings for step in _client_steps(wiring)]
    if wirings[0].everywhere or any(set_up_clients(each.worktree) for each in coverage(repository)):
        return
    yield from copying_hook_steps(repository)
    yield from finish_removal_steps(repository)


def what_stays(repository: Repository) -> list[str]:
    """Return the sentences that tell the user what data remains after removal, and how to delete it."""
    hooked = {client.title for each in coverage(repository) for client in each.clients}
    return [
        *([f"A hook is still installed for {', '.join(sorted(hooked))}."] if hooked else []),
        "Restart any agent that is running. `oxwatch stop` ends the supervisor.",
        f"The journal and your rules stay in {repository.state}. Once the supervisor has stopped, delete that"
        " folder to be rid of them.",
        *(
            [f"The checkpoints, .env files and all, stay in {location.folder_of(repository)}."]
            if location.has_store(repository)
            else []
        ),
        f"Seals stay in their commits. Their log stays under refs/oxy/, and what `oxy undo` needs in"
        f" {repository.common}/oxy. `git update-ref -d` deletes a ref.",
        "Your identity and the agents' keys serve all your repositories, and stay in ~/.oxy and"
        " ~/.oxy-agents. `oxy identity revoke NAME` withdraws an agent's; a deleted key is gone for good.",
    ]


def _client_steps(wiring: Wiring) -> Iterator[SetupStep]:
    """Yield the steps that take oxwatch out of one client's config files, in every worktree."""
    client, here = wiring.client, wiring.repository
    if (file := enrolment_file(wiring)).exists():
        where = "every repository" if wiring.everywhere else "this repository"
        detail = f"{shown_path(str(file))} (deleted)"
        yield SetupStep(
            f"Stop supervising {client.title} in {where}", detail, partial(unenrol, wiring), str(file)
        )
    # A hook that the user wrote into their own config, without the flag, is meant for every repository.
    unused = not is_used_elsewhere(wiring) and all(
        handler.needs_enrolment for handler in client.handlers(wiring.open(client.user_hooks()))
    )
    own = wiring.user_edits() if wiring.everywhere else wiring.edits()
    yield from _undo_steps(
        wiring, [e for e in own if os.path.isabs(e.file) and (unused or not e.serves_all)], here
    )
    for worktree in () if wiring.everywhere else here.worktrees():
        place = wiring_for(find_repository(worktree), client)
        edits = [*place.edits(), place.blanket_approval_removal(), place.project_hooks_out()]
        yield from _undo_steps(place, [edit for edit in edits if not os.path.isabs(edit.file)], here)


def _undo_steps(wiring: Wiring, edits: list[Edit], here: Repository) -> Iterator[SetupStep]:
    """Yield a step that reverses these edits, for each of their files that mentions oxwatch."""
    purpose = f"Take oxwatch out of {wiring.client.title}"
    for file in dict.fromkeys(edit.file for edit in edits):
        path = wiring.repository.worktree / file
        if path.is_file() and any(name in path.read_bytes() for name in (b"oxwatch", b".oxy-agents")):
            undoing = [replace(e, purpose=purpose, change=e.undo) for e in reversed(edits) if e.file == file]
            yield from filter(None, [file_step(wiring, undoing, here)])
