"""Setting up the check at an agent's stop: finding how a project is tested, and the `[finish]` table."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from oxkit import git
from oxwatch.agents.config.documents import Document
from oxwatch.client.repository import Repository
from oxwatch.onboarding.findings import Check
from oxwatch.onboarding.steps import SetupStep, diff_of
from oxwatch.supervisor.config import Finish

_MUTATE, _COMMAND = ("finish", "mutate"), ("finish", "command")
_MUTABLE = "py js jsx mjs cjs ts tsx mts cts"
"""The suffixes of the languages that oxmutate knows."""
_JVM = "java kt scala groovy"


@dataclass(frozen=True)
class _Toolchain:
    """A build tool: the file that reveals it, its test command, and the suffixes of its source files."""

    marker: str
    """A pattern for a file at the top of the project."""
    command: str
    suffixes: str


# Of two rows for the same sources, the earlier one wins.
_TOOLCHAINS = (
    _Toolchain("go.mod", "go test ./...", "go"),
    _Toolchain("Cargo.toml", "cargo test", "rs"),
    _Toolchain("mvnw", "./mvnw -q test", _JVM),
    _Toolchain("pom.xml", "mvn -q test", _JVM),
    _Toolchain("gradlew", "./gradlew test", _JVM),
    _Toolchain("build.gradle*", "gradle test", _JVM),
    _Toolchain("build.sbt", "sbt test", _JVM),
    _Toolchain("mix.exs", "mix test", "ex exs"),
    _Toolchain(".rspec", "bundle exec rspec", "rb"),
    _Toolchain("Rakefile", "bundle exec rake test", "rb"),
    _Toolchain("phpunit.xml*", "vendor/bin/phpunit", "php"),
    _Toolchain("*.sln", "dotnet test", "cs fs"),
    _Toolchain("*.[cf]sproj", "dotnet test", "cs fs"),
    _Toolchain("Package.swift", "swift test", "swift"),
    _Toolchain("build.zig", "zig build test", "zig"),
)
_MADE = "c cc cpp cxx h hpp sh"
"""The suffixes of the sources that a Makefile is taken to test."""


@dataclass(frozen=True)
class Testing:
    """How the check can test a project."""

    command: str | None
    """None for Python and JavaScript, where oxmutate finds the tests itself."""


def find_testing(worktree: Path) -> Testing | None:
    """Return the way to test the language that has most files, or None if none is recognised.

    Counting files keeps a Go project with a few Python scripts from being taken for a Python one.
    """
    listed = git.run(worktree, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).stdout
    files = Counter(os.path.splitext(path)[1][1:] for path in os.fsdecode(listed).split("\0"))
    candidates: list[tuple[str | None, str]] = [
        *((each.command, each.suffixes) for each in _TOOLCHAINS if any(worktree.glob(each.marker))),
        (None, _MUTABLE),
    ]
    make = _make_command(worktree)
    candidates += [(make, _MADE)] if make else []
    sizes = [sum(files[suffix] for suffix in suffixes.split()) for _, suffixes in candidates]
    if max(sizes):
        return Testing(candidates[sizes.index(max(sizes))][0])
    return Testing(make) if make else None


def _make_command(worktree: Path) -> str | None:
    """Return `make test` or `make check` if the project's Makefile has that target, or else None."""
    for name in ("GNUmakefile", "makefile", "Makefile"):
        if (worktree / name).is_file():
            text = (worktree / name).read_text(encoding="utf-8-sig", errors="replace")
            targets = " ".join(re.findall(r"^([^\s#:=][^#:=\n]*)::?(?![:=])", text, re.MULTILINE)).split()
            return next((f"make {target}" for target in ("test", "check") if target in targets), None)
    return None


def finish_step(repository: Repository, insist: bool) -> SetupStep | None:
    """Return the `init` step that turns on the check at an agent's stop, or None if it is on already.

    If the user has switched it off, the step is offered only with `insist`.
    """
    config = Document.open(repository.config_files[-1])
    if config.get(_MUTATE) is True or config.get(_COMMAND) or (config.get(_MUTATE) is False and not insist):
        return None
    testing, remark = find_testing(repository.worktree), "such a stop may then take a minute"
    if testing and testing.command:
        config.set(_COMMAND, testing.command)
        purpose = f"When an agent stops, run `{testing.command}`, and send it back if it broke the tests"
    else:
        config.set(_MUTATE, True)
        purpose = (
            "When an agent stops, send it back if it broke a test, weakened one, or left a line untested"
        )
        if testing is None:
            remark = "no sources were recognised: for any but Python or JavaScript, set `command` there"

    def apply() -> None:
        """Save the config with the check turned on."""
        repository.make_state()
        config.save()

    return SetupStep(purpose, f"{config.path} ({remark})", apply, diff=diff_of(config))


def finish_removal_steps(repository: Repository) -> Iterator[SetupStep]:
    """Yield the step that takes the check's settings out of the config, if it has any.

    A command that `init` cannot have written is the user's own, and stays.
    """
    config = Document.open(repository.config_files[-1])
    config.remove(_MUTATE)
    if config.get(_COMMAND) in ["make test", "make check", *(each.command for each in _TOOLCHAINS)]:
        config.remove(_COMMAND)
    if config.text != config.original:
        yield SetupStep("Stop checking agents' work", str(config.path), config.save, diff=diff_of(config))


def finish_check(repository: Repository, finish: Finish) -> Check:
    """Return `doctor`'s line on whether the check is on, and suits this project."""
    file = repository.config_files[-1]
    if finish.command:
        if program := _missing_program(finish.command, repository.worktree):
            fix = f"install {program}, or correct `command` under [finish] in {file}"
            return Check("check", "warning", f"`{finish.command}` cannot run: {program} is not found", fix)
        return Check("check", "ok", f"`{finish.command}` runs when an agent stops")
    if not finish.mutate:
        return Check("check", "ok", "off; `oxwatch init --check-finish` checks an agent's work when it stops")
    if (testing := find_testing(repository.worktree)) and testing.command:
        message = "`mutate` checks only Python and JavaScript, and most of this project is neither"
        return Check(
            "check", "warning", message, f'set command = "{testing.command}" under [finish] in {file}'
        )
    return Check("check", "ok", "broken tests, weakened tests and untested lines, when an agent stops")


def _missing_program(command: str, worktree: Path) -> str | None:
    """Return the command's program if it is not there. A line that needs a shell to be read is not judged."""
    if not re.fullmatch(r"[\w./+-]+( [\w ./+=:-]*)?", command):
        return None
    program = command.split()[0]
    return None if shutil.which(worktree / program if "/" in program else program) else program
